import { Columns3, Search as SearchIcon } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { Answers } from "../answers";
import { useAnswer } from "../api";
import { jobKind, shortName, shortPlace } from "../format";
import { address, go } from "../route";
import { DatasetIcon, JobIcon } from "./links";

type Hit = { group: string; href: string; icon: ReactNode; name: string; place: string; isExact: boolean };
type Props = {
  label: string;
  /** It answers to `/` and Ctrl+K. */
  isGlobal?: boolean;
  /** The tab of a dataset's page that a choice leads to. With one, jobs are not offered. */
  tab?: "impact" | "why";
};

export function Search({ label, isGlobal, tab }: Props) {
  const [text, setText] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [active, setActive] = useState(0);
  const [isChosen, setChosen] = useState(false);
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  const isAsked = text.trim() !== "";
  const found = useAnswer("search", { text, limit: 6 }, { enabled: isAsked, keepLast: true });
  const hits = isAsked && found.data ? hitsOf(found.data, tab) : [];
  const isSettled = !found.isPlaceholderData && !found.isPending;
  const isShown = isOpen && isAsked && !found.isPending;

  function choose(hit: Hit) {
    setText("");
    input.current?.blur();
    go(hit.href);
  }

  // Enter may come before the reply does, and must not take a hit of the text before.
  useEffect(() => {
    if (!isChosen || !isSettled) return;
    setChosen(false);
    if (hits[active]) choose(hits[active]);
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
        }}
        onFocus={() => setOpen(true)}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      />
      {isGlobal && !text && <kbd>/</kbd>}
      <div className="hits" id={listId} role="listbox" aria-label="Results" hidden={!isShown}>
        {hits.map((hit, position) => (
          <div key={hit.href} role="presentation">
            {hit.group !== hits[position - 1]?.group && (
              <div className="group">
                {hit.group}
                {found.data && rest(found.data, hit.group)}
              </div>
            )}
            <div
              id={`${listId}-${position}`}
              role="option"
              tabIndex={-1}
              aria-selected={position === active}
              onMouseMove={() => setActive(position)}
              onMouseDown={() => choose(hit)}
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

function hitsOf({ datasets, columns, jobs }: Answers["search"], tab?: string): Hit[] {
  const page = (id: string, column?: string) => address(["dataset", id, ...(tab ? [tab] : [])], { column });
  const hits = [
    ...datasets.map((each) => ({
      group: "Datasets",
      href: page(each.id),
      icon: <DatasetIcon dataset={each} />,
      name: each.name,
      ...about(each, shortPlace(each)),
    })),
    ...(tab === "why" ? [] : columns).map((each) => ({
      group: "Columns",
      href: page(each.id, each.column),
      icon: <Columns3 className="of-dataset" />,
      name: each.column,
      ...about(each, shortName(each)),
    })),
    ...(tab ? [] : jobs).map((each) => ({
      group: "Jobs",
      href: address(["job", each.id]),
      icon: <JobIcon job={each} />,
      name: each.name,
      ...about(each, jobKind(each)),
    })),
  ];
  // The group of an exact name comes first, so that Enter takes it.
  const first = hits.find((hit) => hit.isExact)?.group;
  return hits.sort((one, other) => Number(other.group === first) - Number(one.group === first));
}

function about({ matched, matched_text }: Answers["search"]["datasets" | "jobs"][number], place: string) {
  const isByName = matched === "exact" || matched === "name";
  return { isExact: matched === "exact", place: isByName ? place : `${place} · ${matched}: ${matched_text}` };
}

/** How many of a group are not shown. */
function rest(reply: Answers["search"], group: string): string {
  const kind = group.toLowerCase() as keyof typeof reply.totals;
  const more = reply.totals[kind] - reply[kind].length;
  return more > 0 ? ` · ${reply.truncated ? "at least " : ""}${more.toLocaleString("en")} more` : "";
}
