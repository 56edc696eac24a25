/** What differs when Airflow's UI shows the app in a frame. Both then have one origin. */

import type { MouseEvent } from "react";

/** Null on a page of its own. */
export const hostPage = window.frameElement?.ownerDocument ?? null;

/** Airflow copies a frame's address into its own whenever the frame has loaded. */
export function tellAirflowAddress() {
  window.frameElement?.dispatchEvent(new Event("load"));
}

/** The page of Airflow that a link to a log stands for. The link itself may name a host that only workers know. */
export function airflowLink(logUrl: string | null | undefined, page?: string): string | null {
  const start = logUrl?.lastIndexOf("/dags/") ?? -1;
  const path = page ?? (start < 0 ? undefined : logUrl?.slice(start));
  if (hostPage && path) return new URL(`.${path}`, hostPage.baseURI).href;
  if (!page) return logUrl ?? null;
  return start < 0 ? null : `${logUrl?.slice(0, start)}${page}`;
}

/** The frame may open no page, so a link out of it is followed in Airflow's. */
export function followOutside(event: MouseEvent<HTMLAnchorElement>) {
  if (!hostPage) return;
  event.preventDefault();
  const { href, origin } = event.currentTarget;
  const target = origin === location.origin && !event.ctrlKey && !event.metaKey ? "_self" : "_blank";
  Object.assign(hostPage.createElement("a"), { href, target, rel: "noreferrer" }).click();
}
