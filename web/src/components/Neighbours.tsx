import type { LinkedDataset, LinkedJob } from "../answers";
import { Card, List } from "./layout";
import { DatasetLink, JobLink } from "./links";
import { Badge, State, When } from "./marks";

type Linked = { items: (LinkedJob | LinkedDataset)[]; more: boolean };

/** The jobs on one side of a dataset, or the datasets on one side of a job. */
export function Neighbours({ title, of, none }: { title: string; of: Linked; none: string }) {
  return (
    <Card title={title} count={of.items.length} hint={of.more && "and more, in the graph"}>
      <List of={of.items} none={none} page={10}>
        {(item) => (
          <li key={item.id} className="spread">
            {"uri" in item ? <DatasetLink dataset={item} /> : <JobLink job={item} />}
            {item.evidence !== "observed" && <Badge>{item.evidence}</Badge>}
            {("uri" in item || !item.consumer) && <When at={item.at} />}
            {"state" in item && <State of={item.state} isBare />}
          </li>
        )}
      </List>
    </Card>
  );
}
