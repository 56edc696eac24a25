"""Where data is that an edge once copied: it stays in its target until that is overwritten, truncated or dropped."""

from sqlalchemy import bindparam, exists, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, unindexed
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, READ, SUCCEEDED, WRITE

_link, _shape, _run = t.links.c, t.shapes.c, t.runs.c
_input = t.links.alias("input").c

# What is rewritten from its own content may well keep it.
_READS_ITSELF = exists().where(
    _input.flow_id == _link.flow_id, _input.role == READ, unindexed(_input.dataset_id) == _link.dataset_id
)
_IS_DATASET_EVENT = (_shape.outcome == "declared") & (_link.job_id == _link.name_id)
_NEXT_END = select(func.min(_run.last_at)).where(_run.shape_id == _shape.id, _run.round_at > bindparam("at"))
_CLEARED_AT = (
    # A dataset event has no run.
    select(func.min(func.coalesce(_NEXT_END.scalar_subquery(), _shape.last_at)))
    .select_from(LINKS_WITH_SHAPES)
    .where(_link.dataset_id == bindparam("dataset"), _link.role == WRITE, _link.replaces, ~_READS_ITSELF)
    .where(_shape.runs > 0, _shape.round_at > bindparam("at"), among(_shape.outcome, SUCCEEDED) | _IS_DATASET_EVENT)
)


def cleared_after(db: Db, dataset_id: int, at: int) -> int | None:
    """When a dataset lost what it held at a time, through any job. None if it may still hold that."""
    cleared_at: int | None = db.values(_CLEARED_AT, dataset=dataset_id, at=at)[0]
    return cleared_at
