import type { ElkPoint } from "elkjs/lib/elk-api";
import { Crosshair, EyeOff } from "lucide-react";
import { useLayoutEffect, useRef, useState } from "react";
import { number } from "../format";
import { BOX_HEIGHT, type Placed } from "./layout";
import { captionOf, isPipeline, isSystem, mapAround, nameOf, PartIcon, pageOf } from "./parts";

/** A map that would be smaller than this scrolls sideways. */
const LEGIBLE_SCALE = 0.7;

/** The page scrolls it, unlike the graph, since a map is read from top to bottom like a list. */
export function MapDrawing({ placed }: { placed: Placed }) {
  const { nodes, edges, width, height } = placed;
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(width);
  const [pointed, setPointed] = useState<string | null>(null);
  useLayoutEffect(() => {
    const measure = () => setRoom(frame.current?.clientWidth ?? 0);
    measure();
    addEventListener("resize", measure);
    return () => removeEventListener("resize", measure);
  }, []);

  const scale = Math.max(Math.min(room / width, 1), LEGIBLE_SCALE);
  const centre = nodes.find((node) => node.is_centre);
  const middle = centre ? (centre.x + centre.width / 2) * scale : 0;
  useLayoutEffect(() => {
    frame.current?.scrollTo(middle - room / 2, 0);
  }, [middle, room]);

  const lit = new Set(edges.filter((edge) => edge.source === pointed || edge.target === pointed));
  const near = new Set([...lit].flatMap((edge) => [edge.source, edge.target]));
  return (
    <div className="map-frame" ref={frame}>
      <div className="map-room" style={{ width: width * scale, height: height * scale }}>
        <div className="map-drawing" style={{ width, height, transform: `scale(${scale})` }}>
          <svg width={width} height={height} aria-hidden="true">
            {[...edges.filter((edge) => !lit.has(edge)), ...lit].map((edge) => (
              <Feed key={`${edge.source} ${edge.target}`} edge={edge} isLit={lit.has(edge)} />
            ))}
          </svg>
          {nodes.map((node) => (
            <Box key={node.id} node={node} isLit={near.has(node.id)} onPoint={setPointed} />
          ))}
        </div>
      </div>
    </div>
  );
}

function Feed({ edge, isLit }: { edge: Placed["edges"][number]; isLit: boolean }) {
  const end = edge.points.at(-1);
  if (!end) return null;
  return (
    <g className={isLit ? "route lit" : "route"}>
      <path d={curved(edge.points)} style={{ strokeWidth: Math.min(1.2 + Math.log10(edge.total), 3.5) }} />
      <polygon points={`${end.x},${end.y} ${end.x - 7},${end.y - 4} ${end.x - 7},${end.y + 4}`} />
    </g>
  );
}

/** Each stretch begins and ends level, so that they join without a corner. */
function curved(points: ElkPoint[]) {
  const stretches = points.map((to, position) => {
    const from = points[position - 1];
    if (!from) return `M${to.x} ${to.y}`;
    const middle = (from.x + to.x) / 2;
    return `C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`;
  });
  return stretches.join(" ");
}

type BoxProps = { node: Placed["nodes"][number]; isLit: boolean; onPoint: (id: string | null) => void };

function Box({ node, isLit, onPoint }: BoxProps) {
  const name = nameOf(node);
  const isConsumer = !isSystem(node) && !isPipeline(node);
  const classes = ["box", isConsumer && "consumer", node.failed && "failed", node.is_centre && "root", isLit && "lit"];
  const offPage = [
    ["up", node.more_up, "upstream"],
    ["down", node.more_down, "downstream"],
  ] as const;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notices the pointer and the focus of the links inside
    <div
      className={classes.filter(Boolean).join(" ")}
      style={{ left: node.x, top: node.y, width: node.width, height: BOX_HEIGHT }}
      onMouseEnter={() => onPoint(node.id)}
      onMouseLeave={() => onPoint(null)}
      onFocus={() => onPoint(node.id)}
      onBlur={() => onPoint(null)}
    >
      <div className="head">
        <a href={pageOf(node)} title={isSystem(node) ? node.namespace : `${node.name} in ${node.namespace}`}>
          <PartIcon node={node} />
          <bdi>{name}</bdi>
          <small>
            {captionOf(node)}
            {node.failed > 0 && <span className="failures"> · {number(node.failed)} failed</span>}
            {node.unseen > 0 && (
              <span className="gaps" title={`${number(node.unseen)} not fully seen`}>
                {" · "}
                <EyeOff aria-label="not fully seen" /> {number(node.unseen)}
              </span>
            )}
          </small>
        </a>
      </div>
      {isPipeline(node) && !node.is_centre && (
        <a
          className="centre"
          href={mapAround(node)}
          aria-label={`Centre the map on ${name}`}
          title="Centre the map here"
        >
          <Crosshair />
        </a>
      )}
      {offPage.map(
        ([side, count, words]) =>
          count > 0 && (
            <a
              key={side}
              className={`off-page ${side}`}
              href={mapAround(node)}
              aria-label={`${number(count)} more ${words} of ${name}`}
              title={`${number(count)} more ${words}, not on this page`}
            >
              +{number(count)}
            </a>
          ),
      )}
    </div>
  );
}
