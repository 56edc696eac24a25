"""What has happened to datasets and jobs: versions, the details of runs, and schemas over time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.model import events
from contrail.model.events import Facets
from contrail.model.facet_types import ACCESS
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive import latest
from contrail.store.derive.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, SUCCEEDED, WRITE
from contrail.store.log import event_log
from contrail.store.parse import naming
from contrail.store.read import find

_WRITING_SHAPES = (
    select(t.shapes)
    .select_from(LINKS_WITH_JOBS)
    .where(t.links.c.dataset_id == bindparam("dataset"), t.links.c.role == WRITE)
    .where(among(t.shapes.c.outcome, SUCCEEDED), t.shapes.c.runs > 0, ~t.jobs.c.hidden)
    .order_by(t.shapes.c.last_at.desc(), t.shapes.c.job_id)
)
_NEWEST_RUNS = select(t.runs).order_by(t.runs.c.last_at.desc(), t.runs.c.run_id.desc())
_FACETS_OF_NAMES = (
    select(t.names.c.dataset_id, *t.name_facets.c)
    .outerjoin_from(t.names, t.name_facets, t.name_facets.c.id == t.names.c.id)
    .where(among(t.names.c.dataset_id))
)


class SchemaUse(NamedTuple):
    schema_id: int
    first_at: int
    last_at: int


@dataclass
class Touched:
    """A dataset as one run saw it."""

    facets: Json = field(default_factory=dict)
    own_facets: Json = field(default_factory=dict)
    """Its `inputFacets` or `outputFacets`, such as statistics and assertions."""
    partitions: set[str] = field(default_factory=set)


@dataclass
class RunDetail:
    """A run's events added up. Inputs and outputs are keyed by dataset id."""

    facets: Json = field(default_factory=dict)
    job_facets: Json = field(default_factory=dict)
    inputs: dict[int, Touched] = field(default_factory=dict)
    outputs: dict[int, Touched] = field(default_factory=dict)


def versions(db: Db, dataset_id: int, limit: int) -> list[Row]:
    """The last runs that wrote a dataset with success, newest first: rows of `tables.runs`."""
    writers: dict[int, list[Row]] = defaultdict(list)
    for shape in db.rows(_WRITING_SHAPES.where(find.permitted_job(db)), dataset=dataset_id):
        writers[shape.job_id].append(shape)
    found: list[Row] = []
    for job_id, shapes in writers.items():
        newest = shapes[0].last_at
        oldest = found[-1].last_at if found and len(found) == limit else min(shape.first_at for shape in shapes)
        if newest < oldest:
            break
        is_write = t.runs.c.last_at.between(oldest, newest) & among(unindexed(t.runs.c.shape_id))
        found += db.lookup(runs_query(job_id).where(is_write).limit(limit), {shape.id for shape in shapes})
        found = sorted(found, key=lambda run: run.last_at, reverse=True)[:limit]
    return found


def runs_query(job_id: Any) -> Any:
    """A job's runs by their last event, newest first. The id settles a tie, as it does for the job's state."""
    return _NEWEST_RUNS.where(t.runs.c.job_id == job_id)


def runs_of_job(db: Db, job_id: int, *, until: int | None = None, limit: int = 100) -> Sequence[Row]:
    query = runs_query(job_id).limit(limit)
    return db.rows(query if until is None else query.where(t.runs.c.last_at <= until))


def run_details(db: Db, runs: Sequence[Row]) -> list[RunDetail]:
    """One for each row of `tables.runs`, read from the log."""
    if not runs:
        return []
    wanted = {(run.run_id, run.job_id): RunDetail() for run in runs}
    rows = [row for row in event_log.of_runs(db, {run.run_id for run in runs}) if (row.run_id, row.job_id) in wanted]
    opened = [(wanted[row.run_id, row.job_id], events.open_event(body)) for row, body in event_log.each_body(db, rows)]
    opened.sort(key=lambda each: (parse_time(each[1].event_time), events.EVENT_TYPES.index(each[1].event_type)))
    resolve = naming.of_store(db).resolve
    sent = [dataset for _, event in opened for dataset in (*(event.inputs or ()), *(event.outputs or ()))]
    dataset_ids = find.dataset_ids(db, {resolve(dataset.namespace, dataset.name).id for dataset in sent})
    for detail, event in opened:
        assert event.run and event.job
        _overlay(detail.facets, event.run.facets)
        _overlay(detail.job_facets, event.job.facets)
        for side, datasets in ((detail.inputs, event.inputs), (detail.outputs, event.outputs)):
            for dataset in datasets or ():
                name = resolve(dataset.namespace, dataset.name)
                touched = side.setdefault(dataset_ids[name.id], Touched())
                own_facets = (dataset.input_facets or {}) | (dataset.output_facets or {})
                _overlay(touched.facets, dataset.facets)
                _overlay(touched.own_facets, own_facets)
                access = ACCESS.read(own_facets)
                touched.partitions.update(filter(None, [name.partition, *((access and access.partitions) or ())]))
    return [wanted[run.run_id, run.job_id] for run in runs]


def dataset_facets(db: Db, dataset_ids: Collection[int]) -> dict[int, Json]:
    """The latest value of every facet of each dataset, custom ones too."""
    names: dict[int, list[tuple[int, bytes]]] = defaultdict(list)
    for dataset_id, name_id, facets in db.lookup(_FACETS_OF_NAMES, dataset_ids):
        names[dataset_id] += [(name_id, facets)] if facets else []
    return _contents(latest.values(db, {key: _sent_facets(rows) for key, rows in names.items()}))


def job_facets(db: Db, jobs: Sequence[Row]) -> dict[int, Json]:
    """The same for rows of `tables.jobs`."""
    return _contents(latest.sent_for_jobs(db, {job.id: _sent_facets([(job.id, job.facets)]) for job in jobs}))


def schemas(db: Db, dataset_id: int) -> list[SchemaUse]:
    """Each schema that was reported for a dataset, by when it was last seen, newest first."""
    last_at = func.max(t.shapes.c.last_at)
    query = select(t.links.c.schema_id, func.min(t.shapes.c.first_at), last_at).select_from(LINKS_WITH_SHAPES)
    query = query.where(t.links.c.dataset_id == dataset_id, t.links.c.schema_id.is_not(None), t.shapes.c.runs > 0)
    return [SchemaUse(*row) for row in db.rows(query.group_by(t.links.c.schema_id).order_by(last_at.desc()))]


def span(db: Db) -> tuple[int, int] | None:
    """The times of the first and the last event."""
    first, last = (db.values(select(extreme(t.events.c.at)))[0] for extreme in (func.min, func.max))
    return None if first is None else (first, last)


def _sent_facets(subjects: list[tuple[int, bytes]]) -> latest.Holders:
    """Without those that the store keeps for itself."""
    return {name: holder for name, holder in latest.holders(subjects).items() if not name.startswith("\0")}


def _contents(found: dict[int, Facets]) -> dict[int, Json]:
    return {key: {name: latest.content_of(value) for name, value in each.items()} for key, each in found.items()}


def _overlay(known: Json, later: Facets | None) -> None:
    for name, value in (later or {}).items():
        if latest.is_deleted(value):
            known.pop(name, None)
        else:
            known[name] = latest.content_of(value)
