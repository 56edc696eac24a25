"""Schemas and column lineage, and when a dataset had which schema."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.database.documents import MappedColumn, SchemaColumn
from contrail.store.derive import registry
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, WRITE
from contrail.store.read import slots
from contrail.store.read.links import ANY_RETIREMENT
from contrail.store.read.rows import DatasetRow

__all__ = ["ColumnLineage", "MappedColumn", "SchemaColumn", "by_id", "changes", "column_lineage", "reported"]

ColumnLineage = dict[int, list[MappedColumn]]
"""The column edges into one output, by the id of the dataset that they leave."""

_MOST_JOBS = 5
_END_OF_TIME = 1 << 62


class ColumnMapping(NamedTuple):
    """All that a run said of one output's columns."""

    edges: ColumnLineage
    unknown: list[str | None]
    """The columns that it marked as of unknown origin. None stands for the choice of rows."""
    constant: list[str]
    escaped: ColumnLineage
    """For each source that was followed, the only columns that may reach the output other than by an edge."""


class SchemaUse(NamedTuple):
    schema_id: int
    first_at: int
    last_at: int


class SchemaStart(NamedTuple):
    at: int
    schema_id: int


class _Period(NamedTuple):
    use: SchemaUse
    back_after: int | None
    """Where the schema has come back, when the one in between was last seen."""


_link, _shape, _run = t.links.c, t.shapes.c, t.runs.c
_HAS_SCHEMA = (_link.dataset_id == bindparam("dataset")) & _link.schema_id.is_not(None)
_REPORTED = (
    select(_link.schema_id, func.min(_shape.first_at), func.max(_shape.last_at))
    .select_from(LINKS_WITH_SHAPES)
    .where(_HAS_SCHEMA, _shape.runs > 0)
    .group_by(_link.schema_id)
    .order_by(func.max(_shape.last_at).desc())
)
_SPANS = (
    select(_link.job_id, _link.role, _link.schema_id)
    .add_columns(func.min(_shape.first_at).label("first"), func.max(_shape.round_at).label("last"))
    .add_columns(func.max(_shape.last_at).label("ended"))
    .select_from(LINKS_WITH_SHAPES)
    .where(_HAS_SCHEMA, _shape.runs > 0)
    .group_by(_link.job_id, _link.role, _link.schema_id)
)


def _execution_times(extreme: Any, condition: Any) -> Any:
    """For each schema that one job gives the dataset, when the first or the last of some executions began."""
    of_shape = select(extreme(_run.round_at)).where(_run.shape_id == _link.shape_id, condition)
    return (
        select(_link.schema_id, extreme(of_shape.scalar_subquery()))
        .where(_HAS_SCHEMA, _link.role == bindparam("role"), _link.job_id == bindparam("job"), ANY_RETIREMENT)
        .group_by(_link.schema_id)
    )


_LAST_UNTIL = _execution_times(func.max, _run.round_at <= bindparam("at"))
_FIRST_AFTER = _execution_times(func.min, _run.round_at > bindparam("at"))


def by_id(db: Db, schema_ids: Collection[int]) -> dict[int, list[SchemaColumn]]:
    return documents.schemas(db, schema_ids)


def column_lineage(db: Db, mapping_ids: Collection[int]) -> dict[int, ColumnLineage]:
    return {key: mapping.edges for key, mapping in mappings(db, mapping_ids).items()}


def mappings(db: Db, mapping_ids: Collection[int]) -> dict[int, ColumnMapping]:
    stored = slots.mappings_with_marks(db, mapping_ids)
    name_ids = {row.source_name_id for rows in stored.values() for row in rows} - {documents.NO_SOURCE}
    dataset_ids = registry.dataset_ids(db, name_ids)
    found = {key: ColumnMapping({}, [], [], {}) for key in stored}
    for key, rows in stored.items():
        escaped = found[key].escaped
        followed = {row.source_name_id for row in rows if row.subtype == documents.FOLLOWED}
        escaped.update((dataset_ids[name_id], []) for name_id in followed if name_id in dataset_ids)
        for row in rows:
            if row.subtype == documents.ESCAPED:
                escaped.get(dataset_ids.get(row.source_name_id, 0), []).append(row)
            elif not documents.is_mark(row):
                found[key].edges.setdefault(dataset_ids[row.source_name_id], []).append(row)
            elif row.subtype == documents.UNKNOWN:
                found[key].unknown.append(row.target_column)
            elif row.subtype == documents.CONSTANT and row.target_column:
                found[key].constant.append(row.target_column)
    return found


def reported(db: Db, dataset: DatasetRow) -> list[SchemaUse]:
    """Each schema that was reported for a dataset, by when it was last seen, newest first."""
    return [SchemaUse(*row) for row in db.rows(_REPORTED, dataset=dataset.id)]


def changes(db: Db, dataset: DatasetRow, limit: int) -> list[SchemaStart]:
    """The last times that the dataset took on a schema, newest first.

    Each return of an earlier schema in one job's runs counts, for up to `_MOST_JOBS` such jobs. Where jobs take turns
    with a schema each, or schemas come without a run, only a schema's first use and its last return count.
    """
    all_spans = db.rows(_SPANS, dataset=dataset.id)
    # A reader may see only some columns, so its schemas count only where no writer reports one.
    spans = [span for span in all_spans if span.role == WRITE] or all_spans
    first = {span.schema_id: span.first for span in sorted(all_spans, key=lambda span: -span.first)}
    ended = {span.schema_id: span.ended for span in sorted(all_spans, key=lambda span: span.ended)}
    uses = [SchemaUse(key, first[key], ended[key]) for key in {span.schema_id for span in spans}]

    starts = set()
    for use, back_after in _periods(uses)[-limit:]:
        at = use.first_at if back_after is None else _came_back_at(db, dataset, use, back_after)
        starts.add(SchemaStart(at, use.schema_id))
    for job_id, role in islice(_jobs_that_went_back(spans), _MOST_JOBS):
        starts.update(_changes_by_job(db, limit, dataset=dataset.id, job=job_id, role=role))
    return sorted(starts, reverse=True)[:limit]


def _periods(uses: Sequence[SchemaUse]) -> list[_Period]:
    """Oldest first. A schema has come back if it outlasts a newer one; two that take turns count once each."""
    beginnings = [(use.first_at, False, use) for use in uses]
    ends = [(use.last_at, True, use) for use in uses]
    periods: list[_Period] = []
    for at, is_end, use in sorted(beginnings + ends):
        if not is_end:
            periods.append(_Period(use, None))
        elif periods[-1].use.last_at < at:
            periods.append(_Period(use, periods[-1].use.last_at))
    return periods


def _came_back_at(db: Db, dataset: DatasetRow, use: SchemaUse, after: int) -> int:
    """A dataset event has no run, and then the last time that the schema was seen stands in."""
    first = select(func.min(_run.round_at)).where(_run.shape_id == _link.shape_id, _run.round_at > after)
    of_shapes = select(first.scalar_subquery()).where(_link.dataset_id == dataset.id, _link.schema_id == use.schema_id)
    return min((at for at in db.values(of_shapes) if at is not None), default=use.last_at)


def _jobs_that_went_back(spans: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """The jobs, with their roles, that had one schema both before and after another. The latest come first."""
    by_job = defaultdict(list)
    for span in sorted(spans, key=lambda span: (-span.last, -span.first, span.job_id)):
        by_job[span.job_id, span.role].append(span)
    for key, own in by_job.items():
        if any(_interleave(earlier, later) for later, earlier in pairwise(own)):
            yield key


def _interleave(earlier: Row, later: Row) -> bool:
    is_same_time = (earlier.first, earlier.last) == (later.first, later.last)
    return earlier.last > later.first and not is_same_time


def _changes_by_job(db: Db, limit: int, **link: int | str) -> Iterator[SchemaStart]:
    """One job's last changes. It goes from each to the one before by an index, and reads no run in between."""
    until = _END_OF_TIME
    for _ in range(limit):
        last_use = {key: at for key, at in db.rows(_LAST_UNTIL, at=until, **link) if at is not None}
        newest = max(last_use.values(), default=until)
        older = [at for at in last_use.values() if at < newest]
        if not older:
            return
        until = max(older)
        for key, at in db.rows(_FIRST_AFTER, at=until, **link):
            if last_use.get(key) == newest:
                yield SchemaStart(at, key)
