import "@xyflow/react/dist/base.css";
import "../styles/graph.css";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Background, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react";
import { ChevronsLeft, ChevronsRight, EyeOff, Minimize2, Minus, Plus, Scan, X } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import type { Answers } from "../answers";
import { useAnswer } from "../api";
import { Failure, fatalError, Outdated, Waiting } from "../components/states";
import { counted, number } from "../format";
import { address, setValues } from "../route";
import { type Choice, Chooser } from "./Chooser";
import { Choosing } from "./Expander";
import { edgeTypes } from "./edges";
import { framing, shiftToReveal } from "./framing";
import { type Drawing, draw } from "./layout";
import { nodeTypes } from "./nodes";
import { close, open, openings, SIDES, type Side } from "./openings";
import { TimeControl } from "./TimeControl";

const LEGIBLE_ZOOM = 0.7;
/** A finger needs larger buttons than a pointer does. */
const TOUCH_ZOOM = 0.9;
const NARROW = 480;

export default function Graph({ id, query }: { id: string; query: URLSearchParams }) {
  const [at, column, column_of] = [query.get("at"), query.get("column"), query.get("of")];
  const toggled = query.getAll("columns");
  const shown = { opened: openings(query), all_tasks: query.has("tasks"), all_columns_of: toggled };
  const graph = useAnswer("neighbourhood", { id, column, column_of, at, ...shown }, { keepLast: true });
  const [choice, setChoice] = useState<Choice>();
  const opener = useRef<Element>(null);
  const choose = useCallback((chosen: Choice) => {
    opener.current = document.activeElement;
    setChoice(chosen);
  }, []);
  const drawing = useQuery({
    queryKey: ["drawing", graph.data, toggled],
    queryFn: () => graph.data && draw(graph.data, toggled),
    enabled: graph.data !== undefined,
    placeholderData: keepPreviousData,
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
  });
  const error = fatalError(graph) ?? drawing.error;
  if (error) return <Failure error={error} retry={graph.error ? graph.refetch : () => location.reload()} />;
  if (!graph.data || !drawing.data) return <Waiting />;
  const { datasets, jobs, edges, span, truncated, hidden_tasks } = graph.data;
  const ids = new Set([...datasets, ...jobs].map((node) => node.id));
  const isPathless = !graph.isPlaceholderData && !edges.some((edge) => edge.lit);
  const closeList = () => {
    setChoice(undefined);
    if (opener.current instanceof HTMLElement) opener.current.focus();
  };
  return (
    <section className="graph" aria-label="Graph" aria-busy={graph.isPlaceholderData || drawing.isPlaceholderData}>
      <ReactFlowProvider>
        <Choosing value={choose}>
          <Canvas drawing={drawing.data} anchor={column_of ?? anchorOf(graph.data)} />
        </Choosing>
      </ReactFlowProvider>
      {choice && ids.has(choice.id) && (
        <Chooser key={choice.id + choice.side} of={choice} shown={ids} query={query} onClose={closeList} />
      )}
      <Outdated answer={graph} />
      <div className="notices">
        <Chains root={ids.has(id) ? id : null} query={query} />
        {column && (
          <div className="panel">
            <span>
              {isPathless ? "No column lineage is known for" : "The path of"} <bdi className="strong">{column}</bdi>
              {edges.some((edge) => edge.possible) && (
                <span className="maybe">, in amber where it is only possible</span>
              )}
            </span>
            <a href={address(["dataset", column_of ?? id, "impact"], { column, at })}>Impact</a>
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
        {hidden_tasks > 0 && (
          <div className="panel">
            {counted(hidden_tasks, "more task")}. Failed and running ones are shown first.
            {query.has("tasks") ? (
              <a href={address(["job", id, "details"], { at })}>List all</a>
            ) : (
              <a href={address(["job", id], { tasks: "all" }, query)}>Show all</a>
            )}
          </div>
        )}
        {truncated && (
          <div className="panel">This is only a part, with {number(ids.size)} nodes. Each + leads to the rest.</div>
        )}
      </div>
      <div className="tray">
        <Legend />
        {span && <TimeControl span={span} at={at} jobIds={[...new Set([id, ...jobs.map((job) => job.id)])]} />}
      </div>
    </section>
  );
}

/** A DAG has no node of its own. Its first task is the one that most needs a look. */
function anchorOf({ root, datasets, jobs }: Answers["neighbourhood"]) {
  return [...datasets, ...jobs].some((node) => node.id === root) ? root : (jobs[0]?.id ?? root);
}

function Chains({ root, query }: { root: string | null; query: URLSearchParams }) {
  const opened = openings(query);
  if (!root && !opened.length) return null;

  function chain(id: string, side: Side, Icon: typeof ChevronsLeft) {
    const isOpen = opened.some((each) => each.id === id && each.side === side && each.chain);
    const toggle = () =>
      isOpen
        ? close(query, (each) => each.id === id && each.side === side && each.chain === true)
        : open(query, { id, side, chain: true });
    const label = `All ${SIDES[side]}`;
    return (
      <button type="button" className="small bare" aria-label={label} aria-pressed={isOpen} onClick={toggle}>
        <Icon />
        <span>{label}</span>
      </button>
    );
  }
  return (
    <div className="panel chains">
      {root && chain(root, "up", ChevronsLeft)}
      {root && chain(root, "down", ChevronsRight)}
      {opened.length > 0 && (
        <button type="button" className="small bare" aria-label="Collapse all" onClick={() => close(query, () => true)}>
          <Minimize2 />
          <span>Collapse all</span>
        </button>
      )}
    </div>
  );
}

function Canvas({ drawing, anchor }: { drawing: Drawing; anchor: string }) {
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  const framed = useRef<Set<string>>(new Set());

  /** The keyboard may be on a node that is out of view. */
  const revealFocus = useCallback(() => {
    const focused = frame.current?.querySelector(".react-flow__node :focus-visible");
    if (!frame.current || !focused) return;
    const shift = shiftToReveal(focused, frame.current);
    const { x, y, zoom } = flow.getViewport();
    if (shift.x || shift.y) void flow.setViewport({ x: x + shift.x, y: y + shift.y, zoom });
  }, [flow]);

  const show = useCallback(
    (focus: string[], leastZoom: number) => {
      if (!frame.current) return;
      const nodes = drawing.nodes.filter((node) => focus.includes(node.id));
      const isStill = !framed.current.size || matchMedia("(prefers-reduced-motion)").matches;
      const viewport = framing(drawing, nodes, frame.current, leastZoom);
      void flow.setViewport(viewport, { duration: isStill ? 0 : 250 }).then(() => requestAnimationFrame(revealFocus));
    },
    [drawing, flow, revealFocus],
  );

  // The view moves only when nodes come or go: to those that were opened, or else to the one that is looked at.
  useEffect(() => {
    const ids = drawing.nodes.filter((node) => node.type !== "dag").map((node) => node.id);
    const added = ids.filter((id) => !framed.current.has(id));
    if (!flow.viewportInitialized || (!added.length && ids.length === framed.current.size)) return;
    const isPath = drawing.nodes.some(
      (node) => node.type === "dataset" && node.data.dataset.lit && added.includes(node.id),
    );
    const isNarrow = (frame.current?.clientWidth ?? 0) < NARROW || matchMedia("(pointer: coarse)").matches;
    show(framed.current.size && added.length && !isPath ? added : [anchor], isNarrow ? TOUCH_ZOOM : LEGIBLE_ZOOM);
    framed.current = new Set(ids);
  }, [drawing, anchor, show, flow.viewportInitialized]);

  const controls = [
    ["Zoom in", Plus, () => flow.zoomIn()],
    ["Zoom out", Minus, () => flow.zoomOut()],
    ["Fit to the window", Scan, () => show([], 0)],
  ] as const;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notices the focus of the controls inside
    <div className="canvas" ref={frame} onFocus={() => requestAnimationFrame(revealFocus)}>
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
