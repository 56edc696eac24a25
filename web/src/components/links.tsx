import { ArrowLeftRight, ArrowUpRight, ChartColumnBig, File, Globe, Play, Radio, Table2, Workflow } from "lucide-react";
import { Fragment, type ReactNode } from "react";
import { followOutside } from "../airflow";
import type { Job, Named } from "../answers";
import { storageOf } from "../format";
import { address } from "../route";
import { useLabel } from "./labels";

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
  const label = useLabel();
  return (
    <a
      className="subject"
      href={address(["dataset", dataset.id, ...(tab ? [tab] : [])], { column })}
      title={`${dataset.name} in ${dataset.namespace}`}
    >
      <DatasetIcon dataset={dataset} />
      <span>
        <Breakable name={label(dataset)} />
        {column && (
          <bdi className="column-part">
            <wbr />.{column}
          </bdi>
        )}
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

/** A long name wraps between its parts, and not inside a word. */
export function Breakable({ name }: { name: string }) {
  return (
    <bdi>
      {name.split(/(?<=[./_])(?=[^./_])/).map((part, position) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the parts never change their order
        <Fragment key={position}>
          {position > 0 && <wbr />}
          {part}
        </Fragment>
      ))}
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
