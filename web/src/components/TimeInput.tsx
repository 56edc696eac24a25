import { useEffect, useRef } from "react";

const MINUTE = 60_000;

type Props = { label: string; value: string | null; onChange: (time: string | null) => void };

/** Takes and gives ISO times, and shows them in the browser's zone. */
export function TimeInput({ label, value, onChange }: Props) {
  const input = useRef<HTMLInputElement>(null);
  // The field is not controlled: the value comes back through the address, later than React would reset it.
  useEffect(() => {
    if (!input.current || isoTime(input.current.value) === value) return;
    const time = new Date(value ?? Number.NaN);
    input.current.valueAsNumber = Math.floor((time.getTime() - time.getTimezoneOffset() * MINUTE) / 1000) * 1000;
  }, [value]);
  return (
    <input
      ref={input}
      type="datetime-local"
      step={1}
      max="9999-12-31T00:00:00"
      aria-label={label}
      // While a part is being typed, the field reads as empty.
      onChange={({ target }) => target.validity.badInput || onChange(isoTime(target.value))}
    />
  );
}

const isoTime = (local: string) => (local ? new Date(local).toISOString() : null);
