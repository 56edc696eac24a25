/** Short names for the datasets of one view, each just long enough to differ from the others. */

import { createContext, type ReactNode, useContext, useMemo } from "react";
import type { Named } from "../answers";
import { shortName, shortPlace } from "../format";

type Name = Pick<Named, "namespace" | "name">;
export type Label = (dataset: Name) => string;

const keyOf = ({ namespace, name }: Name) => `${namespace}\n${name}`;

/** Each is tried for the datasets that the one before it leaves alike. */
const SPELLINGS: Label[] = [
  (dataset) => shortName(dataset),
  (dataset) => shortName(dataset, 1),
  (dataset) => dataset.name,
];

export function labelsFor(datasets: Name[]): Label {
  const labels = new Map<string, string>();
  function assign(alike: Name[], level: number) {
    const spell = SPELLINGS[level];
    if (!spell) return;
    for (const [label, group] of Map.groupBy(alike, spell)) {
      if (group.some((each) => each.name !== group[0]?.name)) assign(group, level + 1);
      else for (const each of group) labels.set(keyOf(each), label + placeAmong(each, group));
    }
  }
  assign([...new Map(datasets.map((each) => [keyOf(each), each])).values()], 0);
  return (dataset) => labels.get(keyOf(dataset)) ?? shortName(dataset);
}

/** What tells a dataset from others of the very same name. */
function placeAmong(dataset: Name, namesakes: Name[]) {
  if (namesakes.length === 1) return "";
  const isEnough = namesakes.every((other) => other === dataset || shortPlace(other) !== shortPlace(dataset));
  return ` (${isEnough ? shortPlace(dataset) : dataset.namespace})`;
}

/** Every dataset that a reply names, also as a step on a path. */
function datasetsIn(value: unknown, found: Name[] = []): Name[] {
  if (typeof value !== "object" || value === null) return found;
  const { name, subject } = value as Record<string, unknown>;
  if (typeof name === "string" && ("uri" in value || "how" in value || subject === "dataset"))
    found.push(value as Name);
  for (const part of Object.values(value)) datasetsIn(part, found);
  return found;
}

const Labels = createContext<Label>((dataset) => shortName(dataset));

export const useLabel = () => useContext(Labels);

export function Labelled({ reply, children }: { reply: unknown; children: ReactNode }) {
  const label = useMemo(() => labelsFor(datasetsIn(reply)), [reply]);
  return <Labels value={label}>{children}</Labels>;
}
