// Generated from the OpenAPI document by make types. Do not edit.

export interface Api {
  questions: Questions;
  answers: Answers;
  changes: Changes;
  results: ChangeResults;
  session: Session;
}
export interface Questions {
  lineage: LineageArguments;
  impact: ImpactArguments;
  path: PathArguments;
  why: WhyArguments;
  incidents: IncidentsArguments;
  alerting: AlertingArguments;
  pii: PiiArguments;
  pii_report: PiiReportArguments;
  unused: UnusedArguments;
  tables: TablesArguments;
  readers: ReadersArguments;
  statements: StatementsArguments;
  coverage: CoverageArguments;
  overview: OverviewArguments;
  map: PipelineMapArguments;
  list_datasets: ListDatasetsArguments;
  list_jobs: ListJobsArguments;
  list_labels: ListLabelsArguments;
  search: SearchArguments;
  subject: SubjectArguments;
  airflow_job: AirflowJobArguments;
  neighbourhood: NeighbourhoodArguments;
  neighbours: ListNeighboursArguments;
  nearest_changes: NearestChangesArguments;
  dataset: DatasetArguments;
  job: JobArguments;
  aliases: ListAliasesArguments;
  hidden: ListHiddenArguments;
  event_count: CountEventsArguments;
  scans: ListScansArguments;
  identify: IdentifyArguments;
}
export interface LineageArguments {
  name: string;
  job?: boolean;
  up?: boolean;
  down?: boolean;
  depth?: number | null;
  at?: string | null;
  max_nodes?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ImpactArguments {
  name: string;
  column?: string | null;
  max_nodes?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface PathArguments {
  source: string;
  target: string;
  source_column?: string | null;
  target_column?: string | null;
  max_nodes?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface WhyArguments {
  name: string;
  at?: string | null;
  since?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface IncidentsArguments {
  past?: boolean;
  limit?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface AlertingArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface PiiArguments {
  tag?: string;
  max_nodes?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface PiiReportArguments {
  format: "csv" | "html";
  tag?: string;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface UnusedArguments {
  days?: number;
  max_nodes?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface TablesArguments {
  names: string[];
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ReadersArguments {
  name: string;
  column?: string | null;
  claims?: Claim[] | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
/**
 * What the proposed SQL of one task says of the dataset or column.
 */
export interface Claim {
  use: "never" | "passed on" | "reads" | "removed" | "stopped" | "unsure";
  dag_id?: string | null;
  task_id?: string | null;
  outputs?: string[];
}
export interface StatementsArguments {
  namespace: string;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface CoverageArguments {
  with_full?: boolean;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface OverviewArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface PipelineMapArguments {
  dag?: string | null;
  id?: string | null;
  offset?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListDatasetsArguments {
  tag?: string | null;
  owner?: string | null;
  system?: string | null;
  namespace?: string | null;
  database?: string | null;
  schema?: string | null;
  dag?: string | null;
  state?: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  coverage?: ("full" | "none" | "partial") | null;
  text?: string | null;
  count_by?: ("database" | "namespace" | "schema" | "system") | null;
  limit?: number;
  offset?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListJobsArguments {
  kind?: ("dag" | "dashboard" | "other" | "task") | null;
  tag?: string | null;
  owner?: string | null;
  namespace?: string | null;
  dag?: string | null;
  state?: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  coverage?: ("full" | "none" | "partial") | null;
  text?: string | null;
  count_by?: ("kind" | "namespace") | null;
  limit?: number;
  offset?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListLabelsArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface SearchArguments {
  text: string;
  limit?: number;
  offset?: number;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface SubjectArguments {
  id: string;
  at?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface AirflowJobArguments {
  dag: string;
  task?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface NeighbourhoodArguments {
  id: string;
  opened?: Opening[] | null;
  column?: string | null;
  column_of?: string | null;
  at?: string | null;
  all_tasks?: boolean;
  all_columns_of?: string[] | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
/**
 * The next few neighbours on one side; or only the `chosen` one; or the whole `chain` on that side.
 */
export interface Opening {
  id: string;
  side: "down" | "up";
  chosen?: string | null;
  chain?: boolean;
}
export interface ListNeighboursArguments {
  id: string;
  side: "down" | "up";
  text?: string;
  limit?: number;
  at?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface NearestChangesArguments {
  /**
   * @maxItems 2000
   */
  ids: string[];
  at?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface DatasetArguments {
  id: string;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface JobArguments {
  id: string;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListAliasesArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListHiddenArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface CountEventsArguments {
  since?: string | null;
  until?: string | null;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface ListScansArguments {
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface IdentifyArguments {
  name: string;
  job?: boolean;
  /**
   * Answer as if only these DAGs existed.
   */
  only_dags?: string[];
}
export interface Answers {
  lineage: LineageReply;
  impact: ImpactReply;
  path: PathReply;
  why: WhyReply;
  incidents: IncidentsReply;
  alerting: AlertingReply;
  pii: PiiReply;
  pii_report: PiiReportReply;
  unused: UnusedReply;
  tables: TablesReply;
  readers: ReadersReply;
  statements: StatementsReply;
  coverage: CoverageReply;
  overview: OverviewReply;
  map: MapReply;
  list_datasets: DatasetsReply;
  list_jobs: JobsReply;
  list_labels: LabelsReply;
  search: SearchReply;
  subject: DatasetSubject | JobSubject;
  airflow_job: AirflowJobReply;
  neighbourhood: NeighbourhoodReply;
  neighbours: NeighboursReply;
  nearest_changes: NearestChanges;
  dataset: DatasetReply;
  job: JobReply;
  aliases: AliasesReply;
  hidden: HiddenReply;
  event_count: EventCount;
  scans: ScansReply;
  identify: Identity;
}
export interface LineageReply {
  at: string | null;
  datasets: LineageDataset[];
  directions: ("down" | "up")[];
  edges: LineageEdge[];
  flows: Flow[];
  gaps: NamedGap[];
  jobs: LineageJob[];
  limited: boolean;
  notes: string[];
  partly_seen: string[];
  root: string;
  truncated: boolean;
}
/**
 * `depth` counts the jobs between it and the root, and is negative upstream.
 */
export interface LineageDataset {
  depth: number;
  id: string;
  last_written: string | null;
  lifecycle: string | null;
  name: string;
  namespace: string;
  uri: string;
}
export interface LineageEdge {
  evidence: "declared" | "inferred" | "observed";
  source: string;
  target: string;
}
/**
 * Which of a job's inputs feed which of its outputs.
 */
export interface Flow {
  inputs: string[];
  job: string;
  outputs: string[];
}
/**
 * A gap that could change the answer. One without a `task` stands for all in DAGs that the reader may not see.
 */
export interface NamedGap {
  job: Named | null;
  kind: ("connection" | "elsewhere" | "fault" | "library" | "limit" | "program" | "statement") | null;
  reason: string;
  subject: string | null;
  systems: string[];
  task: string | null;
}
export interface Named {
  id: string;
  name: string;
  namespace: string;
}
export interface LineageJob {
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  depth: number;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
export interface ImpactReply {
  columns: ReachedColumn[];
  consumers: ReachedConsumer[];
  datasets: ReachedDataset[];
  gaps: NamedGap[];
  jobs: ReachedJob[];
  limited: boolean;
  owners: string[];
  partly_seen: string[];
  root: ChangedDataset;
  truncated: boolean;
}
export interface ReachedColumn {
  certainty: "certain" | "possible";
  column: string;
  depth: number;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  path: Step[];
  uri: string;
}
/**
 * A dataset on a path, and the job that wrote it. The last has no dataset where its job writes nothing.
 *
 * `skipped` counts the steps before it that a long path leaves out.
 */
export interface Step {
  column: string | null;
  how: string;
  id: string | null;
  inferred: boolean;
  job: Named | null;
  name: string | null;
  namespace: string | null;
  skipped?: number;
}
export interface ReachedConsumer {
  certainty: "certain" | "possible";
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  depth: number;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
  url: string | null;
}
/**
 * `whole` says how surely the change reaches more of it than these columns.
 */
export interface ReachedDataset {
  certainty: "certain" | "possible";
  columns: string[];
  depth: number;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  uri: string;
  whole: ("certain" | "possible") | null;
}
export interface ReachedJob {
  certainty: "certain" | "possible";
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  depth: number;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
export interface ChangedDataset {
  column: string | null;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  uri: string;
}
/**
 * `verdict` is `unknown` where no path was seen and one may be hidden, and `none` where none can be.
 *
 * `flows_back` says that a path leads the other way.
 */
export interface PathReply {
  flows_back: boolean;
  gaps: NamedGap[];
  limited: boolean;
  partly_seen: string[];
  source: PathEnd;
  steps: KnownStep[];
  target: PathEnd;
  truncated: boolean;
  verdict: "certain" | "none" | "possible" | "unknown";
}
export interface PathEnd {
  column: string | null;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  uri: string;
}
/**
 * `evidence` is the weaker of how the job's read and its write are known. A step across a gap has none.
 */
export interface KnownStep {
  column: string | null;
  evidence: ("declared" | "inferred" | "observed") | null;
  how: string;
  id: string | null;
  inferred: boolean;
  job: Named | null;
  name: string | null;
  namespace: string | null;
  skipped?: number;
}
/**
 * Where the last version has no causes, `earlier` has those of the few versions before it.
 *
 * `first_written` is the time of the first version that the store knows. Nothing can be said of an earlier time.
 */
export interface WhyReply {
  at: string;
  causes: RankedCause[];
  earlier: RankedCause[];
  examined: Examined;
  first_written: string | null;
  gaps: NamedGap[];
  limited: boolean;
  notes: string[];
  partly_seen: string[];
  root: Dataset;
  truncated: boolean;
  version: ExplainedVersion | null;
}
/**
 * `path` leads from where it happened down to the dataset that was asked about.
 */
export interface RankedCause {
  at: string;
  details: CauseDetails;
  evidence: string;
  id: string;
  kind:
    | "code_change"
    | "failed_assertion"
    | "failed_run"
    | "late_run"
    | "missing_run"
    | "row_count_change"
    | "schema_change";
  log_url: string | null;
  name: string;
  namespace: string;
  owners: string[];
  path: CauseStep[];
  run_id: string | null;
  subject: "dataset" | "job";
}
/**
 * Which of these there are depends on the kind of cause.
 */
export interface CauseDetails {
  aborted?: boolean;
  added?: string[];
  assertions?: string[];
  diff?: string | null;
  earlier?: number[];
  error?: string;
  failures?: number;
  mended?: boolean;
  removed?: string[];
  retyped?: Retyped[];
  rows?: number;
  usual?: number;
}
export interface Retyped {
  column: string;
  from: string;
  to: string;
}
export interface CauseStep {
  id: string;
  name: string;
  namespace: string;
  subject: "dataset" | "job";
}
export interface Examined {
  datasets: number;
  jobs: number;
}
export interface Dataset {
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  uri: string;
}
export interface ExplainedVersion {
  at: string;
  job: Job;
  run_id: string;
}
export interface Job {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
/**
 * `open` counts the open incidents, also those past the limit.
 */
export interface IncidentsReply {
  at: string;
  incidents: Incident[];
  last_heard: string | null;
  limited: boolean;
  open: number;
  past: Incident[];
  truncated: boolean;
}
/**
 * A cause, the `symptoms` that follow from it, and what it reaches. `owners` are those of all of these.
 *
 * `reached` counts the datasets, of which the nearest are listed. With `has_gaps`, it may reach more than is known.
 */
export interface Incident {
  cleared_at: string | null;
  consumers: ConsumerInIncident[];
  datasets: ReachedByIncident[];
  evidence: string;
  has_gaps: boolean;
  id: string;
  kind:
    | "dropped_column"
    | "failed_check"
    | "failed_run"
    | "late_run"
    | "missing_run"
    | "personal_data"
    | "row_collapse"
    | "silence"
    | "stale";
  log_url: string | null;
  muted: boolean;
  muted_until: string | null;
  name: string;
  owners: string[];
  reached: number;
  since: string;
  subject: IncidentSubject | null;
  symptoms: IncidentSymptom[];
  title: string;
  truncated: boolean;
}
export interface ConsumerInIncident {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
  url: string | null;
}
export interface ReachedByIncident {
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  uri: string;
}
export interface IncidentSubject {
  id: string;
  kind: "dataset" | "job";
  name: string;
  namespace: string;
}
/**
 * Silence has no subject.
 */
export interface IncidentSymptom {
  evidence: string;
  kind:
    | "dropped_column"
    | "failed_check"
    | "failed_run"
    | "late_run"
    | "missing_run"
    | "personal_data"
    | "row_collapse"
    | "silence"
    | "stale";
  log_url: string | null;
  name: string;
  since: string;
  subject: IncidentSubject | null;
}
export interface AlertingReply {
  last_round: string | null;
  receivers: ReceiverState[];
}
/**
 * `to` has only the URL's scheme and host. `error` tells why it takes no messages. Some may be `waiting`.
 */
export interface ReceiverState {
  error: string | null;
  to: string;
  waiting: number;
}
export interface PiiReply {
  consumers: PiiConsumer[];
  findings: Finding[];
  gaps: NamedGap[];
  limited: boolean;
  partly_seen: string[];
  suggestions: Suggestion[];
  tag: string;
  truncated: boolean;
}
export interface PiiConsumer {
  certainty: "certain" | "masked" | "possible";
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  id: string;
  last_run: string | null;
  masked: boolean;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
/**
 * A place that holds the tagged data. Without a column, any of the dataset's may.
 */
export interface Finding {
  certainty: "certain" | "masked" | "possible";
  column: string | null;
  id: string;
  lifecycle: string | null;
  masked: boolean;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  uri: string;
}
export interface Suggestion {
  column: string;
  id: string;
  lifecycle: string | null;
  looks_like: string;
  name: string;
  namespace: string;
  uri: string;
}
export interface PiiReportReply {
  filename: string;
  media_type: string;
  text: string;
}
/**
 * `run_seconds` is the time of `jobs`. With `upstream_run_seconds`, it is all the time that could be saved.
 */
export interface UnusedReply {
  datasets: UnreadDataset[];
  days: number;
  gaps: NamedGap[];
  history_days: number;
  jobs: IdleJob[];
  looked_for: SearchedReaders[];
  notes: string[];
  partly_seen: string[];
  run_seconds: number;
  since: string;
  single_reader: SingleReaderDataset[];
  total_untouched: number;
  totals: UnusedTotals;
  truncated: boolean;
  until: string;
  untouched: UntouchedDataset[];
  upstream_jobs: IdleJob[];
  upstream_run_seconds: number;
}
export interface UnreadDataset {
  certainty: "certain" | "possible";
  gap_tasks: string[];
  id: string;
  last_read: string | null;
  last_written: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  rows: number | null;
  size: number | null;
  still_written: boolean;
  uri: string;
  writer: Job;
}
/**
 * A job whose outputs nobody reads; or, if `indirect`, only other such jobs.
 */
export interface IdleJob {
  certainty: "certain" | "possible";
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  gap_tasks: string[];
  id: string;
  indirect: boolean;
  last_run: string | null;
  name: string;
  namespace: string;
  outputs: Dataset[];
  owners: string[];
  reasons: unknown[];
  run_seconds: number;
  runs: number;
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
/**
 * `at` is the time of the scan that looked for them, and `since` the beginning of a query history.
 */
export interface SearchedReaders {
  at: string | null;
  readers: string;
  since: string | null;
}
export interface SingleReaderDataset {
  certainty: "certain" | "possible";
  gap_tasks: string[];
  id: string;
  job: Job;
  lifecycle: string | null;
  name: string;
  namespace: string;
  reader: string;
  same_dag: boolean;
  uri: string;
}
export interface UnusedTotals {
  datasets: number;
  jobs: number;
  single_reader: number;
  upstream_jobs: number;
}
/**
 * It is `certain` only if a whole query history covers the period. `views` are up to ten that are made of it.
 */
export interface UntouchedDataset {
  certainty: "certain" | "possible";
  gap_tasks: string[];
  has_history: boolean;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  type: string | null;
  uri: string;
  views: string[];
}
export interface TablesReply {
  is_empty: boolean;
  tables: {
    [k: string]: Table[];
  };
}
export interface Table {
  columns: string[];
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  pii: PersonalColumn[];
  uri: string;
  writers: string[];
}
export interface PersonalColumn {
  certainty: "certain" | "masked" | "possible";
  column: string | null;
}
export interface ReadersReply {
  gaps: NamedGap[];
  limited: boolean;
  partly_seen: string[];
  reached: Reached[];
  readers: Reader[];
  recognised: number[];
  truncated: boolean;
}
/**
 * A dataset or column further downstream.
 */
export interface Reached {
  certainty: "certain" | "possible";
  column: string | null;
  name: string;
}
/**
 * With `by_name`, it is possible and not certain only because columns on its path were matched by name.
 */
export interface Reader {
  by_name: boolean;
  certainty: "certain" | "possible";
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  path: Step[];
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
export interface StatementsReply {
  jobs: TablesOfJob[];
  scripts: KnownScript[];
}
export interface TablesOfJob {
  reads: string[];
  writes: string[];
}
export interface KnownScript {
  has_run: boolean;
  sql: string;
}
/**
 * The step that helps the most tasks comes first. `limited` says that the reader sees only some DAGs.
 */
export interface CoverageReply {
  limited: boolean;
  steps: CoverageStep[];
  tasks: TaskCoverage[];
  totals: CoverageTotals;
}
/**
 * `tasks` has the ids of those that it helps. For `only_gap_of` of them, nothing else is unseen.
 *
 * Without `closes_gap` it adds the edges that are missing, and the tasks still count as not fully seen.
 */
export interface CoverageStep {
  advice: string;
  closes_gap: boolean;
  only_gap_of: number;
  tasks: string[];
  title: string;
}
export interface TaskCoverage {
  coverage: "full" | "none" | "partial";
  id: string;
  last_run_at: string | null;
  name: string;
  namespace: string;
  reasons: unknown[];
}
export interface CoverageTotals {
  full: number;
  none: number;
  partial: number;
}
export interface OverviewReply {
  consumers: Job[];
  dags: Job[];
  datasets: WrittenDataset[];
  is_empty: boolean;
  last_heard: string | null;
  more_troubles: boolean;
  troubles: Trouble[];
}
export interface WrittenDataset {
  id: string;
  last_written: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  uri: string;
}
/**
 * A job that failed or is late, with the first of the datasets that this reaches, and their number.
 */
export interface Trouble {
  consumer: boolean;
  consumers: Job[];
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  datasets: Dataset[];
  evidence: string | null;
  id: string;
  last_run: string | null;
  log_url: string | null;
  name: string;
  namespace: string;
  owners: string[];
  reached: number;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  trouble: "failed" | "late";
  truncated: boolean;
  type: string | null;
}
/**
 * The last page has no `next_offset`. `limited` says that the reader sees only some DAGs.
 */
export interface MapReply {
  edges: MapEdge[];
  limited: boolean;
  next_offset: number | null;
  nodes: MapNode[];
  offset: number;
}
/**
 * `datasets` has the first by name of the `total` that go this way.
 */
export interface MapEdge {
  datasets: Dataset[];
  source: string;
  target: string;
  total: number;
}
/**
 * A `source` is a system with data that no known job writes, and a `destination` one with data that none reads.
 *
 * `job` is the id of its job, if it has one. `size` counts a DAG's tasks, a system's datasets on the map, or
 * dashboards. `unseen` counts its jobs that were not fully seen. `more_up` and `more_down` count the pipelines
 * beside it that are not on this page.
 */
export interface MapNode {
  failed: number;
  id: string;
  is_centre: boolean;
  job: string | null;
  kind: "dag" | "dashboard" | "dashboards" | "destination" | "job" | "source";
  more_down: number;
  more_up: number;
  name: string;
  namespace: string;
  size: number;
  unseen: number;
}
export interface DatasetsReply {
  counts: Count[];
  datasets: ListedDataset[];
  limited: boolean;
  next_offset: number | null;
  offset: number;
  total: number;
}
export interface Count {
  total: number;
  value: string;
}
/**
 * `state` and `coverage` are the worst among the jobs that write it. `database` and `schema` may be empty.
 */
export interface ListedDataset {
  column_tags: string[];
  coverage: ("full" | "none" | "partial") | null;
  database: string;
  description: string | null;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  schema: string;
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  system: string;
  tags: Tag[];
  type: string | null;
  uri: string;
}
export interface Tag {
  name: string;
  origin: string;
  value: string | null;
}
export interface JobsReply {
  counts: Count[];
  jobs: ListedJob[];
  limited: boolean;
  next_offset: number | null;
  offset: number;
  total: number;
}
/**
 * A DAG's `coverage` is the worst among its tasks. `removed` says that a task has left its DAG.
 */
export interface ListedJob {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  description: string | null;
  id: string;
  kind: "dag" | "dashboard" | "other" | "task";
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  reasons: unknown[];
  removed: boolean;
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  tags: Tag[];
  task: string | null;
  type: string | null;
}
export interface LabelsReply {
  owners: string[];
  tags: string[];
}
/**
 * `totals` counts all that was found. With `truncated`, there may be more than that.
 */
export interface SearchReply {
  columns: FoundColumn[];
  datasets: FoundDataset[];
  jobs: FoundJob[];
  totals: SearchTotals;
  truncated: boolean;
}
export interface FoundColumn {
  column: string;
  id: string;
  lifecycle: string | null;
  matched: "description" | "exact" | "name" | "owner" | "tag";
  matched_text: string;
  name: string;
  namespace: string;
  uri: string;
}
export interface FoundDataset {
  id: string;
  lifecycle: string | null;
  matched: "description" | "exact" | "name" | "owner" | "tag";
  matched_text: string;
  name: string;
  namespace: string;
  uri: string;
}
export interface FoundJob {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  id: string;
  last_run: string | null;
  matched: "description" | "exact" | "name" | "owner" | "tag";
  matched_text: string;
  name: string;
  namespace: string;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
export interface SearchTotals {
  columns: number;
  datasets: number;
  jobs: number;
}
export interface DatasetSubject {
  description: string | null;
  id: string;
  kind: "dataset";
  lifecycle: string | null;
  name: string;
  namespace: string;
  owners: string[];
  tags: Tag[];
  uri: string;
}
export interface JobSubject {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  description: string | null;
  id: string;
  kind: "job";
  last_run: string | null;
  name: string;
  namespace: string;
  owners: string[];
  parent: ParentJob | null;
  reasons: unknown[];
  removed: boolean;
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  tags: Tag[];
  task: string | null;
  type: string | null;
  url: string | null;
}
export interface ParentJob {
  id: string;
  name: string;
}
export interface AirflowJobReply {
  id: string;
}
/**
 * `span` is the first and the last time at which the graph can be asked for.
 *
 * `hidden_tasks` counts the root's own tasks that are not shown.
 */
export interface NeighbourhoodReply {
  datasets: GraphDataset[];
  edges: GraphEdge[];
  hidden_tasks: number;
  jobs: GraphJob[];
  root: string;
  span: [string, string] | null;
  truncated: boolean;
}
export interface GraphDataset {
  column_count: number;
  columns: GraphColumn[];
  hidden: Hidden;
  id: string;
  lifecycle: string | null;
  lit: boolean;
  more: ("down" | "up")[];
  name: string;
  namespace: string;
  possible: boolean;
  uri: string;
}
export interface GraphColumn {
  lit: boolean;
  name: string;
  personal: boolean;
  possible: boolean;
  type: string | null;
}
/**
 * How many neighbours on each side are not shown. None stands for many.
 */
export interface Hidden {
  down: number | null;
  up: number | null;
}
export interface GraphEdge {
  evidence: "declared" | "inferred" | "observed";
  lit: boolean;
  possible: boolean;
  source: string;
  target: string;
}
export interface GraphJob {
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  hidden: Hidden;
  id: string;
  last_run: string | null;
  lit: boolean;
  more: ("down" | "up")[];
  name: string;
  namespace: string;
  possible: boolean;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
/**
 * `total` counts all on that side, and `matching` those that have the words. One of the two lists is empty.
 */
export interface NeighboursReply {
  datasets: LinkedDataset[];
  jobs: LinkedJob[];
  matching: number;
  total: number;
}
export interface LinkedDataset {
  at: string;
  evidence: "declared" | "inferred" | "observed";
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  uri: string;
}
export interface LinkedJob {
  at: string;
  consumer: boolean;
  coverage: ("full" | "none" | "partial") | null;
  dag: string | null;
  evidence: "declared" | "inferred" | "observed";
  id: string;
  last_run: string | null;
  name: string;
  namespace: string;
  reasons: unknown[];
  state: ("ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING") | null;
  task: string | null;
  type: string | null;
}
/**
 * `before` and `after` are None at either end of the history.
 */
export interface NearestChanges {
  after: string | null;
  before: string | null;
}
/**
 * `more_schemas` and `more_names` say that there are older schemas, and further names, than those listed.
 */
export interface DatasetReply {
  columns: Column[];
  consumers: LinkedJobs;
  more_names: boolean;
  more_schemas: boolean;
  other_names: string[];
  partitions: Partition[];
  producers: LinkedJobs;
  schemas: SchemaVersion[];
  versions: DatasetVersion[];
}
export interface Column {
  description: string | null;
  name: string;
  tags: Tag[];
  type: string | null;
}
export interface LinkedJobs {
  items: LinkedJob[];
  more: boolean;
  minItems?: 0;
}
export interface Partition {
  at: string;
  name: string;
}
export interface SchemaVersion {
  change: SchemaChange | null;
  columns: number;
  from: string;
}
export interface SchemaChange {
  added: string[];
  removed: string[];
  retyped: Retyped[];
}
export interface DatasetVersion {
  at: string;
  rows: number | null;
  size: number | null;
}
/**
 * `sql` is the last that was sent, and `sql_run` the id of the one among `runs` that sent it, if any did.
 */
export interface JobReply {
  code: Code;
  inputs: LinkedDatasets;
  outputs: LinkedDatasets;
  runs: Run[];
  sql: string | null;
  sql_run: string | null;
  tasks: Job[];
  total_runs: number;
  uses: UsedColumns[];
}
export interface Code {
  file: string | null;
  language: string | null;
  line: number | null;
  text: string | null;
  url: string | null;
}
export interface LinkedDatasets {
  items: LinkedDataset[];
  more: boolean;
  minItems?: 0;
}
export interface Run {
  at: string;
  error: string | null;
  id: string;
  log_url: string | null;
  map_index: number | null;
  seconds: number | null;
  state: "ABORTED" | "COMPLETED" | "FAILED" | "NEW" | "RUNNING";
  try_number: number | null;
}
/**
 * The columns of one dataset that a consumer was declared to use.
 */
export interface UsedColumns {
  columns: string[];
  id: string;
}
export interface AliasesReply {
  aliases: StatedAlias[];
  split: string[];
}
export interface StatedAlias {
  alias: string;
  dataset: string;
  origin: string;
}
export interface HiddenReply {
  hidden: Identity[];
}
export interface Identity {
  kind: "dataset" | "job";
  name: string;
  namespace: string;
  uri: string;
}
export interface EventCount {
  events: number;
}
export interface ScansReply {
  scans: ListedScan[];
}
export interface ListedScan {
  at: string;
  looked_for: string[];
  origin: string;
  problems: string[];
}
export interface Changes {
  tag: AddTagArguments;
  untag: RemoveTagArguments;
  apply: ApplyArguments;
  add_scanned: AddScannedArguments;
  end_scan: EndScanArguments;
  forget_scan: ForgetScanArguments;
  alias: AddAliasArguments;
  unalias: RemoveAliasArguments;
  split: SplitArguments;
  hide: HideArguments;
  unhide: UnhideArguments;
  mute: MuteArguments;
  unmute: UnmuteArguments;
  purge: PurgeArguments;
  rebuild: RebuildGraphArguments;
}
export interface AddTagArguments {
  name: string;
  tag: string;
  column?: string | null;
}
export interface RemoveTagArguments {
  name: string;
  tag: string;
  column?: string | null;
}
export interface ApplyArguments {
  text: string;
  source?: string;
  dry_run?: boolean;
}
export interface AddScannedArguments {
  origin: string;
  events: {}[];
  dry_run?: boolean;
}
export interface EndScanArguments {
  origin: string;
  found: string[];
  looked_for: LookedFor[];
  problems: string[];
  dry_run?: boolean;
}
/**
 * A kind of reader that a scan would have found.
 */
export interface LookedFor {
  readers: string;
  namespace?: string | null;
  since?: string | null;
  is_whole?: boolean;
  maybe_used?: string[];
}
export interface ForgetScanArguments {
  origin: string;
}
export interface AddAliasArguments {
  alias: string;
  dataset: string;
}
export interface RemoveAliasArguments {
  name: string;
}
export interface SplitArguments {
  name: string;
}
export interface HideArguments {
  name: string;
  job?: boolean;
}
export interface UnhideArguments {
  name: string;
  job?: boolean;
}
export interface MuteArguments {
  name: string;
  duration?: string | null;
  job?: boolean;
}
export interface UnmuteArguments {
  name: string;
  job?: boolean;
}
export interface PurgeArguments {
  name: string;
  job?: boolean;
}
export interface RebuildGraphArguments {}
export interface ChangeResults {
  tag: TagReply;
  untag: TagReply;
  apply: ApplyReply;
  add_scanned: AddScannedReply;
  end_scan: WithdrawnReply;
  forget_scan: WithdrawnReply;
  alias: Alias;
  unalias: ChangedName;
  split: ChangedName;
  hide: Identity;
  unhide: Identity;
  mute: MuteReply;
  unmute: MuteReply;
  purge: PurgeReply;
  rebuild: EventCount;
}
export interface TagReply {
  column: string | null;
  id: string;
  lifecycle: string | null;
  name: string;
  namespace: string;
  tag: string;
  uri: string;
}
/**
 * How many of each the file states, and the consumers that it no longer does.
 */
export interface ApplyReply {
  aliases: number;
  applied: boolean;
  consumers: number;
  datasets: number;
  jobs: number;
  receivers: number;
  tags: number;
  warnings: string[];
  withdrawn: string[];
}
/**
 * The `ids` of the batch's subjects, for `end_scan`, and how many of them were new or had changed.
 */
export interface AddScannedReply {
  changed: number;
  ids: string[];
  new: number;
}
export interface WithdrawnReply {
  withdrawn: string[];
}
export interface Alias {
  alias: string;
  dataset: string;
}
export interface ChangedName {
  name: string;
}
/**
 * `name` is that of the job or dataset that is the cause.
 */
export interface MuteReply {
  muted: boolean;
  name: string;
  until: string | null;
}
export interface PurgeReply {
  events: number;
  kind: "dataset" | "job";
  name: string;
  namespace: string;
  uri: string;
}
export interface Session {
  every_dag: boolean;
  may_change: boolean;
  may_log_out: boolean;
  name: string | null;
}
