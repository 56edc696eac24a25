import { History } from "lucide-react";
import { lazy, Suspense } from "react";
import type { DatasetSubject, JobSubject } from "../answers";
import { useAnswer } from "../api";
import { Breakable, DatasetIcon, JobIcon, OutLink } from "../components/links";
import { Badge, Owners, State, When } from "../components/marks";
import { Answered, Waiting } from "../components/states";
import { Tags } from "../components/Tags";
import { jobKind, moment, shortName, storageOf, unseenText } from "../format";
import { address, setValues } from "../route";
import { DatasetDetails } from "./DatasetDetails";
import { Impact } from "./Impact";
import { JobDetails } from "./JobDetails";
import { RootCause } from "./RootCause";

const Graph = lazy(() => import("../graph/Graph"));

const TABS = {
  dataset: { "": "Graph", details: "Details", impact: "Impact", why: "Root cause" },
  job: { "": "Graph", details: "Details" },
};

export function Subject({ id, tab = "", query }: { id: string; tab?: string; query: URLSearchParams }) {
  const at = query.get("at");
  // The other tabs know only the present. They keep the time for the way back.
  const then = tab === "details" || tab === "impact" ? null : at;
  return (
    <Answered to={useAnswer("subject", { id, at: then }, { keepLast: true })}>
      {(subject) => {
        const tabs = TABS[subject.kind];
        const current = Object.hasOwn(tabs, tab) ? tab : "";
        const column = query.has("of") ? null : query.get("column");
        return (
          <div className={`subject-page ${current ? "" : "fills"}`}>
            <header className="subject-head">
              <title>{`${subject.name} · Contrail`}</title>
              {subject.kind === "dataset" ? (
                <DatasetHead dataset={subject} at={then} />
              ) : (
                <JobHead job={subject} at={then} />
              )}
              {at && <PastNote at={at} isShown={then !== null} />}
              {subject.description && <p className="description">{subject.description}</p>}
              <nav className="tabs" aria-label="Views">
                {Object.entries(tabs).map(([key, label]) => (
                  <a
                    key={key}
                    href={address([subject.kind, id, key].filter(Boolean), { column, at })}
                    aria-current={key === current ? "page" : undefined}
                  >
                    {label}
                  </a>
                ))}
              </nav>
            </header>
            <Tab subject={subject} tab={current} query={query} />
          </div>
        );
      }}
    </Answered>
  );
}

function Tab({ subject, tab, query }: { subject: DatasetSubject | JobSubject; tab: string; query: URLSearchParams }) {
  if (!tab) {
    return (
      <Suspense fallback={<Waiting />}>
        <Graph id={subject.id} query={query} />
      </Suspense>
    );
  }
  if (subject.kind === "job") return <JobDetails job={subject} />;
  if (tab === "impact") return <Impact dataset={subject} column={query.get("column")} />;
  return tab === "why" ? <RootCause dataset={subject} query={query} /> : <DatasetDetails dataset={subject} />;
}

function PastNote({ at, isShown }: { at: string; isShown: boolean }) {
  return (
    <p className="row past-note">
      <History />
      {isShown ? `As it was at ${moment(at)}` : `This tab shows the present, and not ${moment(at)}`}
      <button type="button" className="link" onClick={() => setValues({ at: null })}>
        Show the present
      </button>
    </p>
  );
}

function DatasetHead({ dataset, at }: { dataset: DatasetSubject; at: string | null }) {
  return (
    <>
      <div className="row">
        <h1>
          <DatasetIcon dataset={dataset} />
          <Breakable name={storageOf(dataset) === "table" ? dataset.name : shortName(dataset)} />
        </h1>
        {dataset.lifecycle === "DROP" && <Badge tone="bad">{at ? "dropped by now" : "dropped"}</Badge>}
        <Tags of={dataset.tags} dataset={dataset} />
      </div>
      <div className="row facts">
        <bdi className="uri">{dataset.uri}</bdi>
        <Owners of={dataset.owners} />
      </div>
    </>
  );
}

function JobHead({ job, at }: { job: JobSubject; at: string | null }) {
  const unseen = unseenText(job);
  const place = job.parent ? (
    <a href={address(["job", job.parent.id], { at })}>{job.parent.name}</a>
  ) : (
    (job.type !== "DAG" && job.dag) || job.namespace
  );
  return (
    <>
      <div className="row">
        <h1>
          <JobIcon job={job} />
          <Breakable name={job.task ?? job.name} />
        </h1>
        {job.removed && <Badge>removed from its DAG{at && " by now"}</Badge>}
        {unseen && <Badge tone="warn">{unseen}</Badge>}
        <Tags of={job.tags} />
      </div>
      <div className="row facts">
        <span>
          {jobKind(job)}
          {!job.consumer && <> in {place}</>}
        </span>
        {job.state && (
          <span className="row">
            <State of={job.state} />
            {at && job.last_run ? <small>{moment(job.last_run)}</small> : <When at={job.last_run} />}
          </span>
        )}
        <Owners of={job.owners} />
        <OutLink to={job.url}>Open</OutLink>
      </div>
    </>
  );
}
