import { CircleCheck, Map as MapIcon } from "lucide-react";
import { airflowLink } from "../airflow";
import type { Answers, Trouble } from "../answers";
import { useAnswer, useSession } from "../api";
import { Card, List, PageHead } from "../components/layout";
import { DatasetLink, JobLink, OutLink } from "../components/links";
import { Badge, Owners, State, When } from "../components/marks";
import { Reaches } from "../components/Reaches";
import { Answered, Caveats, NoLineageYet } from "../components/states";
import { jobKind, number } from "../format";
import { address } from "../route";

const SILENCE_MS = 2 * 86_400_000;
const DAGS_LISTED = 6;
const REFRESHED = { refetchInterval: 30_000 };

export function Home() {
  const overview = useAnswer("overview", {}, REFRESHED);
  return (
    <Answered to={overview}>{(answer) => (answer.is_empty ? <NoLineageYet /> : <Overview {...answer} />)}</Answered>
  );
}

function Overview({ last_heard, troubles, more_troubles, consumers, datasets }: Answers["overview"]) {
  const seesAll = useSession().data?.every_dag;
  const totals = useTotals();
  const dags = useAnswer("list_jobs", { kind: "dag", limit: DAGS_LISTED }, REFRESHED).data?.jobs ?? [];
  const lead = last_heard ? (
    <>
      The last run reported <When at={last_heard} />.{!seesAll && " You see only your own DAGs."}
    </>
  ) : (
    "No run has reported yet. This is what jobs and the catalog file declare."
  );
  return (
    <div className="page">
      <PageHead title="Overview" lead={lead} />
      <Starts totals={totals} />
      {troubles.length > 0 && (
        <Card
          title="Failed or late"
          count={more_troubles ? undefined : troubles.length}
          hint={
            <>
              {more_troubles && `These are ${troubles.length}, and there are more. `}
              <a href="#/incidents">See them by cause</a>
            </>
          }
        >
          <List of={troubles}>{(trouble) => <TroubleRow key={trouble.id} trouble={trouble} />}</List>
        </Card>
      )}
      {last_heard && !troubles.length && <AllClear until={last_heard} />}
      <div className="columns">
        <Card title={last_heard ? "Recently written" : "Datasets"} hint={<All total={totals.datasets} />}>
          <List of={datasets} none="No run has written a dataset yet.">
            {(dataset) => (
              <li key={dataset.id} className="spread">
                <DatasetLink dataset={dataset} />
                <When at={dataset.last_written} />
              </li>
            )}
          </List>
        </Card>
        <div className="stack">
          {dags.length > 0 && (
            <Card title="DAGs" hint={<All kind="dag" total={totals.dags} />}>
              <List of={dags}>
                {(dag) => (
                  <li key={dag.id} className="spread">
                    <JobLink job={dag} />
                    <When at={dag.last_run} />
                    <State of={dag.state} isBare />
                  </li>
                )}
              </List>
            </Card>
          )}
          {seesAll && (
            <Card
              title="Dashboards and other consumers"
              hint={consumers.length > 0 && <All kind="dashboard" total={totals.dashboards} />}
            >
              <List of={consumers} none="None yet. Declare them in the catalog file, and load it with contrail apply.">
                {(consumer) => (
                  <li key={consumer.id} className="spread">
                    <JobLink job={consumer} />
                    <small>{jobKind(consumer)}</small>
                  </li>
                )}
              </List>
            </Card>
          )}
        </div>
      </div>
    </div>
  );
}

/** Each is undefined until it has come. */
function useTotals() {
  const datasets = useAnswer("list_datasets", { count_by: "system", limit: 0 }, REFRESHED).data;
  const jobs = useAnswer("list_jobs", { count_by: "kind", limit: 0 }, REFRESHED).data;
  const ofKind = (kind: string) => jobs && (jobs.counts.find((count) => count.value === kind)?.total ?? 0);
  return { datasets: datasets?.total, dags: ofKind("dag"), tasks: ofKind("task"), dashboards: ofKind("dashboard") };
}

function Starts({ totals }: { totals: ReturnType<typeof useTotals> }) {
  const starts = [
    ["Datasets", totals.datasets, address(["browse"])],
    ["DAGs", totals.dags, address(["browse"], { kind: "dag" })],
    ["Dashboards", totals.dashboards, address(["browse"], { kind: "dashboard" })],
    ["Tasks and their coverage", totals.tasks, address(["coverage"])],
  ] as const;
  return (
    <nav className="figures starts" aria-label="Places to start">
      <a href="#/map">
        <small>New here? Start with</small>
        <strong>
          <MapIcon />
          The map
        </strong>
      </a>
      {starts.map(([label, total, href]) => (
        <a key={label} href={href}>
          <small>{label}</small>
          <strong>{total === undefined ? "–" : number(total)}</strong>
        </a>
      ))}
    </nav>
  );
}

/** Each list here is only the beginning of one in Browse. */
function All({ kind, total }: { kind?: string; total?: number }) {
  return <a href={address(["browse"], { kind })}>Browse all {total !== undefined && number(total)}</a>;
}

/** A store that has stopped hearing of runs would look like one in which all is well. */
function AllClear({ until }: { until: string }) {
  if (Date.now() - Date.parse(until) > SILENCE_MS) {
    return (
      <Caveats
        notes={[
          "Nothing had failed or was late by then. Contrail has heard of no run since: if there were some, run contrail doctor.",
        ]}
      />
    );
  }
  return (
    <p className="all-clear">
      <CircleCheck />
      Nothing has failed, and nothing is late.
    </p>
  );
}

function TroubleRow({ trouble }: { trouble: Trouble }) {
  const label = trouble.trouble === "failed" && trouble.state === "ABORTED" ? "aborted" : trouble.trouble;
  return (
    <li className="stack tight">
      <div className="row">
        <Badge tone={label === "failed" ? "bad" : "warn"}>{label}</Badge>
        <JobLink job={trouble} />
        <When at={trouble.last_run} />
        <span className="gap" />
        <Owners of={trouble.owners} />
        <OutLink to={airflowLink(trouble.log_url)}>Log</OutLink>
      </div>
      {trouble.evidence && (
        <p className={trouble.trouble === "failed" ? "error-text" : undefined}>{trouble.evidence}</p>
      )}
      <Reaches {...trouble} isLowerBound={trouble.truncated} />
    </li>
  );
}
