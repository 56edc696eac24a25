import type { Node, Viewport } from "@xyflow/react";
import type { Drawing } from "./layout";

const MARGIN = 56;

/** All of the drawing where that takes no less than `leastZoom`, and otherwise as much as fits around `focus`. */
export function framing(drawing: Drawing, focus: Node[], frame: HTMLElement, leastZoom: number): Viewport {
  // The legend takes half a margin more.
  const room = { width: frame.clientWidth - 2 * MARGIN, height: frame.clientHeight - 2.5 * MARGIN };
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

/** How far the view must move for an element to be clear of its edges, and of the panels along them. */
export function shiftToReveal(element: Element, frame: HTMLElement) {
  // The browser scrolls to what gets the focus, and React Flow undoes that a moment later.
  for (let parent = element.closest(".react-flow__viewport"); parent && parent !== frame; parent = parent.parentElement)
    parent.scrollTo(0, 0);
  const [own, view] = [element.getBoundingClientRect(), frame.getBoundingClientRect()];
  const shift = (before: number, after: number) => (before > 0 ? before : Math.min(after, 0));
  return {
    x: shift(view.left + MARGIN / 2 - own.left, view.right - MARGIN / 2 - own.right),
    y: shift(view.top + MARGIN - own.top, view.bottom - 1.5 * MARGIN - own.bottom),
  };
}
