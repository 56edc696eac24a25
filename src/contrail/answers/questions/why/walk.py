"""Walk up from a version of a dataset, through the runs that made it and the versions that they read."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from contrail.answers.executions import Execution, executions_of
from contrail.answers.nodes import Nodes
from contrail.answers.questions.why import changes, definitions, row_counts, timing
from contrail.answers.questions.why.causes import Cause, Reading, is_new
from contrail.answers.questions.why.checks import Checks
from contrail.answers.questions.why.dependencies import Dependencies
from contrail.answers.questions.why.producers import Producer, Producers, schemas_as_read
from contrail.store.database.db import Db
from contrail.store.read.definitions import as_fresh_as
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import DatasetRow, JobRow

MOST_VISITS = 3000
_MOST_VISITS_OF_ONE = 3

VisitKind = Literal["dataset", "job", "job of another DAG"]


class Visit(NamedTuple):
    node_id: int
    kind: VisitKind
    """A job is visited by itself where it holds up another without handing it a dataset."""
    reading: Reading
    below: "Visit | None"


class Walk:
    def __init__(self, db: Db, at: int, graph: Graph) -> None:
        self.db = db
        self.at = at
        self.graph = graph
        self.nodes = Nodes(db)
        self.causes: dict[tuple[str, int], Cause] = {}
        self.upstream: dict[int, dict[int, None]] = defaultdict(dict)
        """For each job and dataset, those that it was found to depend on, in the order of finding."""
        self.makers: dict[int, Producer] = {}
        """For each dataset, the producer of the version that was looked at, or else its first."""
        self.truncated = False
        self._queue: deque[Visit] = deque()
        self._seen: set[tuple[int, int | None, int]] = set()
        self._visits: Counter[int] = Counter()
        self._producers = Producers(self.nodes, graph, at)
        self._counts = row_counts.RowCounts(self.nodes)
        self._checks = Checks(self.nodes, self._counts)
        self._dependencies = Dependencies(self.nodes)

    def run(self, dataset_id: int, since: int | None) -> "Walk":
        self._queue.append(Visit(dataset_id, "dataset", Reading(since, self.at, self.at), None))
        self._visits[dataset_id] = _MOST_VISITS_OF_ONE
        while self._queue:
            visit = self._queue.popleft()
            causes = self._dataset(visit) if visit.kind == "dataset" else self._job_alone(visit)
            for cause in causes:
                self.causes.setdefault((cause.kind, cause.subject_id), cause)
        self.truncated |= self._producers.truncated
        self._take_version_from_tables(dataset_id)
        return self

    def _take_version_from_tables(self, dataset_id: int) -> None:
        """A view is as fresh as its tables, and a table as its partitions."""
        behind = as_fresh_as(self.db, [dataset_id]).get(dataset_id, ())
        makers = [self.makers[key] for key in (*behind, dataset_id) if key in self.makers and self.makers[key].versions]
        if makers:
            self.makers[dataset_id] = max(makers, key=lambda maker: maker.versions[-1].ended)

    def _dataset(self, visit: Visit) -> Iterator[Cause]:
        dataset = self.nodes.load([visit.node_id]).datasets[visit.node_id]
        reading = visit.reading
        producers = self._producers.of(dataset, reading)
        defined_from = definitions.sources(self.nodes, self.graph, dataset.id, has_producers=bool(producers))
        for key, definition in sorted(defined_from.items()):
            self.upstream[dataset.id][definition.id] = None
            self._enqueue(Visit(key, "dataset", reading, visit), definition)
        is_view = any(definition.type == "VIEW" for definition in defined_from.values())

        has_rows = False
        for producer in producers:
            self.makers.setdefault(dataset.id, producer)
            self.upstream[dataset.id][producer.job.id] = None
            if is_view:
                yield from _failure_to_make_view(producer, reading)
            else:
                yield from self._runs(visit, producer)
            yield from changes.of_producer(self._producers, dataset, producer, reading)
            counts = self._counts.of(dataset, producer.history, WRITE, producer.since)
            yield from row_counts.sudden_change(dataset, counts, producer.since)
            has_rows |= bool(counts)
        if reading.reader:
            has_schema = any(key for each in producers for key in each.schema_ids.values())
            yield from self._as_read(dataset, reading, has_schema, has_rows)
        yield from self._checked(dataset, producers, reading)

    def _checked(self, dataset: DatasetRow, producers: list[Producer], reading: Reading) -> Iterator[Cause]:
        """A check on an earlier or a later version says nothing about this one."""
        written = [(each, each.versions[-1]) for each in producers if each.versions]
        written_at = max((version.ended for _, version in written), default=(reading.since or 0) + 1)
        ends = (version.ended for each in producers for version in each.writing(each.recent))
        rewritten_at = min((end for end in ends if end > reading.ended), default=self.at)
        writers = [each.writers(version) for each, version in written]
        yield from self._checks.findings(dataset, writers, written_at, rewritten_at)

    def _runs(self, visit: Visit, producer: Producer) -> Iterator[Cause]:
        """What went wrong with one producer. Its own inputs are queued."""
        job = producer.job
        known = producer.known
        recent = producer.recent
        versions = producer.versions
        since = producer.since
        version = versions[-1] if versions else None
        reading = visit.reading._replace(since=since)
        failure = timing.failure(job, version, known, recent, reading)
        delays: list[Cause] = []
        if not failure:
            delays += timing.delays(job, known, recent, reading, self.at)
            if producer.is_maker:
                delays += timing.empty_runs(producer, self.nodes.datasets[visit.node_id])
        yield from delays
        if version:
            # The inputs are compared with those of the version that the reader had before.
            before = None
            if since is not None:
                before = max((each.ended for each in versions if each.ended <= since), default=since)
            self._go_up(visit, job, Reading(before, version.started, version.ended, job, tuple(versions)))
        before = version.ended if version else since
        if failure:
            yield failure.cause
            # What changed upstream since the last success may be what the run failed on.
            failed = failure.execution
            self._go_up(visit, job, Reading(before, failed.started, failed.ended, job, (*versions, failed)))
            return
        if not version or any(cause.kind == "missing_run" for cause in delays):
            self._go_up(visit, job, Reading(before, self.at, self.at, job))
        self._queue_holding_up(visit, job, recent, before)

    def _job_alone(self, visit: Visit) -> Iterator[Cause]:
        job = self.nodes.load(jobs=[visit.node_id]).jobs[visit.node_id]
        reading = visit.reading
        recent = executions_of(self.db, job.id, self.at)
        if not recent:
            return
        done = [each for each in recent if not each.is_running and each.ended <= reading.ended]
        version = next((each for each in reversed(recent) if each.succeeded), None)
        failure = timing.failure(job, version, recent, recent, reading)
        cause = failure.cause if failure else None
        # Within one DAG, the tasks before a missing one are missing too, which says nothing new.
        if cause is None and (recent[-1].is_running or visit.kind == "job of another DAG"):
            cause = timing.overdue(job, recent, self.at)
        if cause is None and done and is_new(done[-1], reading.since):
            cause = timing.slow(job, done)
        if cause:
            yield cause

        if cause or recent[-1].is_running:
            self._queue_jobs(self._dependencies.sensed_by(job), "job of another DAG", reading, visit, job)
        if cause and cause.run:
            self._queue_jobs(self._dependencies.started_by(job, cause.run.first_at), "job", reading, visit, job)
        if visit.kind == "job of another DAG":
            self._queue_holding_up(visit, job, recent, reading.since)
            self._queue_awaited(visit, job, (done or recent)[-1], reading)

    def _queue_holding_up(self, visit: Visit, job: JobRow, recent: Sequence[Execution], since: int | None) -> None:
        """What may keep the job's next run from starting."""
        last_ended = recent[-1].ended if recent else 0
        reading = Reading(since, self.at, self.at, job)
        self._queue_jobs(self._dependencies.holding_up(job, last_ended), "job", reading, visit, job)

    def _queue_awaited(self, visit: Visit, job: JobRow, execution: Execution, reading: Reading) -> None:
        """What this execution had to wait for."""
        run = execution.runs[0]
        self._queue_jobs(self._dependencies.long_before(job, run), "job", reading, visit, job)
        self._queue_jobs(self._dependencies.starters(job, run), "job of another DAG", reading, visit, job)

    def _queue_jobs(self, job_ids: list[int], kind: VisitKind, reading: Reading, below: Visit, job: JobRow) -> None:
        for key in job_ids:
            self._enqueue(Visit(key, kind, reading, below), job)

    def _go_up(self, visit: Visit, job: JobRow, reading: Reading) -> None:
        """Queue what the job read, and what triggered it."""
        # A run that failed may not have named its inputs, so the one before it counts too.
        has_failed = reading.executions and reading.executions[-1].failed
        executions = reading.executions[-2:] if has_failed else reading.executions[-1:]
        sources = self._producers.sources(executions, visit.node_id)
        if not sources and not any(each.good_runs for each in executions):
            flows = {edge.flow_id for edge in self.graph.of_datasets(WRITE, [visit.node_id]) if edge.job_id == job.id}
            sources = {edge.dataset_id for edge in self.graph.of_flows(READ, flows)}
        visible = self.nodes.load(sources).datasets
        for key in sorted(sources & visible.keys()):
            self._enqueue(Visit(key, "dataset", reading, visit), job)
        if executions:
            self._queue_awaited(visit, job, executions[-1], reading)

    def _enqueue(self, visit: Visit, job: JobRow) -> None:
        key = (visit.node_id, visit.reading.since, visit.reading.ended)
        if self._visits[visit.node_id] and _is_on_path(visit):
            return
        if key not in self._seen and self._visits[visit.node_id] < _MOST_VISITS_OF_ONE:
            if len(self._seen) >= MOST_VISITS:
                self.truncated = True
                return
            self._seen.add(key)
            self._visits[visit.node_id] += 1
            self._queue.append(visit)
        self.upstream[job.id][visit.node_id] = None

    def _as_read(self, dataset: DatasetRow, reading: Reading, has_schema: bool, has_rows: bool) -> Iterator[Cause]:
        """Where no producer reports a schema or a row count, as for a source, the reader's reports stand in."""
        assert reading.reader
        if not has_schema:
            schema_ids = schemas_as_read(self.db, reading.reader.id, dataset)
            yield from changes.schema_change(self.db, dataset, reading.executions, schema_ids, reading.since)
        if not has_rows:
            executions = [each for each in reading.executions if each.succeeded]
            counts = self._counts.of(dataset, executions, READ, reading.since)
            yield from row_counts.sudden_change(dataset, counts, reading.since)


def _failure_to_make_view(producer: Producer, reading: Reading) -> Iterator[Cause]:
    """When a view was made, and what its tables held then, has no bearing on its rows."""
    version = producer.versions[-1] if producer.versions else None
    if failure := timing.failure(producer.job, version, producer.known, producer.recent, reading):
        yield failure.cause


def _is_on_path(visit: Visit) -> bool:
    below = visit.below
    while below and below.node_id != visit.node_id:
        below = below.below
    return below is not None
