import { ChevronLeft, ChevronRight } from "lucide-react";
import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { useAnswer } from "../api";
import { TimeInput } from "../components/TimeInput";
import { instant, moment } from "../format";
import { setValues } from "../route";

const STEPS = 200;
const PAUSE_MS = 150;
/** The slider is finer towards the present, where most questions are. */
const CURVE = 3;
const ARROWS: Record<string, "before" | "after"> = {
  ArrowLeft: "before",
  ArrowDown: "before",
  ArrowRight: "after",
  ArrowUp: "after",
};

type Props = { span: [string, string]; at: string | null; jobIds: string[] };

/** A slider over the store's history, whose right end is the present. Its arrows go from run to run of the jobs shown. */
export function TimeControl({ span, at, jobIds }: Props) {
  const [first, last] = [instant(span[0]), instant(span[1]) + 1];
  const [dragged, setDragged] = useState<number>();
  /** Back undoes a whole drag, and not each of its pauses. */
  const isSameDrag = useRef(false);
  const nearest = useAnswer("nearest_changes", { ids: jobIds, at }).data;
  const timeOf = (step: number) =>
    step === STEPS ? null : new Date(last - (last - first) * (1 - step / STEPS) ** CURVE).toISOString();
  const stepOf = (time: string) =>
    Math.round(STEPS * (1 - (Math.max(last - instant(time), 0) / (last - first)) ** (1 / CURVE))) || 0;
  const shown = dragged === undefined ? at : timeOf(dragged);

  useEffect(() => {
    if (shown === at) return setDragged(undefined);
    const timer = setTimeout(() => {
      setValues({ at: shown }, { replace: isSameDrag.current });
      isSameDrag.current = true;
    }, PAUSE_MS);
    return () => clearTimeout(timer);
  }, [shown, at]);

  const beginDrag = () => {
    isSameDrag.current = false;
  };
  // After the last run comes the present.
  const mayStep = (side: "before" | "after") => Boolean(nearest && (side === "before" ? nearest.before : at));
  const step = (side: "before" | "after") => mayStep(side) && setValues({ at: nearest?.[side] });

  function onKeyDown(event: KeyboardEvent) {
    beginDrag();
    const side = ARROWS[event.key];
    if (!side) return;
    event.preventDefault();
    step(side);
  }

  const stepButton = (side: "before" | "after", label: string, Icon: typeof ChevronLeft) => (
    <button
      type="button"
      className="icon"
      aria-label={label}
      title={label}
      aria-disabled={!mayStep(side)}
      onClick={() => step(side)}
    >
      <Icon />
    </button>
  );
  return (
    <div className={`panel time ${shown ? "past" : ""}`}>
      {shown ? (
        <>
          <button type="button" className="small" onClick={() => setValues({ at: null })}>
            Back to now
          </button>
          <TimeInput
            label="Show the graph as it was at"
            value={shown}
            onChange={(time) => setValues({ at: time }, { replace: true })}
          />
        </>
      ) : (
        <span>Now</span>
      )}
      <span className="slider">
        {stepButton("before", "One run earlier", ChevronLeft)}
        <input
          type="range"
          aria-label="Time"
          aria-valuetext={shown ? moment(shown) : "now"}
          max={STEPS}
          value={dragged ?? (at ? stepOf(at) : STEPS)}
          onChange={(event) => setDragged(Number(event.target.value))}
          onFocus={beginDrag}
          onPointerDown={beginDrag}
          onKeyDown={onKeyDown}
        />
        {stepButton("after", "One run later", ChevronRight)}
      </span>
    </div>
  );
}
