import { Handle, type NodeProps, Position } from "@xyflow/react";
import { ChevronDown, ChevronUp, EyeOff, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import type { GraphDataset, GraphJob } from "../answers";
import { DatasetIcon, JobIcon } from "../components/links";
import { State } from "../components/marks";
import { ago, jobKind, moment, number, shortPlace, unseenText } from "../format";
import { address, setValues, useRoute } from "../route";
import { Columns } from "./Columns";
import { Expander } from "./Expander";
import type { DagNode, DatasetNode, JobNode, Marks } from "./layout";

export const nodeTypes = { dataset: DatasetBox, job: JobBox, dag: DagBox };

function DatasetBox({ data: { dataset, isOpen, rows, ...marks } }: NodeProps<DatasetNode>) {
  const { query } = useRoute();
  const toggled = query.getAll("columns");
  const { name } = marks;
  const toggle = () =>
    setValues(
      { columns: toggled.includes(dataset.id) ? toggled.filter((id) => id !== dataset.id) : [...toggled, dataset.id] },
      { replace: true },
    );
  return (
    <Box node={dataset} className={dataset.lifecycle === "DROP" ? "dataset dropped" : "dataset"} {...marks}>
      <div className="head">
        <a href={address(["dataset", dataset.id], { at: query.get("at") })} title={dataset.uri}>
          <DatasetIcon dataset={dataset} />
          <bdi>{name}</bdi>
          <small>{dataset.lifecycle === "DROP" ? "dropped" : shortPlace(dataset)}</small>
        </a>
        {dataset.column_count > 0 && (
          <button
            type="button"
            className="fold"
            aria-expanded={isOpen}
            aria-label={`Columns of ${name}: ${number(dataset.column_count)}`}
            title="Columns"
            onClick={toggle}
          >
            {number(dataset.column_count)}
            {isOpen ? <ChevronUp /> : <ChevronDown />}
          </button>
        )}
      </div>
      {rows.length > 0 && <Columns id={dataset.id} name={name} rows={rows} isRoot={marks.isRoot} />}
    </Box>
  );
}

function JobBox({ data: { job, ...marks } }: NodeProps<JobNode>) {
  const { query } = useRoute();
  const unseen = unseenText(job);
  const time = job.last_run && (query.has("at") ? moment(job.last_run).replace(/:\d\d /, " ") : ago(job.last_run));
  const classes = [job.consumer ? "consumer" : "job", job.state === "FAILED" && "failed", unseen && "unseen"];
  return (
    <Box node={job} className={classes.filter(Boolean).join(" ")} {...marks}>
      <div className="head">
        <a
          href={address(["job", job.id], { at: query.get("at") })}
          title={[job.name, ...job.reasons.map(String)].join("\n")}
        >
          {unseen ? <EyeOff className="of-consumer" /> : <JobIcon job={job} />}
          <bdi>{marks.name}</bdi>
          <small>{unseen ?? time ?? jobKind(job)}</small>
        </a>
        <State of={job.state} isBare />
      </div>
    </Box>
  );
}

type BoxProps = Marks & { node: GraphDataset | GraphJob; className: string; children: ReactNode };

function Box({ node, name, className, isRoot, isDimmed, isFull, shown, children }: BoxProps) {
  const classes = [
    "box",
    className,
    isRoot && "root",
    isDimmed && "dimmed",
    node.lit && "lit",
    node.possible && "possible",
  ];
  return (
    <div className={classes.filter(Boolean).join(" ")}>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      {children}
      {node.possible && <span className="doubt">possibly</span>}
      <Expander node={node} name={name} side="up" shown={shown.up} isFull={isFull} />
      <Expander node={node} name={name} side="down" shown={shown.down} isFull={isFull} />
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </div>
  );
}

function DagBox({ data: { dag } }: NodeProps<DagNode>) {
  const { query } = useRoute();
  return (
    <div className="dag">
      <a href={address(["airflow"], { dag, at: query.get("at") })} title={dag}>
        <Workflow />
        <bdi>{dag}</bdi>
      </a>
    </div>
  );
}
