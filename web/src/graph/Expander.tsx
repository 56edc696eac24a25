import { Minus, Plus } from "lucide-react";
import { createContext, useContext } from "react";
import type { GraphDataset, GraphJob } from "../answers";
import { useAnswer } from "../api";
import { firstClick } from "../components/controls";
import { number } from "../format";
import { useRoute } from "../route";
import type { Choice } from "./Chooser";
import { close, isOn, open, openings, PAGE, SIDES, type Side } from "./openings";

/** Opens the list of a node's neighbours. */
export const Choosing = createContext<(choice: Choice) => void>(() => {});

type Props = { node: GraphDataset | GraphJob; name: string; side: Side; shown: number; isFull: boolean };

/** The buttons on one side of a node: + with the count of its hidden neighbours, and − to hide again what it opened. */
export function Expander({ node: { id, hidden: counts }, name, side, shown, isFull }: Props) {
  const { query } = useRoute();
  const choose = useContext(Choosing);
  const isUncounted = counts[side] === null;
  const total = useAnswer("neighbours", { id, side, limit: 0, at: query.get("at") }, { enabled: isUncounted }).data
    ?.total;
  const hidden = counts[side] ?? (total === undefined ? undefined : Math.max(total - shown, 0));
  // A full graph has room only for what is chosen from the list.
  const isFew = !isFull && hidden !== undefined && hidden <= PAGE && shown <= PAGE;

  function showMore(button: HTMLElement) {
    if (!isFew) return choose({ id, side, name });
    keepFocus(button);
    open(query, { id, side });
  }

  function collapse(button: HTMLElement) {
    keepFocus(button);
    close(query, isOn({ id, side }));
  }

  return (
    <div className={`expander ${side}`}>
      {hidden !== 0 && (
        <button
          type="button"
          className="more"
          aria-label={`Show more ${SIDES[side]} of ${name}${hidden ? `: ${number(hidden)}` : ""}`}
          aria-haspopup={isFew ? undefined : "dialog"}
          title={`Show more ${SIDES[side]}`}
          onClick={firstClick((event) => showMore(event.currentTarget))}
        >
          <Plus />
          {hidden && number(hidden)}
        </button>
      )}
      {openings(query).some(isOn({ id, side })) && (
        <button
          type="button"
          aria-label={`Collapse ${SIDES[side]} of ${name}`}
          title="Collapse"
          onClick={firstClick((event) => collapse(event.currentTarget))}
        >
          <Minus />
        </button>
      )}
    </div>
  );
}

/** The button is about to go, and the keyboard would start again at the top of the page. */
function keepFocus(button: HTMLElement) {
  if (button.matches(":focus-visible")) button.closest(".box")?.querySelector("a")?.focus();
}
