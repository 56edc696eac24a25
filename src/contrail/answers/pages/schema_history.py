"""The changes of a dataset's schema, in the order in which they came."""

from collections.abc import Sequence
from itertools import zip_longest

from sqlalchemy import func, select

from contrail.answers.schema_changes import compare_schemas
from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.store import documents, history
from contrail.store import tables as t
from contrail.store.db import Db
from contrail.store.history import SchemaUse
from contrail.store.shapes import WRITE

_MOST_STEPS = 20

Period = tuple[SchemaUse, int | None]
"""A schema; and, where it has come back, when the one in between was last seen."""


def schema_history(db: Db, dataset_id: int) -> list[Json]:
    """Newest first. A reader may see only some columns, so its schemas count only where no writer reports one."""
    written = select(t.links.c.schema_id).where(t.links.c.dataset_id == dataset_id, t.links.c.role == WRITE)
    of_writers = set(db.values(written.distinct())) - {None}
    uses = [use for use in history.schemas(db, dataset_id) if not of_writers or use.schema_id in of_writers]
    periods = _periods(uses)[::-1][: _MOST_STEPS + 1]
    schemas = documents.schemas(db, {use.schema_id for use, _ in periods})
    steps: list[Json] = [
        {
            "from": format_time(use.first_at if after is None else _came_back_at(db, dataset_id, use, after)),
            "columns": len(schemas[use.schema_id]),
            "change": older and compare_schemas(schemas[older[0].schema_id], schemas[use.schema_id]),
        }
        for (use, after), older in zip_longest(periods[:_MOST_STEPS], periods[1:])
    ]
    return [step for step in steps if step["change"] is None or any(step["change"].values())]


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
