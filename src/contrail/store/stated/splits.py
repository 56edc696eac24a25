"""Names that users keep apart, although the store would merge them. A change counts only after a rebuild."""

from collections.abc import Collection

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.stated import withdrawals


def add(db: Db, names: Collection[DatasetId]) -> None:
    db.insert(t.separations, [(ids.name_id(*name), *name) for name in names])


def remove(db: Db, name_ids: Collection[int]) -> int:
    """Return how many of the names had been split off."""
    found = db.values(select(t.separations.c.id).where(among(t.separations.c.id, name_ids)))
    withdrawals.record(db, [withdrawals.split_key(name_id) for name_id in found])
    return db.delete(t.separations.c.id, found)
