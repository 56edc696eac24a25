import { X } from "lucide-react";
import { Filter } from "../components/controls";
import { labelsFor } from "../components/labels";
import { DatasetIcon, JobIcon } from "../components/links";
import { State } from "../components/marks";
import { useNeighbours } from "../components/Neighbours";
import { Refusal, Waiting } from "../components/states";
import { number } from "../format";
import { close, isOn, type NodeSide, open, openings, PAGE, SIDES } from "./openings";

const FIRST_LISTED = 50;

export type Choice = NodeSide & { name: string };
type Props = { of: Choice; shown: Set<string>; query: URLSearchParams; onClose: () => void };

/** Every neighbour on one side of a node, to choose those that the graph shows. */
export function Chooser({ of: { id, side, name }, shown, query, onClose }: Props) {
  const all = useNeighbours({ id, side, at: query.get("at") }, FIRST_LISTED);
  const label = labelsFor(all.items?.filter((item) => "uri" in item) ?? []);
  const isHere = isOn({ id, side });
  const chosen = new Set(openings(query).flatMap((opening) => (isHere(opening) ? opening.chosen : [])));
  const title = `${side === "up" ? "Upstream" : "Downstream"} of ${name}`;

  function toggle(other: string) {
    if (chosen.has(other)) close(query, (opening) => isHere(opening) && opening.chosen === other);
    else open(query, { id, side, chosen: other });
  }

  return (
    <div
      className="chooser"
      role="dialog"
      aria-label={title}
      onKeyDown={(event) => event.key === "Escape" && onClose()}
    >
      <div className="spread">
        <h2>{title}</h2>
        <small>{all.total !== undefined && number(all.total)}</small>
        <button type="button" className="icon" aria-label="Close the list" onClick={onClose}>
          <X />
        </button>
      </div>
      <Filter label={`Filter what is ${SIDES[side]}`} value={all.text} onChange={all.setText} takesFocus />
      <div className="choices">
        {!all.items && !all.error && <Waiting />}
        {all.items?.map((item) => (
          <label key={item.id}>
            <input
              type="checkbox"
              checked={chosen.has(item.id) || shown.has(item.id)}
              disabled={!chosen.has(item.id) && shown.has(item.id)}
              onChange={() => toggle(item.id)}
            />
            {"uri" in item ? <DatasetIcon dataset={item} /> : <JobIcon job={item} />}
            <bdi title={item.name}>{"uri" in item ? label(item) : item.name}</bdi>
            {"state" in item && <State of={item.state} isBare />}
          </label>
        ))}
        {all.items?.length === 0 && <p className="none">No name has these words.</p>}
        {all.showMore}
        <Refusal of={all.error} />
      </div>
      <div className="row">
        <button type="button" className="small" onClick={() => open(query, { id, side })}>
          Show {PAGE} more
        </button>
        <button type="button" className="small" onClick={() => open(query, { id, side, chain: true })}>
          Show the whole chain
        </button>
      </div>
    </div>
  );
}
