import { Plus, X } from "lucide-react";
import { type SyntheticEvent, useRef, useState } from "react";
import { flushSync } from "react-dom";
import type { Dataset, Tag } from "../answers";
import { useSession, useTagging } from "../api";
import { firstClick } from "./controls";
import { Badge } from "./marks";
import { Refusal } from "./states";

const ORIGINS = new Map([
  ["user", "Added by hand"],
  ["catalog", "From the catalog file"],
  ["facet", "Sent by its producer"],
  ["scan", "Found by a scan"],
]);

/** With a `dataset`, whoever may change the store can add and remove tags. */
export function Tags({ of, dataset, column }: { of: Tag[]; dataset?: Dataset; column?: string }) {
  const mayChange = useSession().data?.may_change;
  const tagging = useTagging();
  const [isAdding, setAdding] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const place = mayChange && dataset && { name: dataset.uri, column };
  const label = column ? `Tag ${column}` : "Tag this dataset";

  function add(event: SyntheticEvent<HTMLFormElement>) {
    event.preventDefault();
    const tag = String(new FormData(event.currentTarget).get("tag")).trim();
    if (tag && place) tagging.mutate({ ...place, tag });
    close();
  }

  /** The keyboard goes on from where it was. */
  function close() {
    flushSync(() => setAdding(false));
    button.current?.focus();
  }

  return (
    <span className="row tags">
      {of.map(({ name, value, origin }) => (
        <Badge
          key={`${name}:${value}`}
          tone={/^pii$/i.test(value ?? name) || /^pii$/i.test(name) ? "bad" : "plain"}
          title={ORIGINS.get(origin) ?? `From ${origin}`}
        >
          {value ? `${name}: ${value}` : name}
          {place && origin === "user" && (
            <button
              type="button"
              aria-label={`Remove the tag ${name}`}
              onClick={firstClick(() => {
                tagging.mutate({ ...place, tag: name, remove: true });
                button.current?.focus();
              })}
            >
              <X />
            </button>
          )}
        </Badge>
      ))}
      {place && !isAdding && (
        <button ref={button} type="button" className="add-tag" aria-label={label} onClick={() => setAdding(true)}>
          <Plus />
          Tag
        </button>
      )}
      {isAdding && (
        <form onSubmit={add}>
          <input
            ref={(input) => input?.focus()}
            name="tag"
            aria-label={label}
            placeholder="pii"
            maxLength={200}
            autoComplete="off"
            onBlur={() => setAdding(false)}
            onKeyDown={(event) => event.key === "Escape" && close()}
          />
        </form>
      )}
      <Refusal of={tagging.error} />
    </span>
  );
}
