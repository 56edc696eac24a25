import type { UseQueryResult } from "@tanstack/react-query";
import { CloudOff, Info, type LucideIcon, Radar, SearchX, TriangleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import type { WhyReply } from "../answers";
import { statusOf } from "../api";
import { fullSentence } from "../format";
import { address, useRoute } from "../route";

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
