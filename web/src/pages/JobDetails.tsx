import { useState } from "react";
import { airflowLink, isInAirflow } from "../airflow";
import type { Answers, JobSubject, Run } from "../answers";
import { useAnswer } from "../api";
import { Chart } from "../components/Chart";
import { Code } from "../components/Code";
import { Filter, hasWords } from "../components/controls";
import { Card, List } from "../components/layout";
import { JobLink, OutLink } from "../components/links";
import { Badge, RUN_STATES, State } from "../components/marks";
import { Neighbours } from "../components/Neighbours";
import { Answered, Caveats } from "../components/states";
import { TaskCode } from "../components/TaskCode";
import { duration, moment, number, unseenText } from "../format";
import { ConsumerDetails } from "./ConsumerDetails";

type Details = Answers["job"];

const MOST_UNFILTERED = 15;
const URGENT = ["RUNNING", "ABORTED", "FAILED"];

export function JobDetails({ job }: { job: JobSubject }) {
  return (
    <Answered to={useAnswer("job", { id: job.id })}>
      {(details) =>
        job.consumer ? <ConsumerDetails id={job.id} details={details} /> : <Task job={job} details={details} />
      }
    </Answered>
  );
}

function Task({ job, details }: { job: JobSubject; details: Details }) {
  const reasons = job.reasons.map(String).join("; ");
  const unseen = unseenText(job) && `Contrail could not see all that this job does${reasons && `: ${reasons}`}.`;
  const isCodeLong = Boolean(details.code.text || (isInAirflow && details.code.file));
  const none = (verb: string) => (unseen ? "None that could be seen." : `It ${verb} no known dataset.`);
  return (
    <div className="page columns wide-first">
      <div className="stack">
        <Caveats notes={unseen ? [unseen] : []} />
        <Sql details={details} />
        {isCodeLong && <TaskCode job={job} details={details} />}
        <Runs runs={details.runs} total={details.total_runs} />
      </div>
      <div className="stack">
        {details.tasks.length > 0 && <Tasks title={job.type === "DAG" ? "Tasks" : "Child jobs"} of={details.tasks} />}
        {job.type !== "DAG" && (
          <Neighbours title="Inputs" id={job.id} side="up" of={details.inputs} none={none("reads")} />
        )}
        {job.type !== "DAG" && (
          <Neighbours title="Outputs" id={job.id} side="down" of={details.outputs} none={none("writes")} />
        )}
        {!isCodeLong && <TaskCode job={job} details={details} />}
      </div>
    </div>
  );
}

function Sql({ details: { sql, sql_run, runs } }: { details: Details }) {
  if (!sql) return null;
  const sender = runs.find((run) => run.id === sql_run);
  const isOld = runs.length > 0 && sender !== runs[0];
  let origin = runs.length ? "of the latest run" : "as declared";
  if (isOld) origin = sender ? `of the run of ${moment(sender.at)}` : "declared, or of an earlier run";
  return (
    <Card title="SQL" hint={origin}>
      {isOld && <p className="none">The latest run has sent no SQL.</p>}
      <Code text={sql} language="sql" />
    </Card>
  );
}

/** Those that failed or are running come first. */
function Tasks({ title, of }: { title: string; of: Details["tasks"] }) {
  const [text, setText] = useState("");
  const urgency = (task: Details["tasks"][number]) => URGENT.indexOf(task.state ?? "");
  const matching = of.filter((task) => hasWords(task.name, text)).sort((one, other) => urgency(other) - urgency(one));
  const filter = of.length > MOST_UNFILTERED && <Filter label="Filter tasks" value={text} onChange={setText} />;
  return (
    <Card title={title} count={of.length} hint={filter}>
      <List of={matching} none="No name has these words.">
        {(task) => (
          <li key={task.id} className="spread">
            <JobLink job={{ ...task, name: task.task ?? task.name }} />
            <State of={task.state} isBare />
          </li>
        )}
      </List>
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
