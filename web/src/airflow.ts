/** What differs when Airflow serves the app, in a frame of its UI or on a page of its own. Both have one origin. */

import type { MouseEvent } from "react";

/** Null on a page of its own. */
export const hostPage = window.frameElement?.ownerDocument ?? null;

/** The server marks the page where the login is that of its host. */
export const isInAirflow = hostPage !== null || document.documentElement.dataset.login === "host";

/** With the path prefix that Airflow may have. */
export const airflowHome = new URL("../", location.href).href;

/** Airflow's window, where the app is in the Lineage tab of a DAG or a task. Airflow keeps no address for those. */
function tabWindow() {
  return hostPage && /\/plugin\/[\w-]+-lineage\/?$/.test(hostPage.location.pathname) ? hostPage.defaultView : null;
}

/** Keep the view in Airflow's own address, so that a reload or a link leads back to it. */
export function tellAirflowAddress() {
  const host = tabWindow();
  if (host) host.history.replaceState(host.history.state, "", new URL(location.hash, host.location.href));
  // Airflow copies the address of a page in its menu whenever the frame has loaded.
  else window.frameElement?.dispatchEvent(new Event("load"));
}

export function restoreAddress() {
  const kept = tabWindow()?.location.hash;
  if (kept?.startsWith("#/")) history.replaceState(null, "", kept);
}

/** The page of Airflow that a link to a log stands for. The link itself may name a host that only workers know. */
export function airflowLink(logUrl: string | null | undefined, page?: string): string | null {
  const start = logUrl?.lastIndexOf("/dags/") ?? -1;
  const path = page ?? (start < 0 ? undefined : logUrl?.slice(start));
  if (isInAirflow && path) return new URL(`.${path}`, airflowHome).href;
  if (!page) return logUrl ?? null;
  return start < 0 ? null : `${logUrl?.slice(0, start)}${page}`;
}

/** Read from Airflow's own API, as the user who is logged in. */
export async function askAirflow<Reply>(path: string, what: string): Promise<Reply> {
  const url = new URL(`api/v2/${path}`, airflowHome);
  const response = await fetch(url, { headers: { Accept: "application/json" } }).catch(() => null);
  if (response?.ok) return response.json();
  if (response?.status === 403) throw new Error(`Your role in Airflow may not read ${what}.`);
  if (response?.status === 404) throw new Error(`Airflow does not have ${what}.`);
  throw new Error(`Airflow did not send ${what}.`);
}

/** The frame may open no page, so a link out of it is followed in Airflow's. */
export function followOutside(event: MouseEvent<HTMLAnchorElement>) {
  if (!hostPage) return;
  event.preventDefault();
  const { href, origin } = event.currentTarget;
  const target = origin === location.origin && !event.ctrlKey && !event.metaKey ? "_self" : "_blank";
  Object.assign(hostPage.createElement("a"), { href, target, rel: "noreferrer" }).click();
}
