import { CircleCheck, Wrench } from "lucide-react";
import type { Answers, CoverageStep } from "../answers";
import { useAnswer } from "../api";
import { Card, Figures, List, PageHead, Table } from "../components/layout";
import { JobLink } from "../components/links";
import { Badge } from "../components/marks";
import { Answered, Caveats, Empty } from "../components/states";
import { counted, number, sentence } from "../format";
import { address } from "../route";

export function Coverage({ query }: { query: URLSearchParams }) {
  const coverage = useAnswer("coverage", { with_full: false });
  return (
    <div className="page">
      <PageHead
        title="Coverage"
        lead="How much of each task's last run Contrail saw. Answers are only as sure as this."
      />
      <Answered to={coverage}>
        {(answer) => (
          <>
            <Findings answer={answer} chosen={answer.steps.find((step) => step.title === query.get("step"))} />
            <Caveats answer={answer} />
          </>
        )}
      </Answered>
    </div>
  );
}

function Findings({ answer, chosen }: { answer: Answers["coverage"]; chosen?: CoverageStep }) {
  const { full, partial, none } = answer.totals;
  const [best, ...others] = answer.steps;
  if (!best && !full) return <Empty title="No task has run yet" />;
  if (!best) {
    return (
      <Empty title="Every task is fully seen" icon={CircleCheck} tone="good">
        <p>Contrail accounted for all that {counted(full, "task")} did in the last run.</p>
      </Empty>
    );
  }
  const helped = new Set(chosen?.tasks);
  const tasks = chosen ? answer.tasks.filter((task) => helped.has(task.id)) : answer.tasks;
  const share = `${Math.floor((100 * full) / (full + partial + none))}%`;
  return (
    <>
      <Figures of={{ "Share fully seen": share, "Fully seen": full, "Partly seen": partial, Unseen: none }} />
      <section className="card best-step" aria-label="The step that would mend the most">
        <Wrench />
        <div className="stack tight">
          <small>The step that would mend the most</small>
          <Step step={best} isChosen={best === chosen} />
        </div>
      </section>
      <div className={others.length ? "columns wide-first stacked" : "stacked"}>
        <Card
          title={chosen ? "Tasks that this step helps" : "Tasks that are not fully seen"}
          count={tasks.length}
          hint={chosen && <a href="#/coverage">Show all</a>}
        >
          <Table of={tasks} headings={["Task", "Why"]}>
            {(task) => (
              <tr key={task.id}>
                <td>
                  <div className="row">
                    <JobLink job={task} />
                    {task.coverage === "none" && <Badge tone="warn">unseen</Badge>}
                  </div>
                </td>
                <td className="quiet">{sentence(task.reasons.join("; ")) || "No reason was given"}</td>
              </tr>
            )}
          </Table>
        </Card>
        {others.length > 0 && (
          <Card title="Other steps" count={others.length}>
            <List of={others} page={10}>
              {(step) => (
                <li key={step.title} className="stack tight">
                  <Step step={step} isChosen={step === chosen} />
                </li>
              )}
            </List>
          </Card>
        )}
      </div>
    </>
  );
}

function Step({ step, isChosen }: { step: CoverageStep; isChosen: boolean }) {
  return (
    <>
      <p className="strong step-title">{step.title}</p>
      <p className="quiet">{step.advice}</p>
      <p className="row">
        <a href={address(["coverage"], { step: step.title })} aria-current={isChosen || undefined}>
          Helps {counted(step.tasks.length, "task")}
        </a>
        <small>
          {step.closes_gap
            ? `For ${number(step.only_gap_of)}, this is the only known gap.`
            : "The gap may stay, and answers will still name it."}
        </small>
      </p>
    </>
  );
}
