import { History } from "lucide-react";
import type { Answers, IdleJob } from "../answers";
import { useAnswer } from "../api";
import { Few } from "../components/controls";
import { Gaps } from "../components/Gaps";
import { useLabel } from "../components/labels";
import { Card, Figures, PageHead, Table } from "../components/layout";
import { DatasetLink, JobLink } from "../components/links";
import { Badge, Owners, When } from "../components/marks";
import { Answered, Caveats, Empty } from "../components/states";
import { bytes, counted, duration, number, shortPlace } from "../format";
import { address } from "../route";

const PERIODS = [7, 30, 90, 365];
const MOST_DAYS = 36_500;

export function Unused({ query }: { query: URLSearchParams }) {
  const days = Number(query.get("days") || 30);
  const isPeriod = days > 0 && days <= MOST_DAYS;
  const unused = useAnswer("unused", { days, max_nodes: 2000 }, { enabled: isPeriod });
  return (
    <div className="page">
      <PageHead title="Unused" lead="Data that is written and not read, and what it costs to write it.">
        <nav className="segments" aria-label="Period">
          {PERIODS.map((period) => (
            <a
              key={period}
              href={address(["unused"], { days: String(period) })}
              aria-current={period === days ? "true" : undefined}
            >
              {period} days
            </a>
          ))}
        </nav>
      </PageHead>
      {isPeriod ? (
        <Answered to={unused}>{(answer) => <Waste answer={answer} />}</Answered>
      ) : (
        <Empty title="That is not a period" icon={History}>
          <p>The number of days must be more than 0, and at most {number(MOST_DAYS)}. Choose a period above.</p>
        </Empty>
      )}
    </div>
  );
}

function Waste({ answer }: { answer: Answers["unused"] }) {
  const { datasets, single_reader, jobs, upstream_jobs, totals } = answer;
  if (!answer.history_days && !totals.datasets && !totals.single_reader && !answer.total_untouched) {
    return (
      <Empty title="There is too little history" icon={History}>
        <p>Once jobs have run for a while, this lists what they write and nothing reads.</p>
      </Empty>
    );
  }
  return (
    <>
      <Figures
        of={{
          "Unread datasets": totals.datasets,
          "Jobs that could go": totals.jobs + totals.upstream_jobs,
          "Their run time": duration(answer.run_seconds + answer.upstream_run_seconds),
          "Read by one DAG": totals.single_reader,
        }}
      />
      <Caveats answer={answer} notes={answer.notes} />
      <Gaps of={answer.gaps} />
      <Card title="Written and not read" count={totals.datasets}>
        <Table
          of={datasets}
          headings={["Dataset", "Written by", "Last written", "Last read", ">Volume", "Owners"]}
          none="Everything that is written is also read."
          page={15}
        >
          {(each) => (
            <tr key={each.id}>
              <td>
                <DatasetLink dataset={each} tab="details" /> <small>{shortPlace(each)}</small>
              </td>
              <td>
                <JobLink job={each.writer} />
              </td>
              <td>
                <When at={each.last_written} />
              </td>
              <td>
                <When at={each.last_read} />
                {!each.last_read && each.certainty === "certain" && <Badge tone="warn">never</Badge>}{" "}
                <Doubt of={each} />
              </td>
              <td className="end">
                {each.size !== null ? bytes(each.size) : each.rows !== null ? counted(each.rows, "row") : "–"}
              </td>
              <td>
                <Owners of={each.owners} />
              </td>
            </tr>
          )}
        </Table>
      </Card>
      {jobs.length > 0 && <IdleJobs title="Jobs that feed nothing else" of={jobs} total={totals.jobs} />}
      {upstream_jobs.length > 0 && (
        <IdleJobs title="Jobs that feed only those" of={upstream_jobs} total={totals.upstream_jobs} />
      )}
      {answer.total_untouched > 0 && <Untouched answer={answer} />}
      <Card title="Read by one DAG only" count={totals.single_reader}>
        <Table of={single_reader} headings={["Dataset", "Read by"]} none="No dataset has a single reader." page={10}>
          {(each) => (
            <tr key={each.id}>
              <td>
                <DatasetLink dataset={each} /> <small>{shortPlace(each)}</small>
              </td>
              <td>
                <JobLink job={{ ...each.job, name: each.reader, type: each.job.dag && "DAG" }} />
                {each.same_dag && <small>which also writes it</small>} <Doubt of={each} />
              </td>
            </tr>
          )}
        </Table>
      </Card>
      <Card title="Readers that were looked for">
        <Table of={answer.looked_for} headings={["Readers", "History begins", "Scanned"]}>
          {(each) => (
            <tr key={`${each.readers} ${each.at}`}>
              <td>{each.readers}</td>
              <td>{each.since && <When at={each.since} />}</td>
              <td>{each.at && <When at={each.at} />}</td>
            </tr>
          )}
        </Table>
      </Card>
    </>
  );
}

function Untouched({ answer }: { answer: Answers["unused"] }) {
  return (
    <Card title="Not touched at all" count={answer.total_untouched}>
      <Table of={answer.untouched} headings={["Dataset", "Views made of it", "Owners"]} page={15}>
        {(each) => (
          <tr key={each.id}>
            <td>
              <DatasetLink dataset={each} tab="details" /> <small>{shortPlace(each)}</small>{" "}
              {each.has_history || each.gap_tasks.length > 0 ? (
                <Doubt of={each} />
              ) : (
                <Badge tone="warn" title="No query history covers the period">
                  possibly
                </Badge>
              )}
            </td>
            <td className="quiet">{each.views.join(", ")}</td>
            <td>
              <Owners of={each.owners} />
            </td>
          </tr>
        )}
      </Table>
    </Card>
  );
}

function Doubt({ of: { certainty, gap_tasks } }: { of: Pick<IdleJob, "certainty" | "gap_tasks"> }) {
  if (certainty === "certain") return null;
  return (
    <Badge tone="warn" title={gap_tasks.join(", ")}>
      gap in {gap_tasks[0] ?? "another DAG"}
      {gap_tasks.length > 1 && " and others"}
    </Badge>
  );
}

function IdleJobs({ title, of, total }: { title: string; of: IdleJob[]; total: number }) {
  const label = useLabel();
  return (
    <Card title={title} count={total}>
      <Table of={of} headings={["Job", "Writes", ">Runs", ">Run time", "Owners"]} page={15}>
        {(job) => (
          <tr key={job.id}>
            <td>
              <JobLink job={job} /> <Doubt of={job} />
            </td>
            <td className="quiet">
              <Few of={job.outputs} most={3}>
                {(outputs) => `${outputs.map(label).join(", ")} `}
              </Few>
            </td>
            <td className="end">{number(job.runs)}</td>
            <td className="end">{duration(job.run_seconds)}</td>
            <td>
              <Owners of={job.owners} />
            </td>
          </tr>
        )}
      </Table>
    </Card>
  );
}
