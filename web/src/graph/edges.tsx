import type { EdgeProps } from "@xyflow/react";
import type { ElkPoint } from "elkjs/lib/elk-api";
import type { RouteEdge } from "./layout";

const RADIUS = 10;

export const edgeTypes = { route: Route };

function Route({ data }: EdgeProps<RouteEdge>) {
  const end = data?.points.at(-1);
  if (!data || !end) return null;
  return (
    <g
      className={["route", data.evidence, data.lit && "lit", data.possible && "possible", data.isDimmed && "dimmed"]
        .filter(Boolean)
        .join(" ")}
    >
      <path d={rounded(data.points)} />
      <polygon points={`${end.x},${end.y} ${end.x - 7},${end.y - 4} ${end.x - 7},${end.y + 4}`} />
    </g>
  );
}

function rounded(points: ElkPoint[]): string {
  const parts = points.map((corner, position) => {
    const [before, after] = [points[position - 1], points[position + 1]];
    if (!before || !after) return `${before ? "L" : "M"}${corner.x} ${corner.y}`;
    return `L${towards(corner, before)} Q${corner.x} ${corner.y} ${towards(corner, after)}`;
  });
  return parts.join(" ");
}

function towards(from: ElkPoint, to: ElkPoint): string {
  const share = Math.min(RADIUS / Math.hypot(to.x - from.x, to.y - from.y), 0.5);
  return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
}
