import { CircleCheck, History } from "lucide-react";
import { useState } from "react";
import { airflowLink } from "../airflow";
import type { Answers, Dataset, RankedCause } from "../answers";
import { useAnswer } from "../api";
import { Chart } from "../components/Chart";
import { Diff } from "../components/Code";
import { Gaps } from "../components/Gaps";
import { DatasetLink, JobLink, OutLink } from "../components/links";
import { Badge, Changes, causeTitle, Owners, When } from "../components/marks";
import { CausePath } from "../components/Path";
import { Answered, Caveats, Empty } from "../components/states";
import { TimeInput } from "../components/TimeInput";
import { counted, instant, moment, sentence } from "../format";
import { address, setValues } from "../route";

export function RootCause({ dataset, query }: { dataset: Dataset; query: URLSearchParams }) {
  const [at, since] = [query.get("at"), query.get("since")];
  const isSwapped = at !== null && since !== null && instant(since) >= instant(at);
  const why = useAnswer("why", { name: dataset.uri, at, since }, { enabled: !isSwapped });
  const [isTimed, setTimed] = useState(Boolean(at ?? since));
  const version = why.data?.version;
  return (
    <div className="page">
      <div className="page-head">
        <div>
          <p className="question">Why is it wrong or stale?</p>
          {version && (
            <p className="quiet">
              Written <When at={version.at} /> by{" "}
              <a href={address(["job", version.job.id, "details"])}>{version.job.name}</a>
            </p>
          )}
        </div>
        {isTimed || at || since ? (
          <div className="row times">
            <span className="row">
              It was last right at
              <TimeInput
                label="It was last right at"
                value={since}
                onChange={(time) => setValues({ since: time }, { replace: true })}
              />
            </span>
            <span className="row">
              It was wrong at
              <TimeInput
                label="It was wrong at"
                value={at}
                onChange={(time) => setValues({ at: time }, { replace: true })}
              />
            </span>{" "}
          </div>
        ) : (
          <button type="button" onClick={() => setTimed(true)}>
            <History />
            Choose the times
          </button>
        )}
      </div>
      {isSwapped ? (
        <Empty title="The two times are in the wrong order" icon={History}>
          <p>The time when it was last right must be earlier than the time when it was wrong.</p>
          <button type="button" onClick={() => setValues({ at: since, since: at })}>
            Swap the times
          </button>
        </Empty>
      ) : (
        <Answered to={why}>{(answer) => <Findings answer={answer} at={at} since={since} />}</Answered>
      )}
    </div>
  );
}

type Asked = { answer: Answers["why"]; at: string | null; since: string | null };

/** Why the times that were chosen leave nothing to compare, if they do. */
function faultOfTimes({ answer: { first_written, version, at: until }, at, since }: Asked) {
  const isTooEarly = (time: string | null) => time && first_written && instant(time) < instant(first_written);
  const first = `The first version that Contrail knows is from ${moment(first_written ?? "")}.`;
  if (isTooEarly(at)) return { title: "That time is before its first version", text: first };
  if (isTooEarly(since)) return { title: "The “last right” time is before its first version", text: first };
  if (at && !version) return { title: "No known run had written it by then", text: "Choose a later time." };
  if (since && instant(since) >= instant(until))
    return { title: "Nothing is known after it was last right", text: `The last run reported at ${moment(until)}.` };
  return null;
}

function Findings(asked: Asked) {
  const { answer } = asked;
  const fault = faultOfTimes(asked);
  const { causes, earlier, examined, version } = answer;
  const isAllClear = version && !answer.limited && !answer.gaps.length;
  let scope = answer.limited ? "in your DAGs" : "for this version";
  if (answer.gaps.length) scope = "in what was seen";
  return (
    <>
      {fault && !causes.length && (
        <Empty title={fault.title} icon={History}>
          <p>{fault.text}</p>
        </Empty>
      )}
      {fault && causes.length > 0 && <Caveats notes={[`${fault.title}.`, fault.text]} />}
      {!fault && !causes.length && (
        <Empty
          title={version ? `Nothing went wrong ${scope}` : "No known run wrote it"}
          icon={version ? CircleCheck : undefined}
          tone={isAllClear ? "good" : undefined}
        >
          <p>
            {version
              ? `Nothing failed, came late or changed in ${counted(examined.jobs, "job")} and ${counted(examined.datasets, "dataset")}.`
              : `Whatever writes it sends no lineage${answer.limited ? ", or is not in your DAGs" : ""}.`}
          </p>
        </Empty>
      )}
      {earlier.length > 0 && <h2>Before the last few versions</h2>}
      <ol className="causes" aria-label="Causes">
        {[...causes, ...earlier].map((cause) => (
          <CauseCard key={cause.kind + cause.id} cause={cause} isLikeliest={cause === causes[0]} />
        ))}
      </ol>
      <Gaps of={answer.gaps} />
      <Caveats answer={answer} notes={answer.notes} />
    </>
  );
}

function CauseCard({ cause, isLikeliest }: { cause: RankedCause; isLikeliest: boolean }) {
  const { diff, error, rows, earlier = [] } = cause.details;
  const bars = [
    ...earlier.map((value) => ({ value, label: "an earlier version" })),
    { value: rows ?? 0, label: "this version", tone: "bad" as const },
  ];
  return (
    <li className={`card stack tight ${isLikeliest ? "likeliest" : ""}`}>
      <div className="row">
        <h2>{sentence(causeTitle(cause))}</h2>
        {cause.subject === "job" ? <JobLink job={cause} /> : <DatasetLink dataset={cause} tab="details" />}
        {isLikeliest && <Badge tone="bad">likeliest</Badge>}
        <span className="gap" />
        <Owners of={cause.owners} />
        <OutLink to={airflowLink(cause.log_url)}>Log</OutLink>
      </div>
      <p>{error ? cause.evidence.split(" The error: ")[0] : cause.evidence}</p>
      {error && <p className="error-text">{error}</p>}
      {diff && <Diff text={diff} />}
      <Changes of={cause.details} />
      {rows !== undefined && <Chart title="Rows" bars={bars} format={(value) => counted(value, "row")} />}
      {cause.path.length > 1 && <CausePath of={cause.path} />}
    </li>
  );
}
