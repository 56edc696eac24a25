"""What has happened to datasets and jobs: versions, the details of runs, and schemas over time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import BigInteger, cast, func, select

from contrail.model import events
from contrail.model.events import Facets
from contrail.model.facet_types import ACCESS
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store import find, latest, log, naming
from contrail.store import tables as t
from contrail.store.db import Db, Row, among, unindexed
from contrail.store.shapes import LINKS_WITH_JOBS, LINKS_WITH_SHAPES, SUCCEEDED, WRITE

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


def versions(
    db: Db,
    dataset_id: int,
    *,
    until: int | None = None,
    limit: int = 100,
    role: str = WRITE,
    outcomes: Collection[str] = SUCCEEDED,
) -> list[Row]:
    """The runs that wrote a dataset with success up to a time, newest first: rows of `tables.runs`, plus `schema_id`.

    With another `role` or other `outcomes`, the runs that read it, or that failed.
    """
    query = (
        select(t.shapes, t.links.c.schema_id)
        .select_from(LINKS_WITH_JOBS)
        .where(t.links.c.dataset_id == dataset_id, t.links.c.role == role, among(t.shapes.c.outcome, outcomes))
        .where(t.shapes.c.runs > 0, ~t.jobs.c.hidden, find.permitted_job(db))
    )
    shapes = {
        shape.id: shape for shape in db.rows(query if until is None else query.where(t.shapes.c.first_at <= until))
    }
    found: list[Row] = []
    for shape in sorted(shapes.values(), key=lambda shape: -shape.last_at):
        oldest = found[-1].last_at if found and len(found) == limit else shape.first_at
        if shape.last_at < oldest:
            break
        newest = shape.last_at if until is None else min(until, shape.last_at)
        runs = select(t.runs, cast(shape.schema_id, BigInteger).label("schema_id")).where(
            t.runs.c.job_id == shape.job_id,
            t.runs.c.last_at.between(oldest, newest),
            unindexed(t.runs.c.shape_id) == shape.id,
        )
        found += db.rows(runs.order_by(t.runs.c.last_at.desc()).limit(limit))
        found = sorted(found, key=lambda run: (run.last_at, run.run_id), reverse=True)[:limit]
    return found


def runs_of_job(db: Db, job_id: int, *, until: int | None = None, limit: int = 100, offset: int = 0) -> Sequence[Row]:
    """Rows of `tables.runs`, by their last event, newest first."""
    query = select(t.runs).where(t.runs.c.job_id == job_id)
    query = query if until is None else query.where(t.runs.c.last_at <= until)
    return db.rows(query.order_by(t.runs.c.last_at.desc()).offset(offset).limit(limit))


def run_details(db: Db, runs: Sequence[Row]) -> list[RunDetail]:
    """One for each row of `tables.runs`, read from the log."""
    if not runs:
        return []
    wanted = {(run.run_id, run.job_id): RunDetail() for run in runs}
    rows = [row for row in log.of_runs(db, {run.run_id for run in runs}) if (row.run_id, row.job_id) in wanted]
    opened = [(wanted[row.run_id, row.job_id], events.open_event(body)) for row, body in log.each_body(db, rows)]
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
    return _facets(db, {key: latest.holders(rows) for key, rows in names.items()})


def job_facets(db: Db, jobs: Sequence[Row]) -> dict[int, Json]:
    """The same for rows of `tables.jobs`."""
    return _facets(db, {job.id: latest.holders([(job.id, job.facets)]) for job in jobs})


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


def _facets(db: Db, wanted: dict[int, latest.Holders]) -> dict[int, Json]:
    sent = {key: {name: at for name, at in each.items() if not name.startswith("\0")} for key, each in wanted.items()}
    found = latest.values(db, sent)
    return {key: {name: latest.content_of(value) for name, value in each.items()} for key, each in found.items()}


def _overlay(known: Json, later: Facets | None) -> None:
    for name, value in (later or {}).items():
        if latest.is_deleted(value):
            known.pop(name, None)
        else:
            known[name] = latest.content_of(value)
