import { Plus, X } from "lucide-react";
import { useState } from "react";
import type { Dataset, Tag } from "../answers";
import { useSession, useTagging } from "../api";
import { sentence } from "../format";
import { Badge } from "./marks";

const ORIGINS = { user: "Added by hand", catalog: "From the catalog file", facet: "Sent by its producer" };

/** With a `dataset`, whoever may change the store can add and remove tags. */
export function Tags({ of, dataset, column }: { of: Tag[]; dataset?: Dataset; column?: string }) {
  const mayChange = useSession().data?.may_change;
  const tagging = useTagging();
  const [isAdding, setAdding] = useState(false);
  const place = mayChange && dataset && { name: dataset.uri, column };
  const label = column ? `Tag ${column}` : "Tag this dataset";

  function add(form: FormData) {
    const tag = String(form.get("tag")).trim();
    if (tag && place) tagging.mutate({ ...place, tag });
    setAdding(false);
  }

  return (
    <span className="row tags">
      {of.map(({ name, value, origin }) => (
        <Badge
          key={`${name}:${value}`}
          tone={/^pii$/i.test(value ?? name) || /^pii$/i.test(name) ? "bad" : "plain"}
          title={ORIGINS[origin]}
        >
          {value ? `${name}: ${value}` : name}
          {place && origin === "user" && (
            <button
              type="button"
              aria-label={`Remove the tag ${name}`}
              onClick={() => tagging.mutate({ ...place, tag: name, remove: true })}
            >
              <X />
            </button>
          )}
        </Badge>
      ))}
      {place && !isAdding && (
        <button type="button" className="add-tag" aria-label={label} onClick={() => setAdding(true)}>
          <Plus />
          Tag
        </button>
      )}
      {isAdding && (
        <form action={add}>
          <input
            ref={(input) => input?.focus()}
            name="tag"
            aria-label={label}
            placeholder="pii"
            maxLength={200}
            autoComplete="off"
            onBlur={() => setAdding(false)}
            onKeyDown={(event) => event.key === "Escape" && setAdding(false)}
          />
        </form>
      )}
      {tagging.error && (
        <span className="state bad" role="alert">
          {sentence(tagging.error.message)}
        </span>
      )}
    </span>
  );
}
