"""Users' own word on which names are one dataset. It applies to old events as to new ones."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import fold, identity, registry
from contrail.store.parse import naming
from contrail.store.stated import withdrawals
from contrail.support.errors import ContrailError


def add(db: Db, alias: DatasetId, target: DatasetId, *, origin: str = "user") -> None:
    """Make `alias` another name of `target`. Neither need have been seen yet."""
    resolve = naming.of_store(db).resolve
    name, other = resolve(*alias), resolve(*target)
    if name.id == other.id:
        raise ContrailError("the two names are one already: they differ only in spelling or by a partition")
    remove(db, [name.id])
    db.insert(t.aliases, [(name.id, *name.dataset, *other.dataset, origin)])
    _apply(db, db.rows(select(t.aliases).where(t.aliases.c.name_id == name.id)))


def remove(db: Db, name_ids: Collection[int]) -> int:
    """Remove the aliases with these names, and return how many there were."""
    rows = db.rows(select(t.aliases).where(among(t.aliases.c.name_id, name_ids)))
    if not rows:
        return 0
    withdrawals.record(db, [withdrawals.alias_key(row.name_id, _target_id(row), row.origin) for row in rows])
    db.delete(t.aliases.c.name_id, name_ids)
    db.execute(t.merges.delete().where(among(t.merges.c.name_id, name_ids), t.merges.c.kind == "alias"))
    ends = {ids.name_id(*name) for row in rows for name in _ends(row)}
    fold.remerge(db, ends)
    unheard_of = db.values(
        select(t.names.c.id).where(among(t.names.c.id, ends), t.names.c.first_at.is_(None), ~t.names.c.is_merged)
    )
    db.delete(t.names.c.id, unheard_of)
    registry.remove_datasets(db, unheard_of)
    return len(rows)


def restore(db: Db) -> None:
    """Apply every alias to derived tables that have been emptied."""
    _apply(db, db.rows(select(t.aliases)))


def _apply(db: Db, rows: Sequence[Row]) -> None:
    new = registry.ensure_names(db, {name for row in rows for name in _ends(row)})
    db.insert(t.merges, [(row.name_id, "alias", _target_id(row)) for row in rows])
    fold.remerge(db, identity.merge(db, identity.Changes(new=new)) | {row.name_id for row in rows})


def _target_id(row: Row) -> int:
    return ids.name_id(row.target_namespace, row.target_name)


def _ends(row: Row) -> tuple[DatasetId, DatasetId]:
    return DatasetId(row.namespace, row.name), DatasetId(row.target_namespace, row.target_name)
