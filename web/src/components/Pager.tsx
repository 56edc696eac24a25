import { ChevronLeft, ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import { address, useRoute } from "../route";

/** The offset in an address. Whatever is no whole number means the first page. */
export function offsetIn(query: URLSearchParams) {
  const offset = Number(query.get("offset"));
  return Number.isSafeInteger(offset) && offset > 0 ? offset : 0;
}

type Props = { back: number | null; backLabel?: string; next: number | null; children: ReactNode };

/** Links to the pages at the offsets `back` and `next`, beside words that say which part is shown. */
export function Pager({ back, backLabel = "Previous", next, children }: Props) {
  const { parts, query } = useRoute();
  const link = (offset: number | null) => ({
    href: offset === null ? undefined : address(parts, { offset: offset ? String(offset) : null }, query),
    onClick: () => offset !== null && document.querySelector("main")?.scrollTo(0, 0),
  });
  return (
    <div className="pager">
      <span>{children}</span>
      {(back !== null || next !== null) && (
        <nav aria-label="Pages">
          <a {...link(back)}>
            <ChevronLeft />
            {backLabel}
          </a>
          <a {...link(next)}>
            Next
            <ChevronRight />
          </a>
        </nav>
      )}
    </div>
  );
}
