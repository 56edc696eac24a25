import { useEffect, useRef } from "react";
import { instant } from "../format";

type Props = { label: string; value: string | null; onChange: (time: string | null) => void };

/** Takes and gives ISO times. Like every time in the app and in answers, they are shown in UTC. */
export function TimeInput({ label, value, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);
  // The field is not controlled: the value comes back through the address, later than React would reset it.
  useEffect(() => {
    if (!input.current || isoTime(input.current) === value) return;
    input.current.valueAsNumber = Math.floor(instant(value ?? "") / 1000) * 1000;
  }, [value]);
  return (
    <span className="time-input">
      <input
        ref={input}
        type="datetime-local"
        step={1}
        max="9999-12-31T00:00:00"
        aria-label={label}
        // While a part is being typed, the field reads as empty.
        onChange={({ target }) => target.validity.badInput || onChange(isoTime(target))}
      />
      UTC
    </span>
  );
}

const isoTime = (input: HTMLInputElement) => (input.value ? new Date(input.valueAsNumber).toISOString() : null);
