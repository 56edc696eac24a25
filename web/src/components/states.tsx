import type { UseQueryResult } from "@tanstack/react-query";
import { CloudOff, Info, type LucideIcon, Radar, SearchX, TriangleAlert } from "lucide-react";
import { Component, type ReactNode, useEffect, useState } from "react";
import type { WhyReply } from "../answers";
import { ApiError, statusOf } from "../api";
import { fullSentence, moment } from "../format";
import { address, useRoute } from "../route";
import { Labelled } from "./labels";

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

export function NoLineageYet() {
  return (
    <Empty title="No lineage yet" icon={Radar}>
      <p>Run a DAG in an Airflow that has Contrail installed, and it appears here.</p>
      <p>
        To load OpenLineage events, run <code>contrail ingest FILE</code>.
      </p>
    </Empty>
  );
}

export function Failure({ error, retry }: { error: Error; retry: () => void }) {
  const { parts, query } = useRoute();
  const status = statusOf(error) ?? 500;
  const message = <p>{fullSentence(error.message)}</p>;
  // Asking again would be refused again: the way out is another address.
  if ([400, 404, 422].includes(status)) {
    return (
      <Empty title={status === 404 ? "Not found" : "This address does not work"}>
        {message}
        {query.size ? <a href={address(parts)}>Reset this view</a> : <a href="#/">Go to the overview</a>}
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
      {message}
      <button type="button" onClick={() => retry()}>
        Try again
      </button>
    </Empty>
  );
}

/** Why a button's action failed, to stand beside it. */
export function Refusal({ of }: { of: Error | null }) {
  return (
    of && (
      <span className="state bad" role="alert">
        {fullSentence(of.message)}
      </span>
    )
  );
}

export const Waiting = () => <div className="waiting" role="status" aria-label="Loading" />;

/** An answer that is on show outlasts a failed refresh, unless the server now refuses it. */
export function fatalError({ data, error }: UseQueryResult) {
  const status = statusOf(error) ?? 500;
  const isRefused = status >= 400 && status < 500 && status !== 429;
  return data === undefined || isRefused ? error : null;
}

export function Outdated({ answer: { error, dataUpdatedAt, refetch } }: { answer: UseQueryResult }) {
  if (!error) return null;
  return (
    <p className="toast" role="status">
      This is from {moment(dataUpdatedAt)}, and could not be refreshed. {fullSentence(error.message)}
      <button type="button" className="small" onClick={() => refetch()}>
        Try again
      </button>
    </p>
  );
}

export function Answered<Reply>(props: { to: UseQueryResult<Reply>; children: (reply: Reply) => ReactNode }) {
  const { data, refetch } = props.to;
  const error = fatalError(props.to);
  if (error) return <Failure error={error} retry={refetch} />;
  if (data === undefined) return <Waiting />;
  return (
    <Labelled reply={data}>
      {props.children(data)}
      <Outdated answer={props.to} />
    </Labelled>
  );
}

/** No request fails in silence: one that no part of the page answers for is told here. */
function UncaughtFailure() {
  const [error, setError] = useState<ApiError>();
  useEffect(() => {
    function show(event: PromiseRejectionEvent) {
      if (!(event.reason instanceof ApiError)) return;
      event.preventDefault();
      setError(event.reason);
    }
    addEventListener("unhandledrejection", show);
    return () => removeEventListener("unhandledrejection", show);
  }, []);
  if (!error) return null;
  return (
    <p className="toast" role="alert">
      {error.request === "DELETE session" ? "You are still logged in." : "That did not work."}{" "}
      {fullSentence(error.message)}
      <button type="button" className="small" onClick={() => setError(undefined)}>
        Close
      </button>
    </p>
  );
}

/** A page that fails to draw leaves the rest of the app working. */
export class Guarded extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    return this.state.error ? (
      <Failure error={this.state.error} retry={() => location.reload()} />
    ) : (
      <>
        {this.props.children}
        <UncaughtFailure />
      </>
    );
  }
}

/** What an answer could not see. */
export function Caveats({
  answer = {},
  notes = [],
}: {
  answer?: Partial<Pick<WhyReply, "limited" | "truncated">>;
  notes?: string[];
}) {
  const all = [
    ...notes,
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
