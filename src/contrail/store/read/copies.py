"""Where data is that an edge once copied: it stays in its target until that is overwritten, truncated or dropped."""

from collections.abc import Collection

from sqlalchemy import exists, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, unindexed
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, READ, SUCCEEDED, WRITE

_link, _shape = t.links.c, t.shapes.c
_input = t.links.alias("input").c

# What is rewritten from its own content may well keep it.
_READS_ITSELF = exists().where(
    _input.flow_id == _link.flow_id, _input.role == READ, unindexed(_input.dataset_id) == _link.dataset_id
)
_IS_DATASET_EVENT = (_shape.outcome == "declared") & (_link.job_id == _link.name_id)
_CLEARED_AT = (
    select(_link.dataset_id, func.max(_shape.round_at))
    .select_from(LINKS_WITH_SHAPES)
    .where(among(_link.dataset_id), _link.role == WRITE, _link.replaces, _shape.runs > 0, ~_READS_ITSELF)
    .where(among(_shape.outcome, SUCCEEDED) | _IS_DATASET_EVENT)
    .group_by(_link.dataset_id)
)
_WRITES = (
    select(_link.flow_id, _link.dataset_id, _shape.last_at)
    .select_from(LINKS_WITH_SHAPES)
    .where(among(_link.flow_id), _link.role == WRITE, _shape.outcome != "declared", ~_link.is_corrected)
)


def remaining(db: Db, flow_ids: Collection[int]) -> set[tuple[int, int]]:
    """The outputs that may still hold what these flows wrote, by flow and dataset. Any job may have cleared one."""
    writes = db.lookup(_WRITES, flow_ids)
    cleared_at = dict(map(tuple, db.lookup(_CLEARED_AT, {write.dataset_id for write in writes})))
    return {
        (flow_id, dataset_id)
        for flow_id, dataset_id, written_at in writes
        if cleared_at.get(dataset_id, written_at) <= written_at
    }
