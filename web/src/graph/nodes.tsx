import { Handle, type NodeProps, Position, useReactFlow } from "@xyflow/react";
import { ChevronDown, ChevronUp, EyeOff, Plus, ShieldAlert, Workflow } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import type { GraphDataset, GraphJob, Opening } from "../answers";
import { DatasetIcon, JobIcon } from "../components/links";
import { State } from "../components/marks";
import { ago, jobKind, shortName, shortPlace, unseenText } from "../format";
import { address, setValues, useRoute } from "../route";
import type { DagNode, DatasetNode, JobNode } from "./layout";

const SIDES = { up: "upstream", down: "downstream" };

export const nodeTypes = { dataset: DatasetBox, job: JobBox, dag: DagBox };

function DatasetBox({ data: { dataset, isOpen, rows, ...marks } }: NodeProps<DatasetNode>) {
  const { parts, query } = useRoute();
  const list = useRef<HTMLUListElement>(null);
  const toggled = query.getAll("columns");
  const name = shortName(dataset);
  const firstLit = rows.findIndex((column) => column.lit);
  useEffect(() => {
    const row = list.current?.children[firstLit];
    if (
      list.current &&
      row instanceof HTMLElement &&
      row.offsetTop > list.current.scrollTop + list.current.clientHeight
    ) {
      list.current.scrollTop = row.offsetTop;
    }
  }, [firstLit]);

  const isChosen = (column: string) => query.get("column") === column && (query.get("of") ?? parts[1]) === dataset.id;
  const choose = (column: string) =>
    setValues(isChosen(column) ? { column: null, of: null } : { column, of: marks.isRoot ? null : dataset.id });
  const toggle = () =>
    setValues(
      { columns: toggled.includes(dataset.id) ? toggled.filter((id) => id !== dataset.id) : [...toggled, dataset.id] },
      { replace: true },
    );
  return (
    <Box node={dataset} name={name} className={dataset.lifecycle === "DROP" ? "dataset dropped" : "dataset"} {...marks}>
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
            aria-label={`Columns of ${name}`}
            title="Columns"
            onClick={toggle}
          >
            {dataset.column_count}
            {isOpen ? <ChevronUp /> : <ChevronDown />}
          </button>
        )}
      </div>
      {rows.length > 0 && (
        <ul className={rows.length > 10 ? "nowheel" : undefined} ref={list}>
          {rows.map((column) => (
            <li key={column.name}>
              <button
                type="button"
                className={column.lit ? "lit" : undefined}
                aria-pressed={isChosen(column.name)}
                title={column.name}
                onClick={() => choose(column.name)}
              >
                <bdi>{column.name}</bdi>
                {column.personal && <ShieldAlert aria-label="personal data" />}
                <small>{column.type?.toLowerCase()}</small>
              </button>
            </li>
          ))}
        </ul>
      )}
    </Box>
  );
}

function JobBox({ data: { job, ...marks } }: NodeProps<JobNode>) {
  const { query } = useRoute();
  const unseen = unseenText(job);
  const name = job.task ?? job.name;
  const classes = [job.consumer ? "consumer" : "job", job.state === "FAILED" && "failed", unseen && "unseen"];
  return (
    <Box node={job} name={name} className={classes.filter(Boolean).join(" ")} {...marks}>
      <div className="head">
        <a
          href={address(["job", job.id], { at: query.get("at") })}
          title={[job.name, ...job.reasons.map(String)].join("\n")}
        >
          {unseen ? <EyeOff className="of-consumer" /> : <JobIcon job={job} />}
          <bdi>{name}</bdi>
          <small>{unseen ?? (job.last_run ? ago(job.last_run) : jobKind(job))}</small>
        </a>
        <State of={job.state} isBare />
      </div>
    </Box>
  );
}

type BoxProps = {
  node: GraphDataset | GraphJob;
  name: string;
  className: string;
  isRoot: boolean;
  isDimmed: boolean;
  children: ReactNode;
};

function Box({ node, name, className, isRoot, isDimmed, children }: BoxProps) {
  const { query } = useRoute();
  const flow = useReactFlow();
  const classes = ["box", className, isRoot && "root", isDimmed && "dimmed", node.lit && "lit"];

  function open(side: Opening["side"], button: HTMLElement) {
    // The button goes once all is shown, and the keyboard would start again at the top of the page.
    if (button.matches(":focus-visible")) button.parentElement?.querySelector("a")?.focus();
    setValues({ open: [...query.getAll("open"), `${node.id}-${side}`] });
  }

  /** The Tab key may land on a node that is out of view. */
  function reveal(element: HTMLElement) {
    const own = element.getBoundingClientRect();
    const view = element.closest(".react-flow")?.getBoundingClientRect();
    const isOut =
      view && (own.left < view.left || own.right > view.right || own.top < view.top || own.bottom > view.bottom);
    if (isOut && element.matches(":focus-visible")) void flow.fitView({ nodes: [node], maxZoom: flow.getZoom() });
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notices the focus of the controls inside
    <div className={classes.filter(Boolean).join(" ")} onFocus={(event) => reveal(event.target)}>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      {children}
      {node.more.map((side) => (
        <button
          key={side}
          type="button"
          className={`more ${side}`}
          aria-label={`Show more ${SIDES[side]} of ${name}`}
          title={`Show more ${SIDES[side]}`}
          onClick={(event) => open(side, event.currentTarget)}
        >
          <Plus />
        </button>
      ))}
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </div>
  );
}

function DagBox({ data: { dag } }: NodeProps<DagNode>) {
  return (
    <div className="dag">
      <a href={address(["airflow"], { dag })} title={dag}>
        <Workflow />
        <bdi>{dag}</bdi>
      </a>
    </div>
  );
}
