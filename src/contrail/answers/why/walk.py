"""Walk up from a version of a dataset, through the runs that made it and the versions that they read."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from contrail.answers.hops import by_source
from contrail.answers.nodes import Nodes, is_partly_seen
from contrail.answers.rounds import Cadence, Round, rounds_of
from contrail.answers.why import changes, timing
from contrail.answers.why.causes import Cause, Reading
from contrail.answers.why.checks import Checks
from contrail.answers.why.dependencies import Dependencies
from contrail.model.times import DAY
from contrail.store import find
from contrail.store import tables as t
from contrail.store.db import Db, Row, among
from contrail.store.graph import READ, WRITE, Graph
from contrail.store.shapes import SUCCEEDED

MOST_VISITS = 3000
_MOST_VISITS_OF_ONE = 3
_MOST_PRODUCERS = 50
_FORGOTTEN_AFTER = 30 * DAY
"""A producer that has been idle for this long, while another wrote the dataset, is taken to have been replaced."""

_LINKS = select(t.links).where(
    t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == bindparam("role"), among(t.links.c.job_id)
)
_MADE_BY = (
    select(t.shapes.c.job_id, t.shapes.c.last_at)
    .select_from(
        t.links.join(t.shapes, t.shapes.c.id == t.links.c.shape_id).join(t.jobs, t.jobs.c.id == t.links.c.job_id)
    )
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == WRITE, ~t.jobs.c.hidden)
    .where(among(t.shapes.c.outcome, SUCCEEDED), t.shapes.c.runs > 0, t.shapes.c.first_at <= bindparam("until"))
    .order_by(t.shapes.c.last_at.desc())
    .limit(1)
)
_OF_SHAPES = select(t.links).where(among(t.links.c.shape_id))


class Visit(NamedTuple):
    node_id: int
    is_job: bool
    """A job is visited by itself where it holds up another without handing it a dataset."""
    reading: Reading
    below: "Visit | None"


class Walk:
    def __init__(self, db: Db, at: int, graph: Graph) -> None:
        self.db, self.at, self.graph, self.nodes = db, at, graph, Nodes(db)
        self.causes: dict[tuple[str, int], Cause] = {}
        self.above: dict[int, dict[int, None]] = defaultdict(dict)
        """For each job and dataset, those that it was found to depend on."""
        self.versions: dict[int, list[Round]] = {}
        """The versions that were looked at, of the first producer of each dataset."""
        self.truncated = False
        self._queue: deque[Visit] = deque()
        self._seen: set[tuple[int, int | None, int]] = set()
        self._visits: Counter[int] = Counter()
        self._made_by = _MADE_BY.where(find.permitted_job(db))
        self._checks = Checks(db)
        self._dependencies = Dependencies(db)

    def run(self, dataset_id: int, since: int | None) -> "Walk":
        self._queue.append(Visit(dataset_id, False, Reading(since, self.at, self.at), None))
        self._visits[dataset_id] = _MOST_VISITS_OF_ONE
        while self._queue:
            visit = self._queue.popleft()
            for cause in self._job_alone(visit) if visit.is_job else self._dataset(visit):
                self.causes.setdefault((cause.kind, cause.subject_id), cause)
        return self

    def _dataset(self, visit: Visit) -> Iterator[Cause]:
        dataset, reading = self.nodes.load([visit.node_id]).datasets[visit.node_id], visit.reading
        written: list[Round] = []
        rewritten_at = self.at
        has_schema = has_rows = False
        for job in self._producers(visit):
            links = self.db.lookup(_LINKS, [job.id], dataset=dataset.id, role=WRITE)
            schema_ids = {link.shape_id: link.schema_id for link in links}
            known = rounds_of(self.db, job.id, reading.ended, reading.since)
            recent = (
                known if (job.last_run_at or 0) <= reading.ended else rounds_of(self.db, job.id, self.at, reading.ended)
            )
            versions, later = (
                [each for each in rounds if any(run.shape_id in schema_ids for run in each.good_runs)]
                for rounds in (known, recent)
            )
            rewritten_at = min([rewritten_at, *(each.ended for each in later if each.ended > reading.ended)])
            self.versions.setdefault(dataset.id, versions)
            self.above[dataset.id][job.id] = None
            since = _previous(versions) if reading.since is None else reading.since
            yield from self._runs(visit, job, known, recent, versions, since)
            counts = changes.row_counts(self.db, dataset, versions, WRITE, since)
            yield from changes.schema_change(self.db, dataset, versions, schema_ids, since)
            yield from changes.row_count_change(dataset, counts, since)
            written += versions[-1:]
            has_schema, has_rows = has_schema or any(schema_ids.values()), has_rows or bool(counts)
        if reading.reader:
            yield from self._as_read(dataset, reading, has_schema, has_rows)
        # A check on an earlier or a later version says nothing about this one.
        written_at = max((each.ended for each in written), default=(reading.since or 0) + 1)
        yield from self._checks.failed(dataset, written, written_at, rewritten_at)

    def _producers(self, visit: Visit) -> list[Row]:
        """The job that made the version, and then the others that write the dataset, the latest first."""
        edges = self.graph.of_datasets(WRITE, [visit.node_id])
        last = {edge.job_id: edge.last_at for edge in sorted(edges, key=lambda edge: edge.last_at)}
        made = self.db.rows(self._made_by, dataset=visit.node_id, until=visit.reading.ended)
        jobs = self.nodes.load(jobs=[*last, *(shape.job_id for shape in made)]).jobs
        horizon = min(made[0].last_at, visit.reading.ended) - _FORGOTTEN_AFTER if made else None
        others = [key for key in reversed(last) if horizon is None or (jobs[key].last_run_at or 0) >= horizon]
        chosen = list(dict.fromkeys([*(shape.job_id for shape in made), *others]))
        self.truncated |= len(chosen) > _MOST_PRODUCERS
        return [jobs[key] for key in chosen[:_MOST_PRODUCERS]]

    def _runs(
        self,
        visit: Visit,
        job: Row,
        known: Sequence[Round],
        recent: Sequence[Round],
        versions: Sequence[Round],
        since: int | None,
    ) -> Iterator[Cause]:
        """What went wrong with one producer. Its own inputs are queued."""
        reading, version = visit.reading._replace(since=since), versions[-1] if versions else None
        failure = timing.failure(job, version, known, recent, reading)
        delays = [] if failure else list(timing.delays(job, known, recent, reading, self.at))
        yield from delays
        yield from changes.code_change(self.db, job, versions, since)
        if version:
            # The inputs are compared with those of the version that the reader had before.
            before = max((each.ended for each in versions if since is not None and each.ended <= since), default=since)
            self._go_up(visit, job, Reading(before, version.started, version.ended, job, tuple(versions)))
        before = version.ended if version else since
        if failure:
            yield failure[0]
            # What changed upstream since the last success may be what the run failed on.
            self._go_up(visit, job, Reading(before, failure[1].started, failure[1].ended, job, (*versions, failure[1])))
            return
        if not version or any(cause.kind == "missing_run" for cause in delays):
            self._go_up(visit, job, Reading(before, self.at, self.at, job))
        for key in self._dependencies.holding_up(job, recent[-1].ended if recent else 0):
            self._enqueue(Visit(key, True, Reading(before, self.at, self.at, job), visit), job)

    def _job_alone(self, visit: Visit) -> Iterator[Cause]:
        job = self.nodes.load(jobs=[visit.node_id]).jobs[visit.node_id]
        recent = rounds_of(self.db, job.id, self.at)
        version = next((each for each in reversed(recent) if each.succeeded), None)
        if failure := timing.failure(job, version, recent, recent, visit.reading):
            yield failure[0]
        elif recent and recent[-1].is_running and (cause := timing.standstill(job, recent, self.at)):
            yield cause

    def _go_up(self, visit: Visit, job: Row, reading: Reading) -> None:
        rounds = [each for each in reading.rounds[-2:] if each is reading.rounds[-1] or reading.rounds[-1].failed]
        sources = self._sources({run.shape_id for each in rounds for run in each.runs}, visit.node_id)
        if not sources and not any(each.good_runs for each in rounds):
            flows = {edge.flow_id for edge in self.graph.of_datasets(WRITE, [visit.node_id]) if edge.job_id == job.id}
            sources = {edge.dataset_id for edge in self.graph.of_flows(READ, flows)}
        datasets = self.nodes.load(sources).datasets
        for key in sorted(sources):
            if not datasets[key].hidden:
                self._enqueue(Visit(key, False, reading, visit), job)
        for key in self._dependencies.triggers(rounds[-1].runs[0]) if rounds else ():
            self._enqueue(Visit(key, True, reading, visit), job)

    def _sources(self, shape_ids: set[int], dataset_id: int) -> set[int]:
        """What these runs read for the sake of one output, as far as column lineage tells their outputs apart."""
        links = self.db.lookup(_OF_SHAPES, shape_ids)
        writes = [link for link in links if link.role == WRITE]
        own = [link for link in writes if link.dataset_id == dataset_id]
        flows = {link.flow_id for link in own} or {link.flow_id for link in links}
        sources = {link.dataset_id for link in links if link.role == READ and link.flow_id in flows} - {dataset_id}
        if own and len(writes) > len(own) and all(link.mapping_id for link in own):
            mappings = by_source(self.db, {link.mapping_id for link in writes if link.mapping_id})
            edges = [edge for link in own for group in mappings[link.mapping_id].values() for edge in group]
            if not any(edge.inferred for edge in edges) and not is_partly_seen(self.nodes.jobs[own[0].job_id]):
                needed = {key for link in own for key in mappings[link.mapping_id]}
                sources -= {key for mapping in mappings.values() for key in mapping} - needed
        return sources

    def _enqueue(self, visit: Visit, job: Row) -> None:
        key = (visit.node_id, visit.reading.since, visit.reading.ended)
        if self._visits[visit.node_id] and _is_on_path(visit):
            return
        self.above[job.id][visit.node_id] = None
        if key in self._seen or self._visits[visit.node_id] >= _MOST_VISITS_OF_ONE:
            return
        if len(self._seen) >= MOST_VISITS:
            self.truncated = True
            del self.above[job.id][visit.node_id]
            return
        self._seen.add(key)
        self._visits[visit.node_id] += 1
        self._queue.append(visit)

    def _as_read(self, dataset: Row, reading: Reading, has_schema: bool, has_rows: bool) -> Iterator[Cause]:
        """Where no producer reports a schema or a row count, as for a source, the reader's reports stand in."""
        assert reading.reader
        links = self.db.lookup(_LINKS, [reading.reader.id], dataset=dataset.id, role=READ)
        schema_ids = {link.shape_id: link.schema_id for link in links}
        if not has_schema:
            yield from changes.schema_change(self.db, dataset, reading.rounds, schema_ids, reading.since)
        if not has_rows:
            rounds = [each for each in reading.rounds if each.succeeded]
            counts = changes.row_counts(self.db, dataset, rounds, READ, reading.since)
            yield from changes.row_count_change(dataset, counts, reading.since)


def _previous(versions: Sequence[Round]) -> int | None:
    """When the version was made that the last one is compared with. A rerun by hand does not hide what went before."""
    if len(versions) < 2:
        return None
    cadence = Cadence.of(versions)
    older = [each for each in versions[:-1] if not cadence or versions[-1].began - each.began > 0.8 * cadence.usual]
    return (older or versions[:1])[-1].ended


def _is_on_path(visit: Visit) -> bool:
    below = visit.below
    while below and below.node_id != visit.node_id:
        below = below.below
    return below is not None
