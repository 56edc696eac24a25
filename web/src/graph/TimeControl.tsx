import { History } from "lucide-react";
import { useEffect, useState } from "react";
import { TimeInput } from "../components/TimeInput";
import { setValues } from "../route";

const STEPS = 200;
const PAUSE_MS = 150;

const show = (at: string | null) => setValues({ at }, { replace: true });

/** A slider over the store's history. Its right end is the present. */
export function TimeControl({ span, at }: { span: [string, string]; at: string | null }) {
  const [first, last] = [Date.parse(span[0]), Date.parse(span[1]) + 1];
  const [dragged, setDragged] = useState<number>();
  const timeOf = (step: number) =>
    step === STEPS ? null : new Date(first + ((last - first) * step) / STEPS).toISOString();
  const shown = dragged === undefined ? at : timeOf(dragged);

  useEffect(() => {
    if (shown === at) return setDragged(undefined);
    const timer = setTimeout(() => show(shown), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [shown, at]);

  return (
    <div className={`panel time ${shown ? "past" : ""}`}>
      <History />
      <input
        type="range"
        aria-label="Time"
        aria-valuetext={shown ?? "now"}
        max={STEPS}
        value={dragged ?? (at ? Math.round((STEPS * (Date.parse(at) - first)) / (last - first)) || 0 : STEPS)}
        onChange={(event) => setDragged(Number(event.target.value))}
      />
      {shown ? (
        <>
          <TimeInput label="Show the graph as it was at" value={shown} onChange={show} />
          <button type="button" className="small" onClick={() => show(null)}>
            Back to now
          </button>
        </>
      ) : (
        <span>Now</span>
      )}
    </div>
  );
}
