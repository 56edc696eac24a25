import type { NamedGap } from "../answers";
import { Card, List } from "./layout";
import { JobLink } from "./links";

const MOST_SYSTEMS = 6;

/** The gaps that could change an answer. */
export function Gaps({ of }: { of: NamedGap[] }) {
  if (!of.length) return null;
  return (
    <Card title="Gaps that could change this answer" count={of.length}>
      <List of={of} page={5}>
        {(gap) => (
          <li key={JSON.stringify(gap)} className="row">
            {gap.job ? <JobLink job={gap.job} /> : <bdi className="strong">{gap.task ?? "A task of another DAG"}</bdi>}
            <bdi>{gap.reason}</bdi>
            <small>{scope(gap)}</small>
          </li>
        )}
      </List>
    </Card>
  );
}

function scope({ systems }: NamedGap) {
  const named = systems.filter((entry) => entry !== "*").map((entry) => (entry === "file" ? "local files" : entry));
  const listed = `${named.slice(0, MOST_SYSTEMS).join(", ")}${named.length > MOST_SYSTEMS ? ", …" : ""}`;
  if (systems.includes("*")) return listed ? `may reach anything, such as ${listed}` : "may reach anything";
  return listed ? `may reach ${listed}` : null;
}
