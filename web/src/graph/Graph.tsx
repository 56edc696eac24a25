import "@xyflow/react/dist/base.css";
import "../styles/graph.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Background, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { EyeOff, Minus, Plus, Scan, X } from "lucide-react";
import { useCallback, useEffect, useRef } from "react";
import type { Opening } from "../answers";
import { useAnswer } from "../api";
import { Failure, Waiting } from "../components/states";
import { address, setValues } from "../route";
import { edgeTypes } from "./edges";
import { framing } from "./framing";
import { type Drawing, draw } from "./layout";
import { nodeTypes } from "./nodes";
import { TimeControl } from "./TimeControl";

const LEGIBLE_ZOOM = 0.7;

export default function Graph({ id, query }: { id: string; query: URLSearchParams }) {
  const [at, column, column_of] = [query.get("at"), query.get("column"), query.get("of")];
  const opened = query.getAll("open").map((text) => ({ id: text.split("-")[0], side: text.split("-")[1] }) as Opening);
  const toggled = query.getAll("columns");
  const graph = useAnswer("neighbourhood", { id, opened, column, column_of, at }, { keepLast: true });
  const drawing = useQuery({
    queryKey: ["drawing", graph.data, toggled],
    queryFn: () => graph.data && draw(graph.data, toggled),
    enabled: graph.data !== undefined,
    placeholderData: keepPreviousData,
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  const error = graph.error ?? drawing.error;
  if (error) return <Failure error={error} retry={graph.error ? graph.refetch : () => location.reload()} />;
  if (!graph.data || !drawing.data) return <Waiting />;
  const { edges, span, truncated } = graph.data;
  const isPathless = !graph.isPlaceholderData && !edges.some((edge) => edge.lit);
  return (
    <section className="graph" aria-label="Graph" aria-busy={graph.isPlaceholderData || drawing.isPlaceholderData}>
      <ReactFlowProvider>
        <Canvas drawing={drawing.data} anchor={column_of ?? id} />
      </ReactFlowProvider>
      <div className="notices">
        {column && (
          <div className="panel">
            <span>
              {isPathless ? "No column lineage is known for" : "The path of"} <bdi className="strong">{column}</bdi>
            </span>
            <a href={address(["dataset", column_of ?? id, "impact"], { column })}>Impact</a>
            <button
              type="button"
              className="icon"
              aria-label="Clear the column"
              onClick={() => setValues({ column: null, of: null })}
            >
              <X />
            </button>
          </div>
        )}
        {!edges.length && <div className="panel">Nothing {at ? "was" : "is"} known to be upstream or downstream.</div>}
        {truncated && <div className="panel">This is only a part. Open another node to go on from there.</div>}
      </div>
      <div className="tray">
        <Legend />
        {span && <TimeControl span={span} at={at} />}
      </div>
    </section>
  );
}

function Canvas({ drawing, anchor }: { drawing: Drawing; anchor: string }) {
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const framed = useRef<Set<string>>(new Set());

  const show = useCallback(
    (focus: string[], leastZoom: number) => {
      if (!frame.current) return;
      const nodes = drawing.nodes.filter((node) => focus.includes(node.id));
      const isStill = !framed.current.size || matchMedia("(prefers-reduced-motion)").matches;
      void flow.setViewport(framing(drawing, nodes, frame.current, leastZoom), { duration: isStill ? 0 : 250 });
    },
    [drawing, flow],
  );

  // The view moves only when nodes come or go: to those that were opened, or else to the one that is looked at.
  useEffect(() => {
    const ids = drawing.nodes.filter((node) => node.type !== "dag").map((node) => node.id);
    const added = ids.filter((id) => !framed.current.has(id));
    if (!flow.viewportInitialized || (!added.length && ids.length === framed.current.size)) return;
    const isPath = drawing.nodes.some(
      (node) => node.type === "dataset" && node.data.dataset.lit && added.includes(node.id),
    );
    show(framed.current.size && added.length && !isPath ? added : [anchor], LEGIBLE_ZOOM);
    framed.current = new Set(ids);
  }, [drawing, anchor, show, flow.viewportInitialized]);

  const controls = [
    ["Zoom in", Plus, () => flow.zoomIn()],
    ["Zoom out", Minus, () => flow.zoomOut()],
    ["Fit to the window", Scan, () => show([], 0)],
  ] as const;
  return (
    <div className="canvas" ref={frame}>
      <ReactFlow
        nodes={drawing.nodes}
        edges={drawing.edges}
        nodeTypes={nodeTypes}
        edgeTypes={edgeTypes}
        minZoom={0.05}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        zoomOnDoubleClick={false}
        panActivationKeyCode={null}
        attributionPosition="bottom-right"
      >
        <Background gap={20} />
      </ReactFlow>
      <div className="panel zoom">
        {controls.map(([label, Icon, act]) => (
          <button key={label} type="button" className="icon" aria-label={label} title={label} onClick={act}>
            <Icon />
          </button>
        ))}
      </div>
    </div>
  );
}

function Legend() {
  const meanings = {
    observed: "Seen while a run did it",
    declared: "Stated, and not seen",
    inferred: "Worked out from code",
  };
  return (
    <ul className="panel legend" aria-label="Legend">
      {Object.entries(meanings).map(([evidence, meaning]) => (
        <li key={evidence} title={meaning}>
          <svg className={`route ${evidence}`} viewBox="0 0 26 4" aria-hidden="true">
            <path d="M0 2h26" />
          </svg>
          {evidence}
        </li>
      ))}
      <li title="A job that Contrail could not fully see into">
        <EyeOff className="of-consumer" />
        unseen
      </li>
    </ul>
  );
}
