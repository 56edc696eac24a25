import { Columns3, Ellipsis, Search as SearchIcon } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { Answers, Named } from "../answers";
import { useAnswer } from "../api";
import { jobKind, number, sentence, shortPlace, storageOf } from "../format";
import { address, go } from "../route";
import { labelsFor } from "./labels";
import { DatasetIcon, JobIcon } from "./links";

type Kind = keyof Answers["search"]["totals"];
/** One without an `href` stands for the rest of its kind. `fit` says how well its name fits, from 0 to `WHOLE_NAME`. */
type Hit = { kind: Kind; href?: string; icon: ReactNode; name: string; place: string; fit: number };
type Props = {
  label: string;
  /** It answers to `/` and Ctrl+K. */
  isGlobal?: boolean;
  /** The tab of a dataset's page that a choice leads to. With one, jobs are not offered. */
  tab?: "impact" | "why";
};

const FIRST_SHOWN = { datasets: 6, columns: 6, jobs: 6 };
const MORE = 50;
const MOST_HITS = 1000;
const [FILE_NAME, TABLE_NAME, WHOLE_NAME] = [1, 2, 3];

export function Search({ label, isGlobal, tab }: Props) {
  const [text, setText] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  const [isChosen, setChosen] = useState(false);
  const [shown, setShown] = useState(FIRST_SHOWN);
  const [isAmbiguous, setAmbiguous] = useState(false);
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  const isAsked = text.trim() !== "";
  // More are fetched than shown, since the best may not be among the first.
  const limit = Math.min(Math.max(...Object.values(shown)) + MORE, MOST_HITS);
  const found = useAnswer("search", { text, limit }, { enabled: isAsked, keepLast: true });
  const hits = isAsked && found.data ? hitsOf(found.data, text, shown, tab) : [];
  const isSettled = !found.isPlaceholderData && !found.isPending;
  const isShown = isOpen && isAsked && !found.isPending;

  function choose(hit: Hit) {
    if (!hit.href) return setShown({ ...shown, [hit.kind]: shown[hit.kind] + MORE });
    setText("");
    input.current?.blur();
    go(hit.href);
  }

  // Enter may come before the reply does, and must not take a hit of the text before.
  useEffect(() => {
    if (!isChosen || !isSettled) return;
    setChosen(false);
    // An answer about the wrong one of two namesakes would pass for the right one.
    const [best, next] = hits;
    const isTie = Boolean(tab && best?.fit && best.fit === next?.fit && best.kind === next.kind);
    if (isTie && active === 0 && !isAmbiguous) setAmbiguous(true);
    else if (hits[active]) choose(hits[active]);
  });

  useEffect(() => {
    document.getElementById(`${listId}-${active}`)?.scrollIntoView({ block: "nearest" });
  }, [listId, active]);

  useEffect(() => {
    if (!isGlobal) return input.current?.focus();
    const focus = (event: globalThis.KeyboardEvent) => {
      const isTyping = event.target instanceof HTMLInputElement;
      if ((event.key === "/" && !isTyping) || (event.key === "k" && (event.ctrlKey || event.metaKey))) {
        event.preventDefault();
        input.current?.select();
      }
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, [isGlobal]);

  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && hits.length) setActive((active + step + hits.length) % hits.length);
    else if (event.key === "Enter" && !event.nativeEvent.isComposing) setChosen(isAsked);
    else if (event.key === "Escape") isAsked ? setText("") : input.current?.blur();
    else return;
    event.preventDefault();
  }

  return (
    <search className="search">
      <SearchIcon />
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-expanded={isShown}
        aria-controls={listId}
        aria-activedescendant={isShown && hits[active] ? `${listId}-${active}` : undefined}
        placeholder={label}
        autoComplete="off"
        spellCheck={false}
        maxLength={4096}
        value={text}
        onChange={(event) => {
          setText(event.target.value);
          setActive(0);
          setShown(FIRST_SHOWN);
          setAmbiguous(false);
        }}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      {isGlobal && !text && <kbd>/</kbd>}
      <div className="hits" id={listId} role="listbox" aria-label="Results" hidden={!isShown}>
        {hits.map((hit, position) => (
          <div key={hit.href ?? hit.kind} role="presentation">
            {hit.kind !== hits[position - 1]?.kind && (
              <div className="group">
                {sentence(hit.kind)}
                {isAmbiguous && position === 0 && <strong> · Several have this name. Choose one.</strong>}
              </div>
            )}
            <div
              id={`${listId}-${position}`}
              role="option"
              tabIndex={-1}
              aria-selected={position === active}
              onMouseMove={() => setActive(position)}
              onMouseDown={(event) => {
                event.preventDefault(); // the field keeps the focus, and so the list stays open
                choose(hit);
              }}
            >
              {hit.icon}
              <bdi>{hit.name}</bdi>
              <small>{hit.place}</small>
            </div>
          </div>
        ))}
        {!hits.length && <p className="none">{found.error?.message ?? "Nothing has a word that begins like this."}</p>}
      </div>
    </search>
  );
}

function hitsOf(reply: Answers["search"], text: string, shown: typeof FIRST_SHOWN, tab?: string): Hit[] {
  const page = (id: string, column?: string) => address(["dataset", id, ...(tab ? [tab] : [])], { column });
  const label = labelsFor(reply.columns);
  const datasets = reply.datasets.map(
    (each): Hit => ({
      kind: "datasets",
      href: page(each.id),
      icon: <DatasetIcon dataset={each} />,
      name: each.name,
      place: about(each, shortPlace(each)),
      fit: fitOf(each, each.name, text),
    }),
  );
  const columns = (tab === "why" ? [] : reply.columns).map(
    (each): Hit => ({
      kind: "columns",
      href: page(each.id, each.column),
      icon: <Columns3 className="of-dataset" />,
      name: each.column,
      place: about(each, label(each)),
      fit: text.trim().length > each.column.length ? fitOf(each, `${each.name}.${each.column}`, text) : 0,
    }),
  );
  const jobs = (tab ? [] : reply.jobs).map(
    (each): Hit => ({
      kind: "jobs",
      href: address(["job", each.id]),
      icon: <JobIcon job={each} />,
      name: each.name,
      place: about(each, jobKind(each)),
      fit: each.matched === "exact" ? FILE_NAME + Number(each.name === text.trim()) : 0,
    }),
  );
  const groups = [datasets, columns, jobs].map((hits) => hits.toSorted((one, other) => other.fit - one.fit));
  // The group of the best name comes first, so that Enter takes it.
  groups.sort((one, other) => (other[0]?.fit ?? 0) - (one[0]?.fit ?? 0));
  return groups.flatMap((hits) => withRest(hits, reply, shown));
}

/** A table that is called `orders` fits that text better than the file `processed/orders` does. */
function fitOf(dataset: Named & { matched: string }, fullName: string, text: string) {
  const [name, wanted] = [fullName.toLowerCase(), text.trim().toLowerCase()];
  if (name === wanted) return WHOLE_NAME;
  if (storageOf(dataset) === "table" && name.endsWith(`.${wanted}`)) return TABLE_NAME;
  return dataset.matched === "exact" || name.endsWith(`/${wanted}`) ? FILE_NAME : 0;
}

function about({ matched, matched_text }: Answers["search"]["datasets" | "jobs"][number], place: string) {
  return matched === "exact" || matched === "name" ? place : `${place} · ${matched}: ${matched_text}`;
}

/** The first hits of one kind, and then one that stands for the others. */
function withRest(hits: Hit[], reply: Answers["search"], shown: typeof FIRST_SHOWN): Hit[] {
  const kind = hits[0]?.kind;
  if (!kind) return [];
  const first = hits.slice(0, shown[kind]);
  const more = reply.totals[kind] - first.length;
  if (more <= 0) return first;
  const name = `${reply.truncated ? "at least " : ""}${number(more)} more`;
  const place = first.length < MOST_HITS ? "Show them" : "Type more to narrow the search";
  return [...first, { kind, icon: <Ellipsis className="quiet" />, name, place, fit: 0 }];
}
