"""The jobs that write a dataset, with the versions that each made and what it made them of."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from contrail.answers.executions import Cadence, Execution, executions_of
from contrail.answers.nodes import Nodes, is_partly_seen
from contrail.answers.questions.why.causes import Reading
from contrail.answers.questions.why.failed_indexes import with_relevant_failures
from contrail.model.times import DAY
from contrail.store.database.db import Db
from contrail.store.read import links, schemas
from contrail.store.read.definitions import is_definition
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import SUCCEEDED, DatasetRow, JobRow, ShapedRun

_MOST_PRODUCERS = 50
_FORGOTTEN_AFTER = 30 * DAY
"""A producer that has been idle for this long, while another wrote the dataset, is not looked at."""


@dataclass
class Producer:
    job: JobRow
    schema_ids: dict[int, int | None]
    """For each shape of run that writes the dataset, the schema that it gives it."""
    known: list[Execution]
    """Its executions up to when the dataset was read."""
    recent: list[Execution]
    """Its executions up to the time that is asked about."""
    first_wrote: int | None
    since: int | None
    """What happened after this is new to the reader."""
    is_maker: bool = False
    """Whether it made the version that was read."""
    predecessor: JobRow | None = None
    """The job that used to write the dataset, where this one has only just begun to."""
    inherited: list[Execution] = field(default_factory=list)
    """The predecessor's versions."""
    versions: list[Execution] = field(init=False)

    def __post_init__(self) -> None:
        self.versions = self.writing(self.known)
        if self.since is None:
            self.since = _previous(self.versions)

    def writing(self, executions: Sequence[Execution]) -> list[Execution]:
        return [each for each in executions if any(run.shape_id in self.schema_ids for run in each.good_runs)]

    def writers(self, version: Execution) -> list[ShapedRun]:
        """The map indexes that wrote the dataset, which need not be all. Those that succeeded come first."""
        runs = [run for run in version.runs if run.shape_id in self.schema_ids]
        return sorted(runs, key=lambda run: run.outcome not in SUCCEEDED)

    @property
    def history(self) -> list[Execution]:
        """The versions that its last one is compared with, and that one."""
        return self.inherited + self.versions


class Producers:
    def __init__(self, nodes: Nodes, graph: Graph, at: int) -> None:
        self.db = nodes.db
        self.nodes = nodes
        self.graph = graph
        self.at = at
        self.truncated = False

    def of(self, dataset: DatasetRow, reading: Reading) -> list[Producer]:
        """The one that made the version, and then the others that still write the dataset."""
        found = [self._producer(job, dataset, reading) for job in self._jobs(dataset, reading.ended)]
        with_versions = [each for each in found if each.versions]
        if not with_versions:
            return found
        maker = max(with_versions, key=lambda each: each.versions[-1].ended)
        maker.is_maker = True
        self._inherit(maker, dataset, reading)
        others = [each for each in found if each is not maker and not _has_given_way(each, maker)]
        return [maker, *others]

    def sources(self, executions: Sequence[Execution], dataset_id: int) -> set[int]:
        """What these executions read for the sake of one output, as far as column lineage tells their outputs apart."""
        all_links = links.of_shapes(self.db, {key for each in executions for key in each.shape_ids})
        writes = [link for link in all_links if link.role == WRITE]
        own = [link for link in writes if link.dataset_id == dataset_id]
        flows = {link.flow_id for link in own or all_links}
        sources = {link.dataset_id for link in all_links if link.role == READ and link.flow_id in flows}
        return sources - {dataset_id} - self._read_for_others(own, writes)

    def _read_for_others(self, own: Sequence[links.Link], writes: Sequence[links.Link]) -> set[int]:
        """The sources that surely feed only other outputs than the one that is written by `own`."""
        if not own or len(writes) == len(own) or not all(link.mapping_id for link in own):
            return set()
        mappings = schemas.mappings(self.db, {link.mapping_id for link in writes if link.mapping_id})
        own_mappings = [mappings[link.mapping_id] for link in own if link.mapping_id]
        if any(map(_leaves_sources_open, own_mappings)) or is_partly_seen(self.nodes.jobs[own[0].job_id]):
            return set()
        explained = {key for mapping in mappings.values() for key in mapping.edges}
        return explained.difference(*(mapping.edges for mapping in own_mappings))

    def _jobs(self, dataset: DatasetRow, until: int) -> list[JobRow]:
        edges = sorted(self.graph.of_datasets(WRITE, [dataset.id]), key=lambda edge: -edge.last_at)
        job_ids = [edge.job_id for edge in edges]
        # The graph has no task that was removed from its DAG, and yet that may have made the version.
        last = links.last_writer(self.db, dataset, until)
        jobs = self.nodes.load(jobs=[*job_ids, last.job_id] if last else job_ids).jobs
        if last:
            forgotten_before = min(last.last_at, until) - _FORGOTTEN_AFTER
            job_ids = [last.job_id, *(key for key in job_ids if (jobs[key].last_run_at or 0) >= forgotten_before)]
        chosen = [key for key in dict.fromkeys(job_ids) if not is_definition(jobs[key])]
        self.truncated |= len(chosen) > _MOST_PRODUCERS
        return [jobs[key] for key in chosen[:_MOST_PRODUCERS]]

    def _producer(self, job: JobRow, dataset: DatasetRow, reading: Reading) -> Producer:
        uses = links.uses(self.db, job.id, WRITE, dataset)
        schema_ids = {use.shape_id: use.schema_id for use in uses}

        def executions(since: int | None, until: int) -> list[Execution]:
            return with_relevant_failures(self.db, executions_of(self.db, job.id, until, since), schema_ids)

        known = executions(reading.since, reading.ended)
        has_run_since = (job.last_run_at or 0) > reading.ended
        recent = executions(reading.ended, self.at) if has_run_since else known
        first_wrote = min((use.first_at for use in uses if use.outcome in SUCCEEDED), default=None)
        return Producer(job, schema_ids, known, recent, first_wrote, reading.since)

    def _inherit(self, maker: Producer, dataset: DatasetRow, reading: Reading) -> None:
        """A job that is new to the dataset has no past of its own to be compared with."""
        if maker.first_wrote is None or (maker.since is not None and maker.first_wrote <= maker.since):
            return
        last = links.last_writer(self.db, dataset, maker.first_wrote - 1)
        if last is None:
            return
        job = self.nodes.load(jobs=[last.job_id]).jobs[last.job_id]
        earlier = self._producer(job, dataset, reading._replace(ended=maker.versions[0].started))
        # After a single version, the two may just as well have begun together.
        if len(earlier.versions) > 1:
            maker.predecessor = job
            maker.inherited = earlier.versions
            maker.schema_ids |= earlier.schema_ids
            maker.since = _previous(maker.history) if reading.since is None else reading.since


def schemas_as_read(db: Db, job_id: int, dataset: DatasetRow) -> dict[int, int | None]:
    """For each shape of run that reads the dataset, the schema that it saw."""
    return {use.shape_id: use.schema_id for use in links.uses(db, job_id, READ, dataset)}


def _leaves_sources_open(mapping: schemas.ColumnMapping) -> bool:
    edges = [edge for group in mapping.edges.values() for edge in group]
    return bool(mapping.unknown) or not edges or any(edge.inferred for edge in edges)


def _has_given_way(other: Producer, maker: Producer) -> bool:
    """It has not run since the version before, and is not expected to: a backfill, or a job that was renamed."""
    if maker.since is None or not other.recent or other.recent[-1].ended > maker.since:
        return False
    if len(maker.versions) > 1 and other.recent[-1].ended <= (maker.first_wrote or 0):
        return True
    has_broken = bool(other.versions and other.recent[-1].failed)
    return not has_broken and Cadence.of(other.recent) is None


def _previous(versions: Sequence[Execution]) -> int | None:
    """When the version was made that the last one is compared with. A rerun by hand does not hide what went before."""
    if len(versions) < 2:
        return None
    cadence = Cadence.of(versions)
    older = [each for each in versions[:-1] if not cadence or versions[-1].began - each.began > 0.8 * cadence.usual]
    return (older or versions[:1])[-1].ended
