import { CircleCheck, EyeOff } from "lucide-react";
import type { ReactNode } from "react";
import type { Answers, Dataset, ReachedDataset, ReachedJob } from "../answers";
import { useAnswer } from "../api";
import { Few } from "../components/controls";
import { Gaps } from "../components/Gaps";
import { Card, Figures, List } from "../components/layout";
import { DatasetLink, JobLink } from "../components/links";
import { Badge, Owners } from "../components/marks";
import { Path } from "../components/Path";
import { Answered, Caveats, Empty } from "../components/states";
import { setValues } from "../route";

const MOST_COLUMNS = 20;

export function Impact({ dataset, column }: { dataset: Dataset; column: string | null }) {
  const impact = useAnswer("impact", { name: dataset.uri, column });
  const known = useAnswer("dataset", { id: dataset.id }).data?.columns.map((each) => each.name) ?? [];
  return (
    <div className="page">
      <label className="row question">
        What does a change to
        <select
          aria-label="Column"
          value={column ?? ""}
          onChange={(event) => setValues({ column: event.target.value || null })}
        >
          <option value="">the whole dataset</option>
          {[...new Set([...known, ...(column ? [column] : [])])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        reach?
      </label>
      <Answered to={impact}>{(answer) => <Reach answer={answer} />}</Answered>
    </div>
  );
}

function Reach({ answer }: { answer: Answers["impact"] }) {
  const { columns, datasets, consumers, owners } = answer;
  const jobs = answer.jobs.filter((job) => !job.consumer);
  const reachesNothing = !answer.jobs.length && !datasets.length;
  if (reachesNothing && answer.gaps.length) {
    return (
      <>
        <Empty title="No reader was seen, but a gap may hide one" icon={EyeOff}>
          <p>Look at these tasks before you change it.</p>
        </Empty>
        <Gaps of={answer.gaps} />
        <Caveats answer={answer} />
      </>
    );
  }
  if (reachesNothing) {
    return (
      <>
        <Empty
          title={`Nothing ${answer.limited ? "in your DAGs" : "known"} depends on it`}
          icon={CircleCheck}
          tone={answer.limited ? undefined : "good"}
        >
          <p>Readers that send no lineage are not seen, unless the catalog file declares them.</p>
        </Empty>
        <Caveats answer={answer} />
      </>
    );
  }
  return (
    <>
      <Figures
        of={{ Consumers: consumers.length, Datasets: datasets.length, Columns: columns.length, Jobs: jobs.length }}
      />
      <Caveats answer={answer} />
      <Gaps of={answer.gaps} />
      <div className="columns wide-first">
        <div className="stack">
          {consumers.length > 0 && (
            <Card title="Dashboards and other consumers" count={consumers.length}>
              <List of={consumers}>
                {(job) => (
                  <Reached key={job.id} item={job}>
                    <JobLink job={job} />
                  </Reached>
                )}
              </List>
            </Card>
          )}
          <Card title="Datasets" count={datasets.length}>
            <List of={datasets} none="It reaches no other dataset.">
              {(each) => (
                <Reached key={each.id} item={each}>
                  <DatasetLink dataset={each} />
                  <Few of={each.columns} most={MOST_COLUMNS}>
                    {(names) =>
                      names.map((name) => (
                        <Badge key={name} tone="accent">
                          {name}
                        </Badge>
                      ))
                    }
                  </Few>
                  {each.certainty === "certain" && each.whole && (
                    <small>{each.whole === "certain" ? "all rows" : "possibly more"}</small>
                  )}
                </Reached>
              )}
            </List>
          </Card>
        </div>
        <div className="stack">
          <Card title="Whom to tell" count={owners.length}>
            <List of={owners} none="Nothing that it reaches has an owner. The catalog file can name them.">
              {(owner) => (
                <li key={owner}>
                  <Owners of={[owner]} />
                </li>
              )}
            </List>
          </Card>
          <Card title="Jobs" count={jobs.length}>
            <List of={jobs}>
              {(job) => (
                <li key={job.id} className="spread">
                  <JobLink job={job} />
                  {job.certainty === "possible" && <Badge tone="warn">possibly</Badge>}
                </li>
              )}
            </List>
          </Card>
        </div>
      </div>
    </>
  );
}

function Reached({ item, children }: { item: ReachedDataset | ReachedJob; children: ReactNode }) {
  return (
    <li className="stack tight">
      <div className="row">
        {children}
        {item.certainty === "possible" && <Badge tone="warn">possibly</Badge>}
        <span className="gap" />
        <Owners of={item.owners} />
      </div>
      <Path of={item.path} />
    </li>
  );
}
