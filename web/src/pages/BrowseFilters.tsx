import { X } from "lucide-react";
import { useEffect, useState } from "react";
import type { Questions } from "../answers";
import { useAnswer } from "../api";
import { RUN_STATES } from "../components/marks";
import { address, setValues } from "../route";

const FILTERS = ["text", "tag", "owner", "state", "coverage", "dag"] as const;
export type Filters = Pick<Questions["list_datasets"], (typeof FILTERS)[number]>;

const TYPING_PAUSE_MS = 200;
const STATES = Object.entries(RUN_STATES).map(([state, { label }]) => [state, label]);
const COVERAGES = Object.entries({ full: "fully seen", partial: "partly seen", none: "unseen" });

/** Those that datasets and jobs share. The server refuses a state or a coverage that it does not know. */
export const filtersIn = (query: URLSearchParams): Filters =>
  Object.fromEntries(FILTERS.filter((key) => query.get(key)).map((key) => [key, query.get(key)]));

export function BrowseFilters({ query }: { query: URLSearchParams }) {
  const labels = useAnswer("list_labels", {}).data;
  const named = (names: string[] = []) => names.map((name) => [name, name]);
  const dag = query.get("dag");
  return (
    <div className="row filters">
      <NameFilter value={query.get("text") ?? ""} />
      <Choice name="tag" label="Tag" query={query} options={named(labels?.tags)} />
      <Choice name="owner" label="Owner" query={query} options={named(labels?.owners)} />
      <Choice name="state" label="State" query={query} options={STATES} />
      <Choice name="coverage" label="Coverage" query={query} options={COVERAGES} />
      {dag && (
        <button type="button" className="chosen" onClick={() => setValues({ dag: null, offset: null })}>
          <bdi>DAG: {dag}</bdi>
          <X aria-label="Remove this filter" />
        </button>
      )}
      {FILTERS.some((key) => query.get(key)) && (
        <a href={address(["browse"], Object.fromEntries([...FILTERS, "offset"].map((key) => [key, null])), query)}>
          Clear the filters
        </a>
      )}
    </div>
  );
}

function NameFilter({ value }: { value: string }) {
  // What has been typed, until the address has it.
  const [typed, setTyped] = useState<string | null>(null);
  if (typed === value) setTyped(null);
  useEffect(() => {
    if (typed === null) return;
    const apply = () => setValues({ text: typed || null, offset: null }, { replace: true });
    const timer = setTimeout(apply, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <input
      type="search"
      aria-label="Filter by name"
      placeholder="Filter by name"
      maxLength={4096}
      value={typed ?? value}
      onChange={(event) => setTyped(event.target.value.toWellFormed())}
    />
  );
}

type ChoiceProps = { name: string; label: string; query: URLSearchParams; options: string[][] };

function Choice({ name, label, query, options }: ChoiceProps) {
  const value = query.get(name) ?? "";
  const isOffered = !value || options.some(([each]) => each === value);
  return (
    <select
      aria-label={label}
      className={value ? "chosen" : undefined}
      value={value}
      onChange={(event) => setValues({ [name]: event.target.value || null, offset: null })}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {(isOffered ? options : [[value, value], ...options]).map(([each, text]) => (
        <option key={each} value={each}>
          {text}
        </option>
      ))}
    </select>
  );
}
