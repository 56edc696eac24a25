/** What the user has opened is in the address, as `open=ID-down`, `open=ID-down-all` or `open=ID-down-OTHER_ID`. */

import type { Opening } from "../answers";
import { setValues } from "../route";

export type Side = Opening["side"];
export type NodeSide = { id: string; side: Side };

export const SIDES = { up: "upstream", down: "downstream" };
/** So many neighbours open with one click. With more, there is a list to choose from. */
export const PAGE = 8;
const CHAIN = "all";

export function openings(query: URLSearchParams): Opening[] {
  return query.getAll("open").map((text) => {
    const [id = "", side, rest] = text.split("-");
    return { id, side: side as Side, chain: rest === CHAIN, chosen: rest === CHAIN ? null : (rest ?? null) };
  });
}

function save(opened: Opening[]) {
  const text = ({ id, side, chain, chosen }: Opening) => [id, side, chain ? CHAIN : chosen].filter(Boolean).join("-");
  setValues({ open: opened.map(text) });
}

export const isOn = (place: NodeSide) => (opening: Opening) => opening.id === place.id && opening.side === place.side;

export const open = (query: URLSearchParams, opening: Opening) => save([...openings(query), opening]);

export const close = (query: URLSearchParams, isMeant: (opening: Opening) => boolean) =>
  save(openings(query).filter((opening) => !isMeant(opening)));
