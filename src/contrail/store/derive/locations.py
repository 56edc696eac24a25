"""Which tables each folder belongs to.

A table keeps every folder that it has had, so that those who read an earlier one still depend on it. It loses a folder
only to another table that takes it over. Tables that use one folder at the same time are one dataset.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import func, select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.parse.entries import Entry

_location = t.locations.c
_other = t.locations.alias("other").c


def _last_seen(table_id: Any) -> Any:
    return select(func.max(_other.last_at)).where(_other.table_id == table_id).scalar_subquery()


_OF_FOLDERS = select(t.locations, _last_seen(_location.table_id)).where(among(_location.folder_id))
_PRESENT_FOLDERS = (
    select(_location.folder_id)
    .join_from(t.names, t.locations, _location.table_id == t.names.c.id)
    .where(among(t.names.c.id), _location.last_at == _last_seen(t.names.c.id))
)
_MERGES = select(t.merges).where(among(t.merges.c.other_id), t.merges.c.kind == "symlink")


class _Stay(Struct, gc=False):
    """A row of `tables.locations`: the time in which events said that a table lay in a folder."""

    folder_id: int
    table_id: int
    catalog_id: int
    first_at: int
    last_at: int
    is_written: bool


def fold(db: Db, entries: Sequence[Entry]) -> set[int]:
    """Bring the merges of tables and folders up to date, and return the names at both ends of those that changed."""
    said = [(entry, key, location) for entry in entries for key, location in entry.mentions.locations.items()]
    if not said:
        return set()
    table_ids = {table_id for _, (table_id, _), _ in said}
    folder_ids = {folder_id for _, (_, folder_id), _ in said}
    stays = {(row.table_id, row.folder_id): _Stay(*row[:-1]) for row in db.lookup(_OF_FOLDERS, folder_ids)}
    # A table may be leaving these, which frees them for others.
    folder_ids.update(row.folder_id for row in db.lookup(_PRESENT_FOLDERS, table_ids))

    changed = {}
    for entry, key, location in said:
        table_id, folder_id = key
        at, _, _ = entry.stamp
        if key not in stays:
            catalog_id = ids.namespace_id(location.table.namespace)
            stays[key] = _Stay(folder_id, table_id, catalog_id, entry.first_at, at, False)
        stay = changed[key] = stays[key]
        stay.first_at = min(stay.first_at, entry.first_at)
        stay.last_at = max(stay.last_at, at)
        stay.is_written |= location.is_written and entry.job is not None
    db.insert(t.locations, map(astuple, changed.values()), replace=True)
    return _merge(db, folder_ids)


def _merge(db: Db, folder_ids: Collection[int]) -> set[int]:
    by_folder = defaultdict(list)
    for *row, table_last_at in db.lookup(_OF_FOLDERS, folder_ids):
        stay = _Stay(*row)
        by_folder[stay.folder_id].append((stay, table_last_at > stay.last_at))
    wanted = set()
    for stays in by_folder.values():
        for stay, has_left in stays:
            if not any(_takes_over(other, stay, has_left) for other, _ in stays):
                wanted.add((stay.table_id, "symlink", stay.folder_id))

    stored = set(map(tuple, db.lookup(_MERGES, folder_ids)))
    db.remove(t.merges, stored - wanted)
    db.insert(t.merges, wanted - stored)
    return {key for table_id, _, folder_id in stored ^ wanted for key in (table_id, folder_id)}


def _takes_over(other: _Stay, stay: _Stay, has_left: bool) -> bool:
    if other.last_at <= stay.last_at:
        return False
    came_after = other.first_at > stay.last_at
    if other.catalog_id != stay.catalog_id:
        return has_left and came_after  # or else it is the same table, as another catalog names it
    # One that only reads the folder is laid over the data of the table that is there.
    return has_left or (came_after and other.is_written)
