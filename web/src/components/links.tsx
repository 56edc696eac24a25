import { ArrowLeftRight, ArrowUpRight, ChartColumnBig, File, Globe, Play, Radio, Table2, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { followOutside } from "../airflow";
import type { Job, Named } from "../answers";
import { shortName, storageOf } from "../format";
import { address } from "../route";

const STORAGE_ICONS = { table: Table2, file: File, xcom: ArrowLeftRight, stream: Radio, endpoint: Globe };

export function DatasetIcon({ dataset }: { dataset: Named }) {
  const Icon = STORAGE_ICONS[storageOf(dataset)];
  return <Icon className="of-dataset" />;
}

export function JobIcon({ job }: { job: Partial<Job> }) {
  if (job.consumer) return <ChartColumnBig className="of-consumer" />;
  return job.type === "DAG" ? <Workflow className="of-job" /> : <Play className="of-job" />;
}

export function DatasetLink(props: { dataset: Named; column?: string | null; tab?: string }) {
  const { dataset, column, tab } = props;
  return (
    <a
      className="subject"
      href={address(["dataset", dataset.id, ...(tab ? [tab] : [])], { column })}
      title={`${dataset.name} in ${dataset.namespace}`}
    >
      <DatasetIcon dataset={dataset} />
      <span>
        <Breakable name={shortName(dataset)} />
        {column && <bdi className="column-part">.{column}</bdi>}
      </span>
    </a>
  );
}

export function JobLink({ job }: { job: Named & Partial<Job> }) {
  return (
    <a className="subject" href={address(["job", job.id, ...(job.type === "DAG" ? [] : ["details"])])}>
      <JobIcon job={job} />
      <Breakable name={job.name} />
    </a>
  );
}

/** A long name wraps after its first part, and not inside a word. */
function Breakable({ name }: { name: string }) {
  const cut = name.search(/[./]/) + 1;
  return (
    <bdi>
      {name.slice(0, cut)}
      <wbr />
      {name.slice(cut)}
    </bdi>
  );
}

export function OutLink({ to, children }: { to: string | null; children: ReactNode }) {
  if (!to) return null;
  return (
    <a className="out" href={to} target="_blank" rel="noreferrer" onClick={followOutside}>
      {children}
      <ArrowUpRight />
    </a>
  );
}
