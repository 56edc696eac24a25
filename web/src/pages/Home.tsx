import { CircleCheck } from "lucide-react";
import { airflowLink } from "../airflow";
import type { Answers, Trouble } from "../answers";
import { useAnswer, useSession } from "../api";
import { Card, List, PageHead } from "../components/layout";
import { DatasetLink, JobLink, OutLink } from "../components/links";
import { Badge, Owners, State, When } from "../components/marks";
import { Answered, Caveats, NoLineageYet } from "../components/states";
import { jobKind, number } from "../format";

const SILENCE_MS = 2 * 86_400_000;

export function Home() {
  const overview = useAnswer("overview", {}, { refetchInterval: 30_000 });
  return (
    <Answered to={overview}>{(answer) => (answer.is_empty ? <NoLineageYet /> : <Overview {...answer} />)}</Answered>
  );
}

function Overview({ last_heard, troubles, more_troubles, consumers, dags, datasets }: Answers["overview"]) {
  const seesAll = useSession().data?.every_dag;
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
      {troubles.length > 0 && (
        <Card title="Failed or late" count={troubles.length} hint={more_troubles && "and more"}>
          <List of={troubles}>{(trouble) => <TroubleRow key={trouble.id} trouble={trouble} />}</List>
        </Card>
      )}
      {last_heard && !troubles.length && <AllClear until={last_heard} />}
      <div className="columns">
        <Card title={last_heard ? "Recently written" : "Datasets"}>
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
            <Card title="DAGs">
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
            <Card title="Dashboards and other consumers">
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
  const unlisted = trouble.reached - trouble.datasets.length;
  return (
    <li className="stack tight">
      <div className="row">
        <Badge tone={trouble.trouble === "failed" ? "bad" : "warn"}>{trouble.trouble}</Badge>
        <JobLink job={trouble} />
        <When at={trouble.last_run} />
        <span className="gap" />
        <Owners of={trouble.owners} />
        <OutLink to={airflowLink(trouble.log_url)}>Log</OutLink>
      </div>
      {trouble.evidence && (
        <p className={trouble.trouble === "failed" ? "error-text" : undefined}>{trouble.evidence}</p>
      )}
      <div className="row chips">
        <small>{trouble.reached ? "Reaches" : "It writes no known dataset."}</small>
        {trouble.consumers.map((consumer) => (
          <JobLink key={consumer.id} job={consumer} />
        ))}
        {trouble.datasets.map((dataset) => (
          <DatasetLink key={dataset.id} dataset={dataset} tab="why" />
        ))}
        {unlisted > 0 && (
          <small>
            and {trouble.truncated && "at least "}
            {number(unlisted)} more
          </small>
        )}
      </div>
    </li>
  );
}
