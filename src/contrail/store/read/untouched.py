"""The tables and views that a scan has found, and that nothing is known to use."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import false, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.readership import IS_DECLARED, IS_DEFINITION, IS_WRITE
from contrail.store.derive.scanned import DATASET_TYPES
from contrail.store.derive.shapes import LINKS_WITH_JOBS
from contrail.store.read import access, definitions, usage

_PARTITION = DATASET_TYPES["PARTITION"]

_link, _shape, _row = t.links.c, t.shapes.c, t.scanned.c
_SCANNED = access.of_visible_datasets(
    select(t.datasets.c.id, t.datasets.c.type, _row.origin_id)
    .join_from(t.scanned, t.names, t.names.c.id == _row.subject_id)
    .join(t.datasets, t.datasets.c.id == t.names.c.dataset_id)
    .where(_row.digest.is_not(None), ~_row.is_job, t.datasets.c.lifecycle.is_distinct_from("DROP"))
    .order_by(t.datasets.c.namespace, t.datasets.c.name)
)
_USED = select(_link.dataset_id).select_from(LINKS_WITH_JOBS).where(among(_link.dataset_id), ~IS_DEFINITION).distinct()
_IS_STILL_DECLARED = IS_DECLARED & (_link.retired == false())


class Untouched(NamedTuple):
    origin_ids: set[int]
    """Those of the scans that have found it."""
    views: set[int]
    """Those that are made of it. Nothing reads them either."""


def since(db: Db, at: int) -> dict[int, Untouched]:
    """By id, in the order of their names. One that a run has ever written is left out: it is unread, if anything."""
    found: dict[int, Untouched] = {}
    partitions = set()
    for key, dataset_type, origin_id in db.rows(_SCANNED(db)):
        found.setdefault(key, Untouched(set(), set())).origin_ids.add(origin_id)
        if dataset_type == _PARTITION:
            partitions.add(key)

    is_use = IS_WRITE | _IS_STILL_DECLARED | (~IS_DECLARED & (_shape.last_at >= at) & (_shape.runs > 0))
    used = {row[0] for row in db.lookup(_USED.where(is_use), found)}
    used |= usage.read_by_others(db, found.keys() - used, (), at)
    # A partition goes with its table, and a write to it is one to that table.
    used |= _tables_of(db, used & partitions)
    untouched = {key: each for key, each in found.items() if key not in used and key not in partitions}
    for key, above in definitions.read_through(db, untouched).items():
        untouched[key].views.update(view for view, until in above.items() if until >= at and view not in partitions)
    return untouched


def _tables_of(db: Db, partition_ids: Collection[int]) -> set[int]:
    above = definitions.read_through(db, partition_ids)
    candidates = {key for each in above.values() for key in each}
    query = select(t.datasets.c.id).where(among(t.datasets.c.id), t.datasets.c.type.not_in(definitions.VIEWS))
    return {row[0] for row in db.lookup(query, candidates)}
