import { ShieldAlert } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { GraphColumn } from "../answers";
import { Filter, hasWords } from "../components/controls";
import { number } from "../format";
import { setValues, useRoute } from "../route";
import { MOST_ROWS } from "./layout";

const PAGE = 300;

type Props = { id: string; name: string; rows: GraphColumn[]; isRoot: boolean };

/** The columns below a dataset's name. A long list scrolls, and has a filter. */
export function Columns({ id, name, rows, isRoot }: Props) {
  const { parts, query } = useRoute();
  const list = useRef<HTMLUListElement>(null);
  const [text, setText] = useState("");
  const [most, setMost] = useState(PAGE);
  const isLong = rows.length > MOST_ROWS;
  const matching = rows.filter((column) => !isLong || hasWords(column.name, text));
  const shown = matching.filter((column, position) => position < most || column.lit);
  const firstLit = shown.findIndex((column) => column.lit);
  useEffect(() => {
    const row = list.current?.children[firstLit];
    if (!list.current || !(row instanceof HTMLElement)) return;
    const isBelow = row.offsetTop > list.current.scrollTop + list.current.clientHeight - row.offsetHeight;
    if (isBelow) list.current.scrollTop = row.offsetTop;
  }, [firstLit]);

  const isChosen = (column: string) => query.get("column") === column && (query.get("of") ?? parts[1]) === id;
  const choose = (column: string) =>
    setValues(isChosen(column) ? { column: null, of: null } : { column, of: isRoot ? null : id });
  return (
    <>
      {isLong && (
        <div className="nopan">
          <Filter label={`Filter the columns of ${name}`} value={text} onChange={setText} />
        </div>
      )}
      <ul className={isLong ? "nowheel" : undefined} ref={list}>
        {shown.map((column) => (
          <li key={column.name}>
            <button
              type="button"
              className={[column.lit && "lit", column.possible && "possible"].filter(Boolean).join(" ")}
              aria-pressed={isChosen(column.name)}
              title={column.possible ? `${column.name}, possibly on the path` : column.name}
              onClick={() => choose(column.name)}
            >
              <bdi>{column.name}</bdi>
              {column.personal && <ShieldAlert aria-label="personal data" />}
              <small>{column.possible ? "possibly" : column.type?.toLowerCase()}</small>
            </button>
          </li>
        ))}
        {!matching.length && <li className="none">No column has these words.</li>}
        {matching.length > shown.length && (
          <li>
            <button type="button" className="link" onClick={() => setMost(most + PAGE)}>
              Show more ({number(matching.length - shown.length)} left)
            </button>
          </li>
        )}
      </ul>
    </>
  );
}
