import { useMutation } from "@tanstack/react-query";
import { Download, ShieldQuestion } from "lucide-react";
import { useState } from "react";
import type { Answers, Finding, PiiReportArguments } from "../answers";
import { ask, useAnswer, useSession, useTagging } from "../api";
import { firstClick } from "../components/controls";
import { Gaps } from "../components/Gaps";
import { Card, List, PageHead } from "../components/layout";
import { DatasetLink, JobLink } from "../components/links";
import { Badge, type Certainty, CertaintyBadge, Owners } from "../components/marks";
import { Path } from "../components/Path";
import { Answered, Caveats, Empty, Refusal } from "../components/states";
import { number, shortPlace } from "../format";
import { address, setValues } from "../route";
import { download } from "../share/download";

const MEANINGS: Record<Certainty, string> = {
  certain: "The values are here",
  possible: "Through a gap, or untraced columns",
  masked: "Hashed or counted on the way",
};

async function saveReport(format: PiiReportArguments["format"]) {
  const report = await ask("pii_report", { format });
  download(report.filename, new Blob([report.text], { type: report.media_type }));
}

export function PersonalData({ query }: { query: URLSearchParams }) {
  const pii = useAnswer("pii", {});
  const report = useMutation({ mutationFn: saveReport });
  const hasAny = Boolean(pii.data?.findings.length || pii.data?.suggestions.length);
  return (
    <div className="page">
      <PageHead title="Personal data" lead="Where the data tagged pii has gone: where to look for a deletion request.">
        <Refusal of={report.error} />
        {hasAny &&
          (["csv", "html"] as const).map((format) => (
            <button key={format} type="button" disabled={report.isPending} onClick={() => report.mutate(format)}>
              <Download />
              {format.toUpperCase()}
            </button>
          ))}
      </PageHead>
      <Answered to={pii}>
        {(answer) => (
          <>
            {answer.findings.length ? (
              <Findings answer={answer} only={query.get("only")} />
            ) : (
              <Empty title="Nothing is tagged pii yet" icon={ShieldQuestion}>
                <p>
                  Tag a column where personal data enters, on its dataset's Details tab or with{" "}
                  <code>contrail tag</code>. Contrail follows it from there.
                </p>
              </Empty>
            )}
            <Suggestions of={answer.suggestions} />
            <Caveats
              answer={answer}
              notes={hasAny ? ["Copies made by programs that send no lineage are not seen."] : []}
            />
          </>
        )}
      </Answered>
    </div>
  );
}

function Findings({ answer, only }: { answer: Answers["pii"]; only: string | null }) {
  const isWanted = ({ certainty }: { certainty: Certainty }) => !only || certainty === only;
  const groups = new Map<string, [Finding, ...Finding[]]>();
  for (const finding of answer.findings.filter(isWanted).toSorted((a, b) => a.path.length - b.path.length)) {
    groups.get(finding.id)?.push(finding) ?? groups.set(finding.id, [finding]);
  }
  const consumers = answer.consumers.filter(isWanted);
  // As the reports count them.
  const places = [...answer.findings, ...answer.consumers];
  return (
    <>
      <div className="figures">
        {Object.entries(MEANINGS).map(([certainty, meaning]) => (
          <button
            key={certainty}
            type="button"
            aria-pressed={only === certainty}
            onClick={() => setValues({ only: only === certainty ? null : certainty })}
          >
            <span className="row">
              <strong>{number(places.filter((each) => each.certainty === certainty).length)}</strong>
              <CertaintyBadge of={certainty as Certainty} />
            </span>
            <small>{meaning}</small>
          </button>
        ))}
      </div>
      <Gaps of={answer.gaps} />
      <Card title="Datasets that hold it" count={groups.size}>
        <List of={[...groups.values()]} none="None with this certainty.">
          {(findings) => <Holder key={findings[0].id} findings={findings} />}
        </List>
      </Card>
      {consumers.length > 0 && (
        <Card title="Dashboards and other consumers" count={consumers.length}>
          <List of={consumers}>
            {(consumer) => (
              <li key={consumer.id} className="stack tight">
                <div className="row">
                  <JobLink job={consumer} />
                  <CertaintyBadge of={consumer.certainty} />
                  <span className="gap" />
                  <Owners of={consumer.owners} />
                </div>
                <Path of={consumer.path} />
              </li>
            )}
          </List>
        </Card>
      )}
    </>
  );
}

function Holder({ findings }: { findings: [Finding, ...Finding[]] }) {
  const [dataset] = findings;
  return (
    <li className="holder">
      <div>
        <DatasetLink dataset={dataset} tab="details" />
        <small>{shortPlace(dataset)}</small>
        {dataset.lifecycle === "DROP" && <Badge>dropped</Badge>}
      </div>
      <div>
        {findings.map(({ column, certainty, path }) => (
          <details key={column}>
            <summary>
              <CertaintyBadge of={certainty} />
              <bdi className={column ? "strong" : "quiet"}>{column ?? "any column"}</bdi>
              <small>{origin(path)}</small>
            </summary>
            <Path of={path} />
            {column && <a href={address(["dataset", dataset.id], { column })}>Show in the graph</a>}
          </details>
        ))}
      </div>
      <Owners of={dataset.owners} />
    </li>
  );
}

function origin(path: Finding["path"]) {
  const last = path.at(-1);
  return last?.job ? `by ${last.job.name}` : last?.how === "tagged" ? "tagged here" : last?.how;
}

type Suggestion = Answers["pii"]["suggestions"][number];

const keyOf = ({ id, column }: Suggestion) => `${id} ${column}`;

/** A suggestion keeps its row once it is decided, so that nothing moves under the pointer and it can be undone. */
function Suggestions({ of }: { of: Suggestion[] }) {
  const [kept, setKept] = useState<Suggestion[]>([]);
  const listed = [...new Map([...kept, ...of].map((each) => [keyOf(each), each])).values()];
  if (!listed.length) return null;
  return (
    <Card title="Not tagged, but they look personal" count={of.length}>
      <List of={listed}>{(each) => <Suggested key={keyOf(each)} of={each} onDecide={() => setKept(listed)} />}</List>
    </Card>
  );
}

function Suggested({ of: { column, looks_like, ...dataset }, onDecide }: { of: Suggestion; onDecide: () => void }) {
  const mayChange = useSession().data?.may_change;
  const tagging = useTagging();
  const [tag, setTag] = useState<string | null>(null);

  function change(given: string, remove: boolean) {
    if (tagging.isPending) return;
    onDecide();
    tagging.mutate(
      { name: dataset.uri, column, tag: given, remove },
      { onSuccess: () => setTag(remove ? null : given) },
    );
  }

  return (
    <li className="row">
      <DatasetLink dataset={dataset} column={column} />
      <small>looks like {looks_like}</small>
      <span className="gap" />
      <Refusal of={tagging.error} />
      <small role="status">{tag && (tag === "pii" ? "Tagged as pii" : "Dismissed")}</small>
      {mayChange && (
        <button
          type="button"
          className={tag ? "small" : "small bare"}
          onClick={firstClick(() => change(tag ?? "not-pii", tag !== null))}
        >
          {tag ? "Undo" : "Dismiss"}
        </button>
      )}
      {mayChange && !tag && (
        <button type="button" className="small" onClick={firstClick(() => change("pii", false))}>
          Tag as pii
        </button>
      )}
    </li>
  );
}
