import { useState } from "react";
import type { Tone } from "./marks";

export type Bar = { label: string; value: number; tone?: Tone };

const LEAST_SLOTS = 20;

/** Bars from zero, oldest first. The caption reads out the bar under the pointer, or else the last. */
export function Chart({ bars, title, format }: { bars: Bar[]; title: string; format: (value: number) => string }) {
  const [pointed, setPointed] = useState<Bar>();
  const most = Math.max(...bars.map((bar) => bar.value));
  const shown = pointed ?? bars.at(-1);
  return (
    <figure className="chart">
      <figcaption>
        <strong>{shown && format(shown.value)}</strong>
        <span className="quiet">{shown?.label}</span>
      </figcaption>
      <div
        className="plot"
        role="img"
        aria-label={`${title}: ${bars.map((bar) => format(bar.value)).join(", ")}`}
        onMouseLeave={() => setPointed(undefined)}
      >
        <span className="scale">{format(most)}</span>
        {bars.map((bar, position) => (
          <div
            // biome-ignore lint/suspicious/noArrayIndexKey: bars have no identity beyond their place
            key={position}
            aria-hidden
            style={{ maxWidth: `${100 / LEAST_SLOTS}%` }}
            onMouseEnter={() => setPointed(bar)}
          >
            <div className={bar.tone ?? "accent"} style={{ height: `${most ? (100 * bar.value) / most : 0}%` }} />
          </div>
        ))}
      </div>
    </figure>
  );
}
