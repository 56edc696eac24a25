"""Which names are one dataset, as users and origins say. It applies to old events as to new ones."""

from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import fold, identity, registry
from contrail.store.parse import naming
from contrail.store.stated import withdrawals
from contrail.support.errors import ContrailError

ONE_ALREADY = "the two names are one already: they differ only in spelling or by a partition"


def add(db: Db, alias: DatasetId, target: DatasetId) -> None:
    """Make `alias` another name of `target`, on a user's word. Neither need have been seen yet."""
    resolve = naming.of_store(db).resolve
    name, other = resolve(*alias), resolve(*target)
    if name.id == other.id:
        raise ContrailError(ONE_ALREADY)
    earlier = [row for row in _rows(db, [name.id]) if row.origin == origins.USER]
    _change(db, earlier, {name.dataset: other.dataset}, origins.USER)


def remove(db: Db, name_ids: Collection[int], *, origin: str | None = None) -> int:
    """Remove one origin's aliases with these names, or else everyone's. Return how many there were."""
    rows = [row for row in _rows(db, name_ids) if origin in (None, row.origin)]
    _change(db, rows, {}, origins.USER)
    return len(rows)


def replace(db: Db, origin: str, targets: Mapping[DatasetId, DatasetId]) -> None:
    """Make these the origin's only aliases. The names are resolved already."""
    known = {_ends(row): row for row in db.rows(select(t.aliases).where(t.aliases.c.origin == origin))}
    outdated = [row for (name, target), row in known.items() if targets.get(name) != target]
    new = {name: target for name, target in targets.items() if (name, target) not in known}
    _change(db, outdated, new, origin)


def restore(db: Db) -> None:
    """Apply every alias to derived tables that have been emptied."""
    in_force = origins.aliases_in_force(db.rows(select(t.aliases)))
    _apply(db, list(in_force.values()))


def _rows(db: Db, name_ids: Collection[int]) -> Sequence[Row]:
    return db.rows(select(t.aliases).where(among(t.aliases.c.name_id, name_ids)))


def _change(db: Db, removed: Sequence[Row], added: Mapping[DatasetId, DatasetId], origin: str) -> None:
    """Remove rows, and add some of this origin. The graph follows where that changes which target counts."""
    new_rows = [(ids.name_id(*name), *name, *target, origin) for name, target in added.items()]
    name_ids = {row.name_id for row in removed} | {ids.name_id(*name) for name in added}
    before = _links_in_force(db, name_ids)

    by_hand = [row for row in removed if row.origin == origins.USER]
    withdrawals.record(db, [withdrawals.alias_key(row.name_id, _target_id(row)) for row in by_hand])
    db.remove(t.aliases, [(row.name_id, row.origin) for row in removed])
    db.insert(t.aliases, new_rows)

    after = _links_in_force(db, name_ids)
    ended = [row for link, row in before.items() if link not in after]
    if ended:
        _undo(db, ended)
    begun = [row for link, row in after.items() if link not in before]
    if begun:
        _apply(db, begun)


def _links_in_force(db: Db, name_ids: Collection[int]) -> dict[tuple[DatasetId, DatasetId], Row]:
    return {_ends(row): row for row in origins.aliases_in_force(_rows(db, name_ids)).values()}


def _undo(db: Db, rows: Sequence[Row]) -> None:
    name_ids = [row.name_id for row in rows]
    db.execute(t.merges.delete().where(among(t.merges.c.name_id, name_ids), t.merges.c.kind == "alias"))
    ends = {ids.name_id(*name) for row in rows for name in _ends(row)}
    fold.remerge(db, ends)
    unheard_of = db.values(
        select(t.names.c.id).where(among(t.names.c.id, ends), t.names.c.first_at.is_(None), ~t.names.c.is_merged)
    )
    db.delete(t.names.c.id, unheard_of)
    registry.remove_datasets(db, unheard_of)


def _apply(db: Db, rows: Sequence[Row]) -> None:
    new = registry.ensure_names(db, {name for row in rows for name in _ends(row)})
    db.insert(t.merges, [(row.name_id, "alias", _target_id(row)) for row in rows])
    fold.remerge(db, identity.merge(db, identity.Changes(new=new)) | {row.name_id for row in rows})


def _target_id(row: Row) -> int:
    return ids.name_id(row.target_namespace, row.target_name)


def _ends(row: Row) -> tuple[DatasetId, DatasetId]:
    return DatasetId(row.namespace, row.name), DatasetId(row.target_namespace, row.target_name)
