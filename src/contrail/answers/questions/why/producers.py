"""The jobs that write a dataset, with the versions that each made and what it made them of."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import bindparam, false, select, true

from contrail.answers.executions import Cadence, Round, rounds_of
from contrail.answers.job_steps import by_source
from contrail.answers.nodes import Nodes, is_partly_seen
from contrail.answers.questions.why.causes import Reading
from contrail.answers.questions.why.failed_indexes import narrowed
from contrail.model.times import DAY
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, SUCCEEDED
from contrail.store.read import find
from contrail.store.read.graph import READ, WRITE, Graph

_MOST_PRODUCERS = 50
_FORGOTTEN_AFTER = 30 * DAY
"""A producer that has been idle for this long, while another wrote the dataset, is not looked at."""

_LINKS = (
    select(t.links.c.shape_id, t.links.c.schema_id, t.shapes.c.outcome, t.shapes.c.first_at)
    .select_from(LINKS_WITH_SHAPES)
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == bindparam("role"))
    .where(t.links.c.job_id == bindparam("job"), t.shapes.c.runs > 0)
    # Always true, and completes an index: without it all links of the job, or of the dataset, are read.
    .where(t.links.c.retired.in_([false(), true()]))
)
_MADE_BY = (
    select(t.shapes.c.job_id, t.shapes.c.last_at)
    .select_from(LINKS_WITH_JOBS)
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == WRITE, ~t.jobs.c.hidden)
    .where(among(t.shapes.c.outcome, SUCCEEDED), t.shapes.c.runs > 0, t.shapes.c.first_at <= bindparam("until"))
    .order_by(t.shapes.c.last_at.desc())
)
_OF_SHAPES = select(t.links).where(among(t.links.c.shape_id))


@dataclass
class Producer:
    job: Row
    schema_ids: dict[int, int | None]
    """For each shape of run that writes the dataset, the schema that it gives it."""
    known: list[Round]
    """Its rounds up to when the dataset was read."""
    recent: list[Round]
    """Its rounds up to the time that is asked about."""
    first_wrote: int | None
    since: int | None
    """What happened after this is new to the reader."""
    is_maker: bool = False
    """Whether it made the version that was read."""
    predecessor: Row | None = None
    """The job that used to write the dataset, where this one has only just begun to."""
    inherited: list[Round] = field(default_factory=list)
    """The predecessor's versions."""
    versions: list[Round] = field(init=False)

    def __post_init__(self) -> None:
        self.versions = self.writing(self.known)
        self.since = _previous(self.versions) if self.since is None else self.since

    def writing(self, rounds: Sequence[Round]) -> list[Round]:
        return [each for each in rounds if any(run.shape_id in self.schema_ids for run in each.good_runs)]

    def writers(self, version: Round) -> list[Row]:
        """The map indexes that wrote the dataset, which need not be all. Those that succeeded come first."""
        runs = [run for run in version.runs if run.shape_id in self.schema_ids]
        return sorted(runs, key=lambda run: run.outcome not in SUCCEEDED)

    @property
    def history(self) -> list[Round]:
        """The versions that its last one is compared with, and that one."""
        return self.inherited + self.versions


class Producers:
    def __init__(self, nodes: Nodes, graph: Graph, at: int) -> None:
        self.db, self.nodes, self.graph, self.at = nodes.db, nodes, graph, at
        self.truncated = False
        self._made_by = _MADE_BY.where(find.permitted_job(self.db))

    def of(self, dataset_id: int, reading: Reading) -> list[Producer]:
        """The one that made the version, and then the others that still write the dataset."""
        found = [self._producer(job, dataset_id, reading) for job in self._jobs(dataset_id, reading.ended)]
        maker = max((each for each in found if each.versions), key=lambda each: each.versions[-1].ended, default=None)
        if maker is None:
            return found
        maker.is_maker = True
        self._inherit(maker, dataset_id, reading)
        return [maker, *(each for each in found if each is not maker and not _has_given_way(each, maker))]

    def sources(self, rounds: Sequence[Round], dataset_id: int) -> set[int]:
        """What these rounds read for the sake of one output, as far as column lineage tells their outputs apart."""
        links = self.db.lookup(_OF_SHAPES, {key for each in rounds for key in each.shape_ids})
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

    def _jobs(self, dataset_id: int, until: int) -> list[Row]:
        edges = sorted(self.graph.of_datasets(WRITE, [dataset_id]), key=lambda edge: -edge.last_at)
        # The graph has no task that was removed from its DAG, and yet that may have made the version.
        made = self.db.first(self._made_by, dataset=dataset_id, until=until)
        job_ids = [edge.job_id for edge in edges]
        jobs = self.nodes.load(jobs=[*job_ids, made.job_id] if made else job_ids).jobs
        if made:
            horizon = min(made.last_at, until) - _FORGOTTEN_AFTER
            job_ids = [made.job_id, *(key for key in job_ids if (jobs[key].last_run_at or 0) >= horizon)]
        chosen = list(dict.fromkeys(job_ids))
        self.truncated |= len(chosen) > _MOST_PRODUCERS
        return [jobs[key] for key in chosen[:_MOST_PRODUCERS]]

    def _producer(self, job: Row, dataset_id: int, reading: Reading) -> Producer:
        links = self.db.rows(_LINKS, job=job.id, dataset=dataset_id, role=WRITE)
        schema_ids = {link.shape_id: link.schema_id for link in links}
        recent = known = narrowed(self.db, rounds_of(self.db, job.id, reading.ended, reading.since), schema_ids)
        if (job.last_run_at or 0) > reading.ended:
            recent = narrowed(self.db, rounds_of(self.db, job.id, self.at, reading.ended), schema_ids)
        first_wrote = min((link.first_at for link in links if link.outcome in SUCCEEDED), default=None)
        return Producer(job, schema_ids, known, recent, first_wrote, reading.since)

    def _inherit(self, maker: Producer, dataset_id: int, reading: Reading) -> None:
        """A job that is new to the dataset has no past of its own to be compared with."""
        if maker.first_wrote is None or (maker.since is not None and maker.first_wrote <= maker.since):
            return
        if made := self.db.first(self._made_by, dataset=dataset_id, until=maker.first_wrote - 1):
            job = self.nodes.load(jobs=[made.job_id]).jobs[made.job_id]
            earlier = self._producer(job, dataset_id, reading._replace(ended=maker.versions[0].started))
            # After a single version, the two may just as well have begun together.
            if len(earlier.versions) > 1:
                maker.predecessor, maker.inherited = job, earlier.versions
                maker.schema_ids |= earlier.schema_ids
                maker.since = _previous(maker.history) if reading.since is None else reading.since


def schemas_as_read(db: Db, job_id: int, dataset_id: int) -> dict[int, int | None]:
    """For each shape of run that reads the dataset, the schema that it saw."""
    return {link.shape_id: link.schema_id for link in db.rows(_LINKS, job=job_id, dataset=dataset_id, role=READ)}


def _has_given_way(other: Producer, maker: Producer) -> bool:
    """It has not run since the version before, and is not expected to: a backfill, or a job that was renamed."""
    if maker.since is None or not other.recent or other.recent[-1].ended > maker.since:
        return False
    if len(maker.versions) > 1 and other.recent[-1].ended <= (maker.first_wrote or 0):
        return True
    has_broken = bool(other.versions and other.recent[-1].failed)
    return not has_broken and Cadence.of(other.recent) is None


def _previous(versions: Sequence[Round]) -> int | None:
    """When the version was made that the last one is compared with. A rerun by hand does not hide what went before."""
    if len(versions) < 2:
        return None
    cadence = Cadence.of(versions)
    older = [each for each in versions[:-1] if not cadence or versions[-1].began - each.began > 0.8 * cadence.usual]
    return (older or versions[:1])[-1].ended
