import { type ReactNode, useState } from "react";
import { number } from "../format";
import { usePrinting } from "../share/printing";

const PAGE = 50;

export function PageHead({ title, lead, children }: { title: string; lead: ReactNode; children?: ReactNode }) {
  return (
    <header className="page-head">
      <title>{`${title} · Contrail`}</title>
      <div>
        <h1>{title}</h1>
        <p className="quiet">{lead}</p>
      </div>
      <div className="row">{children}</div>
    </header>
  );
}

export function Card(props: { title: string; count?: number; hint?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.count !== undefined && <span className="count">{number(props.count)}</span>}
        <span className="hint">{props.hint}</span>
      </header>
      {props.children}
    </section>
  );
}

export function Figures({ of }: { of: Record<string, string | number> }) {
  return (
    <dl className="figures">
      {Object.entries(of).map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{typeof value === "number" ? number(value) : value}</dd>
        </div>
      ))}
    </dl>
  );
}

type ListProps<Item> = { of: Item[]; none?: string; page?: number; children: (item: Item) => ReactNode };

export function List<Item>(props: ListProps<Item>) {
  return <Paged {...props} wrap={(rows) => <ul className="list">{rows}</ul>} />;
}

/** A heading that begins with `>` is set to the right, as numbers are. */
export function Table<Item>({ headings, ...props }: ListProps<Item> & { headings: string[] }) {
  const wrap = (rows: ReactNode) => (
    <div className="scrolls">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} className={heading.startsWith(">") ? "end" : undefined}>
                {heading.replace(">", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{rows}</tbody>
      </table>
    </div>
  );
  return <Paged {...props} wrap={wrap} />;
}

function Paged<Item>({
  of,
  none,
  page = PAGE,
  children,
  wrap,
}: ListProps<Item> & { wrap: (rows: ReactNode) => ReactNode }) {
  const [opened, setOpened] = useState(0);
  const shown = usePrinting() ? of.length : Math.max(page, opened);
  if (!of.length) return <p className="none">{none ?? "None."}</p>;
  return (
    <>
      {wrap(of.slice(0, shown).map(children))}
      {of.length > shown && (
        <button type="button" className="show-more" onClick={() => setOpened(shown + 4 * PAGE)}>
          Show more ({number(of.length - shown)} left)
        </button>
      )}
    </>
  );
}
