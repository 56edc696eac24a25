import { airflowLink } from "../airflow";
import type { Answers, JobSubject, Run } from "../answers";
import { useAnswer } from "../api";
import { Chart } from "../components/Chart";
import { Code } from "../components/Code";
import { Card, List } from "../components/layout";
import { JobLink, OutLink } from "../components/links";
import { Badge, RUN_STATES, State } from "../components/marks";
import { Neighbours } from "../components/Neighbours";
import { Answered, Caveats } from "../components/states";
import { duration, moment, number, unseenText } from "../format";
import { ConsumerDetails } from "./ConsumerDetails";

type Details = Answers["job"];

export function JobDetails({ job }: { job: JobSubject }) {
  return (
    <Answered to={useAnswer("job", { id: job.id })}>
      {(details) => (job.consumer ? <ConsumerDetails details={details} /> : <Task job={job} details={details} />)}
    </Answered>
  );
}

function Task({ job, details }: { job: JobSubject; details: Details }) {
  const reasons = job.reasons.map(String).join("; ");
  const unseen = unseenText(job) && `Contrail could not see all that this job does${reasons && `: ${reasons}`}.`;
  const none = (verb: string) => (unseen ? "None that could be seen." : `It ${verb} no known dataset.`);
  return (
    <div className="page columns wide-first">
      <div className="stack">
        <Caveats notes={unseen ? [unseen] : []} />
        {details.sql && (
          <Card title="SQL" hint="of the latest run">
            <Code text={details.sql} language="sql" />
          </Card>
        )}
        <Runs runs={details.runs} total={details.total_runs} />
      </div>
      <div className="stack">
        {details.tasks.length > 0 && (
          <Card title={job.type === "DAG" ? "Tasks" : "Child jobs"} count={details.tasks.length}>
            <List of={details.tasks}>
              {(task) => (
                <li key={task.id} className="spread">
                  <JobLink job={{ ...task, name: task.task ?? task.name }} />
                  <State of={task.state} isBare />
                </li>
              )}
            </List>
          </Card>
        )}
        {job.type !== "DAG" && <Neighbours title="Inputs" of={details.inputs} none={none("reads")} />}
        {job.type !== "DAG" && <Neighbours title="Outputs" of={details.outputs} none={none("writes")} />}
        <Source job={job} details={details} />
      </div>
    </div>
  );
}

function Source({ job, details: { code, runs } }: { job: JobSubject; details: Details }) {
  const logUrl = runs.find((run) => run.log_url)?.log_url;
  const inAirflow = job.dag && airflowLink(logUrl, `/dags/${encodeURIComponent(job.dag)}/code`);
  if (!code.text && !code.file && !code.url && !inAirflow) return null;
  const link = inAirflow ? <OutLink to={inAirflow}>Open in Airflow</OutLink> : <OutLink to={code.url}>Open</OutLink>;
  return (
    <Card title="Code" hint={link}>
      {code.file && <p className="none mono">{code.line ? `${code.file}:${code.line}` : code.file}</p>}
      {code.text && <Code text={code.text} language={code.language?.toLowerCase()} />}
      {!code.file && !code.text && <p className="none">Its code was not sent.</p>}
    </Card>
  );
}

function Runs({ runs, total }: { runs: Run[]; total: number }) {
  const bars = runs.toReversed().flatMap(({ seconds, state, at }) => {
    const { label, tone } = RUN_STATES[state];
    return seconds === null ? [] : [{ value: seconds, label: `${label}, ${moment(at)}`, tone }];
  });
  const shown = total > runs.length ? `the last ${runs.length} of ${number(total)}` : `all ${runs.length}`;
  return (
    <Card title="Runs" hint={total > 1 && `${shown}${bars.length ? "" : ", which sent no duration"}`}>
      {bars.length > 1 && <Chart title="Duration of runs" bars={bars} format={duration} />}
      <List of={runs} none="It has not run yet." page={8}>
        {(run) => (
          <li key={run.id} className="stack tight">
            <div className="row run">
              <State of={run.state} />
              <time dateTime={run.at}>{moment(run.at)}</time>
              {run.map_index !== null && <Badge>index {run.map_index}</Badge>}
              {(run.try_number ?? 1) > 1 && <Badge>try {run.try_number}</Badge>}
              <span className="gap" />
              <small>{run.seconds !== null && duration(run.seconds)}</small>
              <OutLink to={airflowLink(run.log_url)}>Log</OutLink>
            </div>
            {run.error && <p className="error-text">{run.error}</p>}
          </li>
        )}
      </List>
    </Card>
  );
}
