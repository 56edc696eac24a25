/** On paper nothing can be opened or scrolled, so a page shows all that it has while it is printed. */

import { useSyncExternalStore } from "react";
import { flushSync } from "react-dom";
import { drawingOnPage, fitToPaper } from "./picture";

const listeners = new Set<() => void>();
let isPrinting = false;
let unfolded: HTMLDetailsElement[] = [];

function setPrinting(value: boolean) {
  isPrinting = value;
  // The browser lays out the pages as soon as the event has been handled.
  flushSync(() => {
    for (const notify of listeners) notify();
  });
}

addEventListener("beforeprint", () => {
  setPrinting(true);
  unfolded.push(...document.querySelectorAll<HTMLDetailsElement>("main details:not([open])"));
  for (const details of unfolded) details.open = true;
  const drawing = drawingOnPage();
  if (drawing) fitToPaper(drawing);
});

addEventListener("afterprint", () => {
  for (const details of unfolded) details.open = false;
  unfolded = [];
  setPrinting(false);
});

function subscribe(notify: () => void) {
  listeners.add(notify);
  return () => listeners.delete(notify);
}

export const usePrinting = () => useSyncExternalStore(subscribe, () => isPrinting);
