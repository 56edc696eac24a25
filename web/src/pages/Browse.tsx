import type { Answers, ListedDataset, ListedJob, Questions } from "../answers";
import { useAnswer } from "../api";
import { PageHead, Table } from "../components/layout";
import { Breakable, DatasetIcon, JobLink } from "../components/links";
import { Badge, Owners, State, When } from "../components/marks";
import { offsetIn, Pager } from "../components/Pager";
import { Answered, Caveats } from "../components/states";
import { number, shortPlace } from "../format";
import { address } from "../route";
import { BrowseFilters, filtersIn } from "./BrowseFilters";
import { BrowsePlaces, placeIn } from "./BrowsePlaces";

const PAGE = 50;
const JOB_KINDS = { dag: "DAGs", task: "Tasks", dashboard: "Dashboards", other: "Other jobs" };
type JobKind = keyof typeof JOB_KINDS;

/** Null where datasets are listed. */
export function jobKindIn(query: URLSearchParams) {
  const kind = query.get("kind") ?? "";
  return Object.hasOwn(JOB_KINDS, kind) ? (kind as JobKind) : null;
}

export function Browse({ query }: { query: URLSearchParams }) {
  const kind = jobKindIn(query);
  const filters = filtersIn(query);
  const page = { offset: offsetIn(query), limit: PAGE };
  return (
    <div className="page wide">
      <PageHead title="Browse" lead="Every dataset, DAG and dashboard that Contrail knows.">
        <Kinds current={kind} filters={filters} />
      </PageHead>
      <BrowseFilters query={query} />
      {kind ? (
        <Jobs key={kind} given={{ ...filters, ...page, kind }} title={JOB_KINDS[kind]} />
      ) : (
        <div className="browse">
          <BrowsePlaces query={query} filters={filters} />
          <Datasets given={{ ...filters, ...page, ...placeIn(query) }} />
        </div>
      )}
    </div>
  );
}

function Kinds({ current, filters }: { current: JobKind | null; filters: ReturnType<typeof filtersIn> }) {
  // The list of systems asks the same, so this takes no request of its own.
  const datasets = useAnswer("list_datasets", { ...filters, count_by: "system", limit: 0 }, { keepLast: true }).data;
  const jobs = useAnswer("list_jobs", { ...filters, count_by: "kind", limit: 0 }, { keepLast: true }).data;
  const totalOf = (kind: string) => jobs && (jobs.counts.find((count) => count.value === kind)?.total ?? 0);
  const tabs = [
    { kind: null, label: "Datasets", total: datasets?.total },
    ...Object.entries(JOB_KINDS).map(([kind, label]) => ({ kind, label, total: totalOf(kind) })),
  ].filter(({ kind, total }) => kind !== "other" || kind === current || total);
  return (
    <nav className="segments" aria-label="Kind">
      {tabs.map(({ kind, label, total }) => (
        <a key={label} href={address(["browse"], { kind, ...filters })} aria-current={kind === current || undefined}>
          {label} <span className="total">{total !== undefined && number(total)}</span>
        </a>
      ))}
    </nav>
  );
}

function Datasets({ given }: { given: Questions["list_datasets"] }) {
  const found = useAnswer("list_datasets", given, { keepLast: true });
  return (
    <div className="stack">
      <Answered to={found}>
        {(answer) => (
          <>
            <section className="card listing" aria-label="Datasets" aria-busy={found.isPlaceholderData}>
              <Table of={answer.datasets} headings={["Dataset", "Owners", "Its writers"]} none="No dataset is here.">
                {(dataset) => (
                  <tr key={dataset.id}>
                    <td>
                      <div className="row">
                        <a className="subject" href={address(["dataset", dataset.id])} title={dataset.uri}>
                          <DatasetIcon dataset={dataset} />
                          <Breakable name={dataset.name} />
                        </a>
                        <small>{shortPlace(dataset)}</small>
                        {dataset.lifecycle === "DROP" && <Badge tone="bad">dropped</Badge>}
                        <Marks of={dataset} />
                      </div>
                    </td>
                    <td>
                      <Owners of={dataset.owners} />
                    </td>
                    <td>
                      <State of={dataset.state} />
                    </td>
                  </tr>
                )}
              </Table>
              <Range page={answer} shown={answer.datasets.length} />
            </section>
            <Caveats answer={answer} />
          </>
        )}
      </Answered>
    </div>
  );
}

function Jobs({ given, title }: { given: Questions["list_jobs"]; title: string }) {
  const found = useAnswer("list_jobs", given, { keepLast: true });
  const headings = given.kind === "dashboard" ? ["Name", "Owners"] : ["Name", "Owners", "Last run"];
  return (
    <Answered to={found}>
      {(answer) => (
        <>
          <section className="card listing" aria-label={title} aria-busy={found.isPlaceholderData}>
            <Table of={answer.jobs} headings={headings} none="None is here.">
              {(job) => (
                <tr key={job.id}>
                  <td>
                    <div className="row">
                      <JobLink job={job} />
                      <small>{job.namespace}</small>
                      {job.removed && <Badge>removed from its DAG</Badge>}
                      <Marks of={job} />
                      {job.kind === "dag" && (
                        <a
                          className="rest"
                          href={address(["map"], { id: job.id })}
                          aria-label={`${job.name} on the map`}
                        >
                          on the map
                        </a>
                      )}
                    </div>
                  </td>
                  <td>
                    <Owners of={job.owners} />
                  </td>
                  {given.kind !== "dashboard" && (
                    <td>
                      <State of={job.state} /> <When at={job.last_run} />
                    </td>
                  )}
                </tr>
              )}
            </Table>
            <Range page={answer} shown={answer.jobs.length} />
          </section>
          <Caveats answer={answer} />
        </>
      )}
    </Answered>
  );
}

function Marks({ of }: { of: ListedDataset | ListedJob }) {
  const tags = new Set([...of.tags.map((tag) => tag.name), ...("column_tags" in of ? of.column_tags : [])]);
  return (
    <>
      {[...tags].map((tag) => (
        <Badge key={tag} tone="accent">
          {tag}
        </Badge>
      ))}
      {of.coverage === "none" && <Badge tone="warn">unseen</Badge>}
      {of.coverage === "partial" && <Badge tone="warn">partly seen</Badge>}
    </>
  );
}

function Range({ page, shown }: { page: Answers["list_datasets" | "list_jobs"]; shown: number }) {
  const { offset, next_offset, total } = page;
  if (!total) return null;
  const back = offset ? Math.max(Math.min(offset, total) - PAGE, 0) : null;
  return (
    <Pager back={back} next={next_offset}>
      {shown ? `${number(offset + 1)}–${number(offset + shown)} of ${number(total)}` : `${number(total)} in all`}
    </Pager>
  );
}
