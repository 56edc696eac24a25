import "@xyflow/react/dist/base.css";
import "../styles/graph.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Background, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { EyeOff, Minus, Plus, Scan, X } from "lucide-react";
import { useCallback, useEffect, useRef } from "react";
import { useAnswer } from "../api";
import { Failure, Waiting } from "../components/states";
import { address, setValues } from "../route";
import { edgeTypes } from "./edges";
import { type Drawing, draw } from "./layout";
import { nodeTypes } from "./nodes";
import { TimeControl } from "./TimeControl";

const MARGIN = 36;
const LEGIBLE_ZOOM = 0.55;

export default function Graph({ id, query }: { id: string; query: URLSearchParams }) {
  const [at, column, column_of] = [query.get("at"), query.get("column"), query.get("of")];
  const opened = query.getAll("open").map((text) => ({ id: text.split("-")[0], side: text.split("-")[1] }));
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
        <Canvas drawing={drawing.data} />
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

function Canvas({ drawing }: { drawing: Drawing }) {
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const framed = useRef<Set<string>>(new Set());

  /** Show all of it where that stays legible, and otherwise the nodes that have just appeared. */
  const fit = useCallback(
    (leastZoom: number, duration: number) => {
      const { clientWidth: width = 0, clientHeight: height = 0 } = frame.current ?? {};
      const whole = Math.min((width - 2 * MARGIN) / drawing.width, (height - 3 * MARGIN) / drawing.height, 1);
      const root = drawing.nodes.filter((node) => node.type !== "dag" && node.data.isRoot);
      const added = drawing.nodes.filter((node) => node.type !== "dag" && !framed.current.has(node.id));
      const focus = whole >= leastZoom ? drawing.nodes : framed.current.size || !root.length ? added : root;
      if (!focus.length) return;
      const middle = (axis: "x" | "y", size: "width" | "height") =>
        (Math.min(...focus.map((node) => node.position[axis])) +
          Math.max(...focus.map((node) => node.position[axis] + (node[size] ?? 0)))) /
        2;
      const zoom = Math.max(whole, leastZoom);
      const viewport = {
        zoom,
        x: width / 2 - zoom * middle("x", "width"),
        y: (height - MARGIN) / 2 - zoom * middle("y", "height"),
      };
      void flow.setViewport(viewport, { duration: matchMedia("(prefers-reduced-motion)").matches ? 0 : duration });
    },
    [drawing, flow],
  );

  useEffect(() => {
    const ids = new Set(drawing.nodes.map((node) => node.id));
    const isSame = ids.size === framed.current.size && [...ids].every((id) => framed.current.has(id));
    if (isSame || !flow.viewportInitialized) return;
    fit(LEGIBLE_ZOOM, framed.current.size ? 250 : 0);
    framed.current = ids;
  }, [drawing, fit, flow.viewportInitialized]);

  const controls = [
    ["Zoom in", Plus, () => flow.zoomIn()],
    ["Zoom out", Minus, () => flow.zoomOut()],
    ["Fit to the window", Scan, () => fit(0, 250)],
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
