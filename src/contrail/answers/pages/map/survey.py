"""The pipelines on one page of the map, and all that they hand to others or take from them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from contrail.answers.nodes import Nodes, is_xcom
from contrail.answers.pages.map.handovers import Handovers
from contrail.answers.replies import is_consumer
from contrail.store.database.db import Db
from contrail.store.read import pipelines
from contrail.store.read.graph import READ, WRITE, Edge, Graph
from contrail.store.read.pipelines import Pipeline
from contrail.store.read.rows import JobRow

PartKind = Literal["dag", "job", "dashboard", "dashboards", "source", "destination"]

_MOST_GENERATIONS = 4


class Part(NamedTuple):
    """A box on the map."""

    kind: PartKind
    name: str
    namespace: str
    job_id: int | None = None
    """Of a job or a dashboard."""

    @property
    def pipeline(self) -> Pipeline:
        return self.name if self.job_id is None else self.job_id


Feeds = dict[tuple[Part, Part], set[int]]
"""The datasets that go from one part to another."""


class Survey:
    def __init__(self, db: Db) -> None:
        self.nodes = Nodes(db)
        self.members: dict[Part, list[JobRow]] = defaultdict(list)
        self.dataset_ids: set[int] = set()
        self._graph = Graph(db)
        self._reads: list[Edge] = []
        self._writes: list[Edge] = []
        self._writers = Handovers(self.nodes, self._graph, WRITE)
        self._readers = Handovers(self.nodes, self._graph, READ)
        self._parts: dict[int, Part] = {}

    def add(self, added: Sequence[Pipeline]) -> None:
        job_ids = [each for each in added if isinstance(each, int)]
        self.nodes.load(jobs=job_ids)
        jobs = [self.nodes.jobs[key] for key in job_ids]
        jobs += pipelines.jobs_of_dags(self.nodes.db, [each for each in added if isinstance(each, str)])
        self.nodes.jobs |= {job.id: job for job in jobs}
        for job in jobs:
            self.members[self._part_of(job.id)].append(job)
        reads, writes = (self._graph.of_jobs(role, [job.id for job in jobs]) for role in (READ, WRITE))
        self._reads += reads
        self._writes += writes
        self.dataset_ids.update(edge.dataset_id for edge in reads + writes)

    def feeds(self) -> Feeds:
        """Those that begin or end at a member. The other end may be off the page."""
        self._writers.load({edge.dataset_id for edge in self._reads})
        self._readers.load({edge.dataset_id for edge in self._writes})
        taken, given = list(self._taken()), list(self._given())
        # Between two members, the reader's side has already told it.
        given = [(source, target, key) for source, target, key in given if target not in self.members]
        self.nodes.load({key for _, _, key in taken + given})
        feeds: Feeds = defaultdict(set)
        for source, target, key in taken + given:
            dataset = self.nodes.datasets[key]
            if source and target:
                feeds[source, target].add(key)
            elif not is_xcom(dataset):
                source = source or Part("source", dataset.namespace, dataset.namespace)
                target = target or Part("destination", dataset.namespace, dataset.namespace)
                feeds[source, target].add(key)
        return self._without_side_tables(feeds)

    def _without_side_tables(self, feeds: Feeds) -> Feeds:
        """Nearly every DAG leaves some unread table beside those that it hands on. Their lines would bury the rest."""
        handed_on = {
            (source, self.nodes.datasets[key].namespace)
            for (source, target), keys in feeds.items()
            if target.kind != "destination"
            for key in keys
        }
        return {
            (source, target): keys
            for (source, target), keys in feeds.items()
            if target.kind != "destination" or (source, target.namespace) not in handed_on
        }

    def _taken(self) -> Iterator[tuple[Part | None, Part | None, int]]:
        """Source, target and dataset. Without a source, no known job writes the dataset."""
        for part, key in {(self._part_of(edge.job_id), edge.dataset_id) for edge in self._reads}:
            writers = self._writers.of(key)
            yield from ((None, part, end) for end in writers.ends)
            yield from ((source, part, key) for source in set(map(self._part_of, writers.job_ids)) - {part})

    def _given(self) -> Iterator[tuple[Part | None, Part | None, int]]:
        """Without a target, no job reads the dataset but the one that writes it."""
        for job_id, key in {(edge.job_id, edge.dataset_id) for edge in self._writes}:
            part = self._part_of(job_id)
            readers = self._readers.of(key).job_ids - {job_id}
            if not readers:
                yield part, None, key
            yield from ((part, target, key) for target in set(map(self._part_of, readers)) - {part})

    def _part_of(self, job_id: int) -> Part:
        if job_id not in self._parts:
            job = self.nodes.jobs[job_id]
            if job.dag_id is not None:
                self._parts[job_id] = Part("dag", job.dag_id, self._deployment(job))
            else:
                self._parts[job_id] = Part("dashboard" if is_consumer(job) else "job", job.name, job.namespace, job.id)
        return self._parts[job_id]

    def _deployment(self, job: JobRow) -> str:
        """Two Airflows may have a DAG of one name. A job that a task starts, such as Spark's, has its own namespace."""
        for _ in range(_MOST_GENERATIONS):
            if job.task_id or job.type == "DAG" or job.parent_id is None:
                break
            job = self.nodes.load(jobs=[job.parent_id]).jobs.get(job.parent_id, job)
        return job.namespace
