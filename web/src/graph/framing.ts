import type { Node, Viewport } from "@xyflow/react";
import type { Drawing } from "./layout";

const MARGIN = 36;

/** All of the drawing where that takes no less than `leastZoom`, and otherwise as much as fits around `focus`. */
export function framing(drawing: Drawing, focus: Node[], frame: HTMLElement, leastZoom: number): Viewport {
  // The legend takes a margin's height more.
  const room = { width: frame.clientWidth - 2 * MARGIN, height: frame.clientHeight - 3 * MARGIN };
  const zoom = Math.max(Math.min(room.width / drawing.width, room.height / drawing.height, 1), leastZoom);

  function offset(axis: "x" | "y", size: "width" | "height") {
    const spare = room[size] - zoom * drawing[size];
    if (spare >= 0 || !focus.length) return MARGIN + spare / 2;
    const start = Math.min(...focus.map((node) => node.position[axis]));
    const end = Math.max(...focus.map((node) => node.position[axis] + (node[size] ?? 0)));
    return MARGIN + Math.min(Math.max((room[size] - zoom * (start + end)) / 2, spare), 0);
  }
  return { zoom, x: offset("x", "width"), y: offset("y", "height") };
}
