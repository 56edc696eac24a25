/** Each answer as one table, for a file. What the answer could not see goes with it, as notes. */

import type { Answers, Incident, NamedGap, Questions, Step } from "../answers";
import { ask } from "../api";
import { RUN_STATES } from "../components/marks";

export type Cell = string | number | null | undefined;
export type Sheet = { title: string; headings: string[]; rows: Cell[][]; notes: string[] };

const MOST_AT_ONCE = 100_000;

type Limits = { gaps?: NamedGap[]; notes?: string[]; limited?: boolean; truncated?: boolean };

function notesOf({ gaps = [], notes = [], limited, truncated }: Limits) {
  const all = [...notes, ...gaps.map((gap) => `Gap: ${gap.task ?? "a task of another DAG"} ${gap.reason}`)];
  if (limited) all.push("This covers only the DAGs that you may see.");
  if (truncated) all.push("There is more than is listed here.");
  return all;
}

const joined = (texts: unknown[]) => texts.join(", ");
const stateText = (state: keyof typeof RUN_STATES | null) => state && RUN_STATES[state].label;

function pathText(path: Step[]) {
  const stops = path.flatMap(({ skipped, job, name, column }) => [
    skipped && `${skipped} more`,
    job?.name,
    name && column ? `${name}.${column}` : name,
  ]);
  return stops.filter(Boolean).join(" → ");
}

async function everyPage<Name extends "list_datasets" | "list_jobs">(name: Name, given: Questions[Name]) {
  const pages: Answers[Name][] = [];
  for (let offset: number | null = 0; offset !== null; offset = pages.at(-1)?.next_offset ?? null) {
    pages.push(await ask(name, { ...given, offset, limit: MOST_AT_ONCE }));
  }
  return pages;
}

function incidentRow(each: Incident): Cell[] {
  const consumers = joined(each.consumers.map((consumer) => consumer.name));
  const reached = each.has_gaps || each.truncated ? `at least ${each.reached}` : each.reached;
  return [each.id, each.title, each.since, each.cleared_at, each.evidence, reached, consumers, joined(each.owners)];
}

type Makers = { [Name in keyof Questions]?: (answer: Answers[Name], given: Questions[Name]) => Sheet | Promise<Sheet> };

export const SHEETS: Makers = {
  overview: (answer) => ({
    title: "Failed or late",
    headings: ["Job", "Trouble", "Last run", "Evidence", "Datasets reached", "Consumers", "Owners"],
    rows: answer.troubles.map((each) => [
      each.name,
      each.state === "ABORTED" ? "aborted" : each.trouble,
      each.last_run,
      each.evidence,
      each.truncated ? `at least ${each.reached}` : each.reached,
      joined(each.consumers.map((consumer) => consumer.name)),
      joined(each.owners),
    ]),
    notes: notesOf({ truncated: answer.more_troubles }),
  }),

  async list_datasets(answer, given) {
    const datasets = (await everyPage("list_datasets", given)).flatMap((page) => page.datasets);
    return {
      title: "Datasets",
      headings: ["Name", "Namespace", "Database", "Schema", "Tags", "Owners", "State", "Coverage"],
      rows: datasets.map((each) => [
        each.name,
        each.namespace,
        each.database,
        each.schema,
        joined([...new Set([...each.tags.map((tag) => tag.name), ...each.column_tags])]),
        joined(each.owners),
        stateText(each.state),
        each.coverage,
      ]),
      notes: notesOf(answer),
    };
  },

  async list_jobs(answer, given) {
    const jobs = (await everyPage("list_jobs", given)).flatMap((page) => page.jobs);
    return {
      title: "Jobs",
      headings: ["Name", "Namespace", "Kind", "Tags", "Owners", "State", "Last run", "Coverage"],
      rows: jobs.map((each) => [
        each.name,
        each.namespace,
        each.kind,
        joined(each.tags.map((tag) => tag.name)),
        joined(each.owners),
        stateText(each.state),
        each.last_run,
        each.coverage,
      ]),
      notes: notesOf(answer),
    };
  },

  map({ nodes, edges, offset, next_offset, limited }) {
    const names = new Map(nodes.map((node) => [node.id, node.name]));
    return {
      title: "Map",
      headings: ["From", "To", "Datasets", "Such as"],
      rows: edges.map((edge) => [
        names.get(edge.source),
        names.get(edge.target),
        edge.total,
        joined(edge.datasets.map((dataset) => dataset.name)),
      ]),
      notes: notesOf({ limited, truncated: offset > 0 || next_offset !== null }),
    };
  },

  incidents: (answer, given) => ({
    title: given.past ? "Past incidents" : "Open incidents",
    headings: ["ID", "Incident", "Since", "Cleared", "Evidence", "Datasets reached", "Consumers", "Owners"],
    rows: (given.past ? answer.past : answer.incidents).map(incidentRow),
    notes: notesOf(answer),
  }),

  coverage(answer) {
    const steps = answer.steps.map((step) => ({ title: step.title, tasks: new Set(step.tasks) }));
    return {
      title: "Tasks that are not fully seen",
      headings: ["Task", "Namespace", "Coverage", "Why", "What would help", "Last run"],
      rows: answer.tasks.map((task) => [
        task.name,
        task.namespace,
        task.coverage,
        task.reasons.join("; "),
        steps.flatMap((step) => (step.tasks.has(task.id) ? [step.title] : [])).join("; "),
        task.last_run_at,
      ]),
      notes: notesOf(answer),
    };
  },

  impact(answer, given) {
    const row = (kind: string, each: Answers["impact"]["datasets" | "jobs"][number]): Cell[] => [
      kind,
      each.name,
      each.namespace,
      "columns" in each ? joined(each.columns) : null,
      each.certainty,
      joined(each.owners),
      pathText(each.path),
    ];
    return {
      title: `Impact of ${[answer.root.name, given.column].filter(Boolean).join(".")}`,
      headings: ["Kind", "Name", "Namespace", "Columns", "Certainty", "Owners", "Path"],
      rows: [
        ...answer.consumers.map((each) => row("consumer", each)),
        ...answer.datasets.map((each) => row("dataset", each)),
        ...answer.jobs.filter((each) => !each.consumer).map((each) => row("job", each)),
      ],
      notes: notesOf(answer),
    };
  },

  why: (answer) => ({
    title: `Root cause of ${answer.root.name}`,
    headings: ["Rank", "Kind", "Name", "Namespace", "At", "Evidence", "Owners"],
    rows: [...answer.causes, ...answer.earlier].map((cause, position) => [
      position < answer.causes.length ? position + 1 : "earlier",
      cause.kind.replaceAll("_", " "),
      cause.name,
      cause.namespace,
      cause.at,
      cause.evidence,
      joined(cause.owners),
    ]),
    notes: notesOf(answer),
  }),

  pii: (answer) => ({
    title: "Personal data",
    headings: ["Certainty", "Name", "Namespace", "Column", "Owners", "Path"],
    rows: [
      ...[...answer.findings, ...answer.consumers].map((each) => [
        each.certainty,
        each.name,
        each.namespace,
        "column" in each ? (each.column ?? "any column") : null,
        joined(each.owners),
        pathText(each.path),
      ]),
      ...answer.suggestions.map((each) => ["not tagged", each.name, each.namespace, each.column, null, null]),
    ],
    notes: [...notesOf(answer), "Copies made by programs that send no lineage are not seen."],
  }),

  async unused(shown, given) {
    const answer = shown.truncated ? await ask("unused", { ...given, max_nodes: MOST_AT_ONCE }) : shown;
    type Item = { name: string; namespace: string; certainty: string; owners?: string[] };
    const start = (finding: string, each: Item) => [
      finding,
      each.name,
      each.namespace,
      each.certainty,
      joined(each.owners ?? []),
    ];
    return {
      title: `Unused for ${answer.days} days`,
      headings: ["Finding", "Name", "Namespace", "Certainty", "Owners", "Job", "Last read", "Run seconds"],
      rows: [
        ...answer.datasets.map((each) => [...start("written and not read", each), each.writer.name, each.last_read]),
        ...answer.jobs.map((each) => [...start("feeds nothing else", each), null, null, each.run_seconds]),
        ...answer.upstream_jobs.map((each) => [...start("feeds only those", each), null, null, each.run_seconds]),
        ...answer.untouched.map((each) => start("not touched at all", each)),
        ...answer.single_reader.map((each) => [...start("read by one DAG only", each), each.reader]),
      ],
      notes: notesOf(answer),
    };
  },
};
