/** The replies of the server's questions. */

export type Certainty = "certain" | "possible" | "masked";
export type Evidence = "observed" | "declared" | "inferred";
export type RunState = "NEW" | "RUNNING" | "COMPLETED" | "ABORTED" | "FAILED";
export type Side = "up" | "down";

export type Named = { id: string; namespace: string; name: string };
export type Dataset = Named & { uri: string; lifecycle: string | null };
export type Job = Named & {
  dag: string | null;
  task: string | null;
  type: string | null;
  state: RunState | null;
  last_run: string | null;
  coverage: "full" | "partial" | "none" | null;
  reasons: unknown[];
  consumer: boolean;
};
export type Tag = { name: string; value: string | null; origin: "user" | "catalog" | "facet" };
export type Step = Partial<Named> & {
  column: string | null;
  job: Named | null;
  how: string;
  inferred: boolean;
  skipped?: number;
};

type Owned = { owners: string[] };
type Labelled = { description: string | null; tags: Tag[] };
export type Limits = { partly_seen?: string[]; limited?: boolean; truncated: boolean };
export type Traced = Owned & { certainty: Certainty; path: Step[] };

export type DatasetSubject = Dataset & Owned & Labelled & { kind: "dataset" };
export type JobSubject = Job &
  Owned &
  Labelled & { kind: "job"; url: string | null; parent: { id: string; name: string } | null; removed: boolean };

export type Trouble = Job &
  Owned & {
    trouble: "failed" | "late";
    evidence: string | null;
    log_url: string | null;
    datasets: Dataset[];
    reached: number;
    truncated: boolean;
    consumers: Job[];
  };

export type SchemaChange = {
  added: string[];
  removed: string[];
  retyped: { column: string; from: string; to: string }[];
};
export type Cause = Named &
  Owned & {
    kind: string;
    subject: "job" | "dataset";
    evidence: string;
    at: string;
    log_url: string | null;
    details: Partial<SchemaChange> & { diff?: string | null; error?: string; rows?: number; earlier?: number[] };
    path: (Named & { subject: "job" | "dataset" })[];
  };

export type Finding = Dataset & Traced & { column: string | null };
export type IdleJob = Job & Owned & { runs: number; run_seconds: number; certainty: Certainty; outputs: Dataset[] };
export type Linked<Item> = { items: (Item & { evidence: Evidence; at: string })[]; more: boolean };
export type Run = {
  id: string;
  state: RunState;
  at: string;
  seconds: number | null;
  map_index: number | null;
  try_number: number | null;
  error: string | null;
  log_url: string | null;
};

type Shown = { more: Side[]; lit: boolean };
export type GraphColumn = { name: string; type: string | null; lit: boolean; personal: boolean };
export type GraphDataset = Dataset & Shown & { columns: GraphColumn[]; column_count: number };
export type GraphJob = Job & Shown;
export type GraphEdge = { source: string; target: string; evidence: Evidence; lit: boolean };

export type Answers = {
  subject: DatasetSubject | JobSubject;
  airflow_job: { id: string };
  search: { datasets: Dataset[]; columns: (Dataset & { column: string })[]; jobs: Job[] };
  overview: {
    is_empty: boolean;
    last_heard: string | null;
    troubles: Trouble[];
    more_troubles: boolean;
    consumers: Job[];
    dags: Job[];
    datasets: (Dataset & { last_written: string })[];
  };
  neighbourhood: {
    root: string;
    datasets: GraphDataset[];
    jobs: GraphJob[];
    edges: GraphEdge[];
    span: [string, string] | null;
    truncated: boolean;
  };
  dataset: {
    columns: (Labelled & { name: string; type: string | null })[];
    schemas: { from: string; columns: number; change: SchemaChange | null }[];
    producers: Linked<Job>;
    consumers: Linked<Job>;
    versions: { at: string; rows: number | null; size: number | null }[];
    partitions: { name: string; at: string }[];
    other_names: string[];
  };
  job: {
    sql: string | null;
    code: {
      text: string | null;
      language: string | null;
      file: string | null;
      line: number | null;
      url: string | null;
    };
    inputs: Linked<Dataset>;
    outputs: Linked<Dataset>;
    uses: { id: string; columns: string[] }[];
    tasks: Job[];
    runs: Run[];
    total_runs: number;
  };
  impact: Limits &
    Owned & {
      columns: (Dataset & { column: string })[];
      datasets: (Dataset & Traced & { columns: string[]; whole: Certainty | null })[];
      jobs: (Job & Traced)[];
      consumers: (Job & Traced)[];
    };
  why: Limits & {
    version: { job: Job; at: string } | null;
    causes: Cause[];
    earlier: Cause[];
    examined: { jobs: number; datasets: number };
  };
  pii: Limits & {
    findings: Finding[];
    consumers: (Job & Traced)[];
    suggestions: (Dataset & { column: string; looks_like: string })[];
  };
  pii_report: { filename: string; media_type: string; text: string };
  unused: Limits & {
    history_days: number;
    datasets: (Dataset &
      Owned & {
        last_written: string;
        last_read: string | null;
        writer: Job;
        rows: number | null;
        size: number | null;
      })[];
    single_reader: (Dataset & { reader: string; job: Job; same_dag: boolean })[];
    jobs: IdleJob[];
    upstream_jobs: IdleJob[];
    totals: { datasets: number; single_reader: number; jobs: number };
    run_seconds: number;
    notes: string[];
  };
};

export type Session = { name: string | null; may_change: boolean; may_log_out: boolean; every_dag: boolean };
