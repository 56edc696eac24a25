import { type MouseEvent, type ReactNode, useState } from "react";
import { number } from "../format";
import { usePrinting } from "../share/printing";

/** For a button that moves or goes when it is used: a double click's second half would hit what takes its place. */
export const firstClick = (act: (event: MouseEvent<HTMLElement>) => void) => (event: MouseEvent<HTMLElement>) => {
  if (event.detail <= 1) act(event);
};

export function hasWords(name: string, text: string) {
  const words = text.toLowerCase().split(/\s+/);
  return words.every((word) => name.toLowerCase().includes(word));
}

type FilterProps = { label: string; value: string; onChange: (text: string) => void; takesFocus?: boolean };

export function Filter({ label, value, onChange, takesFocus }: FilterProps) {
  return (
    <input
      type="search"
      className="filter"
      aria-label={label}
      placeholder="Filter"
      autoComplete="off"
      spellCheck={false}
      maxLength={4096}
      // biome-ignore lint/a11y/noAutofocus: only in a list that the user has just opened
      autoFocus={takesFocus}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

/** The first few items in a line, with a button for the rest. */
export function Few<Item>(props: { of: Item[]; most: number; children: (items: Item[]) => ReactNode }) {
  const [isOpened, setWhole] = useState(false);
  const isWhole = usePrinting() || isOpened;
  const rest = props.of.length - props.most;
  return (
    <>
      {props.children(isWhole ? props.of : props.of.slice(0, props.most))}
      {rest > 0 && (
        <button type="button" className="link" aria-expanded={isWhole} onClick={firstClick(() => setWhole(!isWhole))}>
          {isWhole ? "Show fewer" : `Show ${number(rest)} more`}
        </button>
      )}
    </>
  );
}
