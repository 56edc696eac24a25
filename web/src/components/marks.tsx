import { CircleCheck, CircleDashed, CircleSlash, CircleX, LoaderCircle, Users } from "lucide-react";
import type { ReactNode } from "react";
import type { Finding, Job, RankedCause, SchemaChange } from "../answers";
import { ago, moment } from "../format";

export type Tone = "bad" | "warn" | "good" | "accent" | "plain";

export type Certainty = Finding["certainty"];

const CERTAINTY_TONES: Record<Certainty, Tone> = { certain: "bad", possible: "warn", masked: "good" };
export const RUN_STATES = {
  NEW: { label: "queued", tone: "plain", Icon: CircleDashed },
  RUNNING: { label: "running", tone: "accent", Icon: LoaderCircle },
  COMPLETED: { label: "succeeded", tone: "good", Icon: CircleCheck },
  ABORTED: { label: "aborted", tone: "warn", Icon: CircleSlash },
  FAILED: { label: "failed", tone: "bad", Icon: CircleX },
} as const;

export const causeTitle = ({ kind, details }: RankedCause) =>
  details.aborted ? "aborted run" : kind.replaceAll("_", " ");

export function Badge({ tone = "plain", title, children }: { tone?: Tone; title?: string; children: ReactNode }) {
  return (
    <span className={`badge ${tone}`} title={title}>
      {children}
    </span>
  );
}

export const CertaintyBadge = ({ of }: { of: Certainty }) => <Badge tone={CERTAINTY_TONES[of]}>{of}</Badge>;

export function State({ of, isBare }: { of: Job["state"]; isBare?: boolean }) {
  if (!of) return null;
  const { label, tone, Icon } = RUN_STATES[of];
  return (
    <span className={`state ${tone}`} title={label}>
      <Icon />
      <span className={isBare ? "unseen-text" : undefined}>{label}</span>
    </span>
  );
}

export function When({ at }: { at: string | null }) {
  if (!at) return null;
  return (
    <time dateTime={at} title={moment(at)}>
      {ago(at)}
    </time>
  );
}

export function Owners({ of }: { of: string[] }) {
  if (!of.length) return null;
  return (
    <span className="owners" title="Owners">
      <Users />
      <bdi>{of.join(", ")}</bdi>
    </span>
  );
}

export function Changes({ of: { added = [], removed = [], retyped = [] } }: { of: Partial<SchemaChange> }) {
  const changes = [
    ...removed.map((name) => ["bad", `− ${name}`] as const),
    ...retyped.map((each) => ["warn", `${each.column}: ${each.from} → ${each.to}`] as const),
    ...added.map((name) => ["good", `+ ${name}`] as const),
  ];
  return (
    changes.length > 0 && (
      <div className="row">
        {changes.map(([tone, text]) => (
          <Badge key={text} tone={tone}>
            {text}
          </Badge>
        ))}
      </div>
    )
  );
}
