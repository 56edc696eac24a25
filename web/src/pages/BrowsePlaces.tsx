/** Where datasets are kept, level by level, each with its total. */

import { useAnswer } from "../api";
import { List } from "../components/layout";
import { Breakable } from "../components/links";
import { number } from "../format";
import { address } from "../route";
import type { Filters } from "./BrowseFilters";

const HEADINGS = { system: "System", namespace: "Server or bucket", database: "Database", schema: "Schema" };
type Level = keyof typeof HEADINGS;
const LEVELS = Object.keys(HEADINGS) as Level[];
const SHOWN_AT_FIRST = 12;

/** An empty value is a choice too: the datasets that have no database, or no schema. */
export const placeIn = (query: URLSearchParams, levels = LEVELS): Partial<Record<Level, string>> =>
  Object.fromEntries(levels.filter((level) => query.has(level)).map((level) => [level, query.get(level)]));

type Props = { query: URLSearchParams; filters: Filters };

export function BrowsePlaces(props: Props) {
  const isChosen = LEVELS.some((level) => props.query.has(level));
  return (
    <div className="places">
      {(isChosen ? LEVELS : LEVELS.slice(0, 1)).map((level) => (
        <Places key={level} level={level} {...props} />
      ))}
    </div>
  );
}

function Places({ level, query, filters }: Props & { level: Level }) {
  const depth = LEVELS.indexOf(level);
  const given = { ...filters, ...placeIn(query, LEVELS.slice(0, depth)), count_by: level, limit: 0 };
  const found = useAnswer("list_datasets", given, { keepLast: true }).data;
  const chosen = query.get(level);
  if (!found || (chosen === null && !found.counts.some((count) => count.value))) return null;

  const cleared = Object.fromEntries([...LEVELS.slice(depth), "offset"].map((key) => [key, null]));
  const entries: { value: string | null; total: number }[] = [...found.counts];
  if (chosen !== null && !entries.some((entry) => entry.value === chosen)) entries.unshift({ value: chosen, total: 0 });
  if (entries.length > 1 || chosen !== null) entries.unshift({ value: null, total: found.total });
  const page = Math.max(SHOWN_AT_FIRST, entries.findIndex((entry) => entry.value === chosen) + 1);
  return (
    <nav aria-label={HEADINGS[level]}>
      <h2>{HEADINGS[level]}</h2>
      <List of={entries} page={page}>
        {({ value, total }) => (
          <li key={JSON.stringify(value)}>
            <a
              href={address(["browse"], { ...cleared, [level]: value }, query)}
              aria-current={value === chosen || undefined}
            >
              <Breakable name={value === null ? "All" : value.replace(/^\w+:\/\/(?=.)/, "") || "(none)"} />
              <small>{number(total)}</small>
            </a>
          </li>
        )}
      </List>
    </nav>
  );
}
