"""The changes of a dataset's schema, in the order in which they came."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, zip_longest
from typing import Any

from sqlalchemy import bindparam, false, func, select, true

from contrail.answers.schema_changes import compare_schemas
from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, WRITE
from contrail.store.read.history import SchemaUse

_MOST_STEPS = 20
_MOST_JOBS = 5
_END_OF_TIME = 1 << 62

Period = tuple[SchemaUse, int | None]
"""A schema; and, where it has come back, when the one in between was last seen."""
Start = tuple[int, int]
"""A time, and the schema that began then."""

_link = t.links.c
_IS_DESCRIBED = (_link.dataset_id == bindparam("dataset")) & _link.schema_id.is_not(None)
_SPANS = (
    select(_link.job_id, _link.role, _link.schema_id)
    .add_columns(func.min(t.shapes.c.first_at).label("first"), func.max(t.shapes.c.round_at).label("last"))
    .add_columns(func.max(t.shapes.c.last_at).label("ended"))
    .select_from(LINKS_WITH_SHAPES)
    .where(_IS_DESCRIBED, t.shapes.c.runs > 0)
    .group_by(_link.job_id, _link.role, _link.schema_id)
)


def _rounds(extreme: Any, condition: Any) -> Any:
    """For each schema that one job gives the dataset, the first or the last of some rounds."""
    of_shape = select(extreme(t.runs.c.round_at)).where(t.runs.c.shape_id == _link.shape_id, condition)
    return (
        select(_link.schema_id, extreme(of_shape.scalar_subquery()))
        .where(_IS_DESCRIBED, _link.role == bindparam("role"), _link.job_id == bindparam("job"))
        .where(_link.retired.in_([false(), true()]))  # always true, and completes an index
        .group_by(_link.schema_id)
    )


_LAST_ROUNDS = _rounds(func.max, t.runs.c.round_at <= bindparam("at"))
_FIRST_ROUNDS = _rounds(func.min, t.runs.c.round_at > bindparam("at"))


def schema_history(db: Db, dataset_id: int) -> list[Json]:
    """Newest first. A reader may see only some columns, so its schemas count only where no writer reports one."""
    reported = db.rows(_SPANS, dataset=dataset_id)
    spans = [span for span in reported if span.role == WRITE] or reported
    first = {span.schema_id: span.first for span in sorted(reported, key=lambda span: -span.first)}
    ended = {span.schema_id: span.ended for span in sorted(reported, key=lambda span: span.ended)}
    uses = [SchemaUse(key, first[key], ended[key]) for key in {span.schema_id for span in spans}]
    starts = [
        (use.first_at if after is None else _came_back_at(db, dataset_id, use, after), use.schema_id)
        for use, after in _periods(uses)[-_MOST_STEPS - 1 :]
    ]
    for job_id, role in islice(_going_back(spans), _MOST_JOBS):
        starts += _returns(db, dataset=dataset_id, job=job_id, role=role)
    starts = sorted(set(starts), reverse=True)[: _MOST_STEPS + 1]
    schemas = documents.schemas(db, {key for _, key in starts})
    steps: list[Json] = [
        {
            "from": format_time(at),
            "columns": len(schemas[key]),
            "change": older and compare_schemas(schemas[older[1]], schemas[key]),
        }
        for (at, key), older in zip_longest(starts[:_MOST_STEPS], starts[1:])
    ]
    return [step for step in steps if step["change"] is None or any(step["change"].values())]


def _going_back(spans: Sequence[Row]) -> Iterator[tuple[int, str]]:
    """The jobs, with their roles, that had one schema both before and after another. The latest come first."""
    by_job = defaultdict(list)
    for span in sorted(spans, key=lambda span: (-span.last, -span.first, span.job_id)):
        by_job[span.job_id, span.role].append(span)
    for key, own in by_job.items():
        if any(
            earlier.last > later.first and (earlier.first, earlier.last) != (later.first, later.last)
            for later, earlier in pairwise(own)
        ):
            yield key


def _returns(db: Db, **link: int | str) -> Iterator[Start]:
    """One job's last changes. It leaps from each to the one before by an index, and reads no run in between."""
    until = _END_OF_TIME
    for _ in range(_MOST_STEPS + 1):
        last = {key: at for key, at in db.rows(_LAST_ROUNDS, at=until, **link) if at is not None}
        newest = max(last.values(), default=until)
        if not (older := [at for at in last.values() if at < newest]):
            return
        until = max(older)
        yield from ((at, key) for key, at in db.rows(_FIRST_ROUNDS, at=until, **link) if last.get(key) == newest)


def _periods(uses: Sequence[SchemaUse]) -> list[Period]:
    """Oldest first. A schema has come back if it outlasts a newer one; two that take turns count once each."""
    periods: list[Period] = []
    marks = [*((use.first_at, False, use) for use in uses), *((use.last_at, True, use) for use in uses)]
    for at, is_last, use in sorted(marks):
        if not is_last:
            periods.append((use, None))
        elif (ended := periods[-1][0].last_at) < at:
            periods.append((use, ended))
    return periods


def _came_back_at(db: Db, dataset_id: int, use: SchemaUse, after: int) -> int:
    """A dataset event has no run, and then the last time that the schema was seen stands in."""
    first = select(func.min(t.runs.c.round_at)).where(
        t.runs.c.shape_id == t.links.c.shape_id, t.runs.c.round_at > after
    )
    of_shapes = select(first.scalar_subquery()).where(
        t.links.c.dataset_id == dataset_id, t.links.c.schema_id == use.schema_id
    )
    return min((at for at in db.values(of_shapes) if at is not None), default=use.last_at)
