import type { UseQueryResult } from "@tanstack/react-query";
import { CloudOff, Info, type LucideIcon, SearchX, TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import type { Limits } from "../answers";
import { statusOf } from "../api";
import { sentence } from "../format";

export function Empty(props: { title: string; icon?: LucideIcon; tone?: "good" | "bad"; children?: ReactNode }) {
  const Icon = props.icon ?? SearchX;
  return (
    <div className={`empty ${props.tone ?? ""}`} role={props.tone === "bad" ? "alert" : undefined}>
      <Icon />
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry: () => void }) {
  const status = statusOf(error);
  if (status === 404) {
    return (
      <Empty title="Not found">
        <p>{sentence(error.message)}.</p>
        <a href="#/">Go to the overview</a>
      </Empty>
    );
  }
  const isAway = status === 0 || status === 503;
  return (
    <Empty
      title={isAway ? "Contrail is out of reach" : "That did not work"}
      icon={isAway ? CloudOff : TriangleAlert}
      tone="bad"
    >
      <p>{sentence(error.message)}</p>
      <button type="button" onClick={() => retry()}>
        Try again
      </button>
    </Empty>
  );
}

export const Waiting = () => <div className="waiting" role="status" aria-label="Loading" />;

export function Answered<Reply>(props: { to: UseQueryResult<Reply>; children: (reply: Reply) => ReactNode }) {
  const { data, error, refetch } = props.to;
  if (error) return <Failure error={error} retry={refetch} />;
  return data === undefined ? <Waiting /> : props.children(data);
}

/** A page that fails to draw leaves the rest of the app working. */
export class Guarded extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    return this.state.error ? (
      <Failure error={this.state.error} retry={() => location.reload()} />
    ) : (
      this.props.children
    );
  }
}

/** What an answer could not see. */
export function Caveats({ answer, notes = [] }: { answer: Limits; notes?: string[] }) {
  const unseen = answer.partly_seen ?? [];
  const listed = unseen.slice(0, 10).join(", ") + (unseen.length > 10 ? ", …" : "");
  const all = [
    ...notes,
    ...(unseen.length ? [`Not fully seen, so they may touch more: ${listed}.`] : []),
    ...(answer.limited ? ["This covers only the DAGs that you may see."] : []),
    ...(answer.truncated ? ["There is more than is listed here."] : []),
  ];
  if (!all.length) return null;
  return (
    <aside className="caveats">
      <Info />
      <p>{all.join(" ")}</p>
    </aside>
  );
}
