import type { NamedGap } from "../answers";
import { Few } from "./controls";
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
            <Scope of={gap} />
          </li>
        )}
      </List>
    </Card>
  );
}

function Scope({ of: { systems } }: { of: NamedGap }) {
  const named = systems.filter((entry) => entry !== "*").map((entry) => (entry === "file" ? "local files" : entry));
  const isAnything = systems.includes("*");
  if (!named.length) return isAnything && <small>may reach anything</small>;
  return (
    <Few of={named} most={MOST_SYSTEMS}>
      {(shown) => <small>{`may reach ${isAnything ? "anything, such as " : ""}${shown.join(", ")}`}</small>}
    </Few>
  );
}
