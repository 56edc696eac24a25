import { type ReactNode, useState } from "react";
import type { LinkedDataset, LinkedJob, Opening } from "../answers";
import { useAnswer } from "../api";
import { number } from "../format";
import { Filter } from "./controls";
import { Labelled } from "./labels";
import { Card, List } from "./layout";
import { DatasetLink, JobLink } from "./links";
import { Badge, State, When } from "./marks";
import { Refusal } from "./states";

export type Linked = LinkedJob | LinkedDataset;
type Side = Pick<Opening, "id" | "side">;

const PAGE = 10;
const MORE = 200;

/** The neighbours on one side of a node, filtered and paged by the server. */
export function useNeighbours(of: Side & { at?: string | null }, first: number, enabled = true) {
  const [text, setText] = useState("");
  const [limit, setLimit] = useState(first);
  const { data, error } = useAnswer("neighbours", { ...of, text, limit }, { keepLast: true, enabled });
  const items: Linked[] | undefined = data && [...data.jobs, ...data.datasets];
  const left = (data?.matching ?? 0) - (items?.length ?? 0);
  const showMore = left > 0 && (
    <button type="button" className="show-more" onClick={() => setLimit(limit + MORE)}>
      Show more ({number(left)} left)
    </button>
  );
  return { items, total: data?.total, error, text, setText, showMore };
}

type Props = Side & {
  title: string;
  /** Those that came with the page. */
  of: { items: Linked[]; more: boolean };
  none: string;
  children?: (item: Linked) => ReactNode;
};

/** The jobs on one side of a dataset, or the datasets on one side of a job. */
export function Neighbours({ title, id, side, of, none, children = row }: Props) {
  const all = useNeighbours({ id, side }, PAGE, of.more);
  if (!of.more) {
    return (
      <Card title={title} count={of.items.length}>
        <List of={of.items} none={none} page={PAGE}>
          {children}
        </List>
      </Card>
    );
  }
  const filter = <Filter label={`Filter ${title.toLowerCase()}`} value={all.text} onChange={all.setText} />;
  return (
    <Card title={title} count={all.total} hint={filter}>
      <Labelled reply={all.items}>
        <ul className="list">{all.items?.map(children)}</ul>
      </Labelled>
      {all.items?.length === 0 && <p className="none">No name has these words.</p>}
      {all.showMore}
      <Refusal of={all.error} />
    </Card>
  );
}

function row(item: Linked) {
  return (
    <li key={item.id} className="spread">
      {"uri" in item ? <DatasetLink dataset={item} /> : <JobLink job={item} />}
      {item.evidence !== "observed" && <Badge>{item.evidence}</Badge>}
      {("uri" in item || !item.consumer) && <When at={item.at} />}
      {"state" in item && <State of={item.state} isBare />}
    </li>
  );
}
