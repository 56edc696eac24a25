"""Hide jobs, datasets and namespaces from every answer, and bring them back. Their events stay as they are."""

from collections.abc import Collection, Sequence

from sqlalchemy import select, true

from contrail.store.database import changed, ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import listing, readership, registry, scanned
from contrail.store.parse.entries import Entry
from contrail.store.stated import withdrawals

_UNTIL_SEEN = select(t.hidden.c.subject_id).where(t.hidden.c.until_seen == true())


def hide(db: Db, subject_ids: Collection[int], *, origin: str = origins.USER, until_seen: bool = False) -> None:
    """With `until_seen`, the next new event that names a subject brings it back, as Marquez's DELETE has it."""
    db.insert(t.hidden, [(key, origin, until_seen) for key in set(subject_ids)], replace=True)
    _mark(db, {*subject_ids, *registry.dataset_ids(db, subject_ids).values()}, hidden=True)


def unhide(db: Db, subject_ids: Collection[int]) -> None:
    dataset_ids = registry.dataset_ids(db, subject_ids).values()
    revealed = {*subject_ids, *registry.names_of(db, dataset_ids)}
    rows = db.rows(select(t.hidden).where(among(t.hidden.c.subject_id, revealed)))
    by_hand = [row for row in rows if row.origin == origins.USER]
    withdrawals.record(db, [withdrawals.hidden_key(row.subject_id, row.until_seen) for row in by_hand])
    db.delete(t.hidden.c.subject_id, revealed)
    _mark(db, {*subject_ids, *dataset_ids}, hidden=False)


def reveal_seen(db: Db, entries: Sequence[Entry]) -> None:
    if not db.first(_UNTIL_SEEN):
        return
    names = {key: name for entry in entries for key, name in entry.mentions.names.items()}
    namespaces = {name.namespace for name in names.values()} | {entry.job.namespace for entry in entries if entry.job}
    seen = {*names, *(entry.summary.job_id for entry in entries), *map(ids.namespace_id, namespaces)}
    seen.update(registry.dataset_ids(db, names).values())
    revealed = db.values(_UNTIL_SEEN.where(among(t.hidden.c.subject_id, seen)))
    if revealed:
        unhide(db, revealed)


def _mark(db: Db, subject_ids: Collection[int], *, hidden: bool) -> None:
    for table in (t.datasets, t.jobs):
        db.execute(table.update().where(among(table.c.id, subject_ids)).values(hidden=hidden))
    listing.refresh(db, subject_ids, subject_ids)
    if not hidden:
        scanned.hide_withdrawn(db, subject_ids, subject_ids)
        changed.note_with_jobs(db, subject_ids)
    readership.refresh(db, subject_ids, subject_ids)
