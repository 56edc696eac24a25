"""Derive everything from the log again. Purging and splitting are rebuilds too, so nothing of the old state is left."""

from collections.abc import Collection

from sqlalchemy import select

from contrail.store import aliases, entries, fold, labels, log, naming
from contrail.store import tables as t
from contrail.store.db import Db, among

_BATCH = 2000


def rebuild(db: Db, *, without: Collection[int] = ()) -> int:
    """Erase each event that mentions a job or a name among `without`, and return how many were erased."""
    for table in t.DERIVED:
        db.execute(table.delete())
    labels.clear(db, "facet")
    aliases.restore(db)
    names, unwanted = naming.of_store(db), set(without)
    erased = 0
    rows = log.page(db, limit=_BATCH)
    while rows:
        read = zip(rows, (entries.read_canonical(body, names) for body in log.bodies(db, rows)), strict=True)
        kept, doomed = [], []
        for row, entry in read:
            if row.job_id in unwanted or not unwanted.isdisjoint(entry.mentions.names):
                doomed.append(row)
            else:
                kept.append((row, entry))
        log.erase(db, doomed)
        erased += len(doomed)
        renamed = [(e.piece.job_id, e.piece_id, row.at, row.digest) for row, e in kept if e.piece_id != row.piece_id]
        db.update(t.events, ("job_id", "piece_id"), renamed)
        log.add_pieces(db, list({entry.piece_id: (entry, row.dictionary_id) for row, entry in kept}.values()))
        fold.derive(db, [entry for _, entry in kept])
        rows = log.page(db, after=(rows[-1].at, rows[-1].digest), limit=_BATCH)
    _tidy(db)
    return erased


def purge(db: Db, subject_id: int) -> int:
    """Erase a job or a dataset, all that users stated about it, and every event that names it. Return their number."""
    doomed = {subject_id, *db.values(select(t.names.c.id).where(t.names.c.dataset_id == subject_id))}
    for column in (t.labels.c.subject_id, t.hidden.c.subject_id, t.aliases.c.name_id, t.separations.c.id):
        db.execute(column.table.delete().where(among(column, doomed)))
    db.execute(t.pruned.delete().where(among(t.pruned.c.subject_id, doomed) | among(t.pruned.c.job_id, doomed)))
    return rebuild(db, without=doomed)


def _tidy(db: Db) -> None:
    used = set(db.values(select(t.events.c.dictionary_id).distinct()))
    db.execute(
        t.dictionaries.delete().where(among(t.dictionaries.c.id, set(db.values(select(t.dictionaries.c.id))) - used))
    )
    spaces = {*db.values(select(t.jobs.c.namespace).distinct()), *db.values(select(t.names.c.namespace).distinct())}
    empty = [row.id for row in db.rows(select(t.namespaces)) if row.stated_at is None and row.name not in spaces]
    db.execute(t.namespaces.delete().where(among(t.namespaces.c.id, empty)))
