/** A view is named by what follows the `#` of the address, as in `#/dataset/ID/impact?column=amount`. */

import { useMemo, useSyncExternalStore } from "react";
import { restoreAddress, tellAirflowAddress } from "./airflow";

type Values = Record<string, string | string[] | null | undefined>;
export type Route = { parts: string[]; query: URLSearchParams };

function subscribe(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}
restoreAddress();
addEventListener("hashchange", tellAirflowAddress);

function parse(hash: string): Route {
  const [path = "", ...query] = hash.slice(1).split("?");
  return { parts: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => parse(hash), [hash]);
}

export function address(parts: string[], values: Values = {}, kept?: URLSearchParams): string {
  const query = new URLSearchParams(kept);
  for (const [key, value] of Object.entries(values)) {
    query.delete(key);
    for (const each of [value ?? []].flat()) query.append(key, each);
  }
  return `#/${parts.join("/")}${query.size ? `?${query}` : ""}`;
}

export function go(to: string, { replace = false } = {}) {
  location[replace ? "replace" : "assign"](new URL(to, location.href));
}

/** Change some values of the current view. A value of null is removed. */
export function setValues(values: Values, options?: { replace?: boolean }) {
  const { parts, query } = parse(location.hash);
  go(address(parts, values, query), options);
}
