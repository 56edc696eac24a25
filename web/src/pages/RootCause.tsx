import { CircleCheck, History } from "lucide-react";
import { useState } from "react";
import { airflowLink } from "../airflow";
import type { Answers, Dataset, RankedCause } from "../answers";
import { useAnswer } from "../api";
import { Chart } from "../components/Chart";
import { Diff } from "../components/Code";
import { Gaps } from "../components/Gaps";
import { DatasetLink, JobLink, OutLink } from "../components/links";
import { Badge, Changes, Owners, When } from "../components/marks";
import { CausePath } from "../components/Path";
import { Answered, Caveats, Empty } from "../components/states";
import { TimeInput } from "../components/TimeInput";
import { counted, sentence } from "../format";
import { address, setValues } from "../route";

export function RootCause({ dataset, query }: { dataset: Dataset; query: URLSearchParams }) {
  const [at, since] = [query.get("at"), query.get("since")];
  const why = useAnswer("why", { name: dataset.uri, at, since }, { keepLast: true });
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
        {isTimed ? (
          <div className="row times">
            <span>It was last right at</span>
            <TimeInput
              label="It was last right at"
              value={since}
              onChange={(time) => setValues({ since: time }, { replace: true })}
            />
            <span>It was wrong at</span>
            <TimeInput
              label="It was wrong at"
              value={at}
              onChange={(time) => setValues({ at: time }, { replace: true })}
            />
          </div>
        ) : (
          <button type="button" onClick={() => setTimed(true)}>
            <History />
            Choose the times
          </button>
        )}
      </div>
      <Answered to={why}>{(answer) => <Findings answer={answer} />}</Answered>
    </div>
  );
}

function Findings({ answer }: { answer: Answers["why"] }) {
  const { causes, earlier, examined, version } = answer;
  const isAllClear = version && !answer.limited && !answer.gaps.length;
  let scope = answer.limited ? "in your DAGs" : "for this version";
  if (answer.gaps.length) scope = "in what was seen";
  return (
    <>
      {!causes.length && (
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
        <h2>{sentence(cause.kind.replaceAll("_", " "))}</h2>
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
