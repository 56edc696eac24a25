const MINUTE = 60_000;

type Props = { label: string; value: string | null; onChange: (time: string | null) => void };

/** Takes and gives ISO times, and shows them in the browser's zone. */
export function TimeInput({ label, value, onChange }: Props) {
  const time = new Date(value ?? Number.NaN);
  const local = Number.isNaN(time.getTime())
    ? ""
    : new Date(time.getTime() - time.getTimezoneOffset() * MINUTE).toISOString().slice(0, 19);
  return (
    <input
      type="datetime-local"
      step={1}
      max="9999-12-31T00:00:00"
      aria-label={label}
      value={local}
      onChange={({ target }) => {
        // While a part is being typed, the field reads as empty.
        if (!target.validity.badInput) onChange(target.value ? new Date(target.value).toISOString() : null);
      }}
    />
  );
}
