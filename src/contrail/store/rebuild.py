"""Derive everything from the log again. A purge is a rebuild too, so nothing of the old state is left."""

from collections.abc import Callable

from sqlalchemy import select

from contrail.store import alerting
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import fold, registry, undated
from contrail.store.log import event_log
from contrail.store.parse import definitions, entries, naming
from contrail.store.parse.entries import Entry
from contrail.store.stated import aliases, consumers, labels, receivers, scans


def rebuild(db: Db, *, erase: Callable[[Row, Entry], bool] | None = None) -> int:
    """Return how many events were erased on the way."""
    for table in t.DERIVED:
        db.execute(table.delete())
    undated.start_rebuild(db)
    labels.clear_derived(db)
    labels.index_again(db)
    aliases.restore(db)
    names = naming.of_store(db)
    erased, last = 0, None
    dictionary_ids: set[int] = set()
    while batch := event_log.read_on(db, last, event_log.between()):
        kept, to_erase = [], []
        for row, body in batch:
            entry = entries.read_entry(body, names)
            if erase and erase(row, entry):
                to_erase.append(row)
                dictionary_ids |= event_log.traces(row, body)
            else:
                kept.append((row, entry))
        event_log.erase(db, to_erase)
        _refold(db, kept)
        erased, last = erased + len(to_erase), batch[-1][0]
    event_log.replace_dictionaries(db, dictionary_ids)
    undated.end_rebuild(db)
    _remove_unused(db)
    return erased


def purge(db: Db, subject_id: int) -> int:
    """Erase a job or a dataset with all that users stated about it, and return how many events went with it.

    A run that named the dataset goes whole: without its COMPLETE it would seem to be running for ever.
    """
    subjects = {subject_id, *registry.names_of(db, [subject_id])}
    shapes = select(t.links.c.shape_id).where(t.links.c.dataset_id == subject_id)
    runs = set(map(tuple, db.rows(select(t.runs.c.run_id, t.runs.c.job_id).where(t.runs.c.shape_id.in_(shapes)))))
    runs |= _runs_with_definitions_of(db, subjects)
    for column in (t.labels.c.subject_id, t.hidden.c.subject_id, t.aliases.c.name_id, t.separations.c.id):
        db.delete(column, subjects)
    db.delete(t.consumers.c.job_id, subjects)
    consumers.forget_reads(db, subjects)
    scans.forget_names(db, subjects)
    receivers.forget_datasets(db, subjects)
    alerting.forget_mentions(db, subjects)
    db.execute(t.pruned.delete().where(among(t.pruned.c.subject_id, subjects) | among(t.pruned.c.job_id, subjects)))

    def concerns_it(row: Row, entry: Entry) -> bool:
        return (row.run_id, row.job_id) in runs or not subjects.isdisjoint([row.job_id, *entry.mentions.names])

    erased = rebuild(db, erase=concerns_it)
    # A consumer's event went if it named the dataset, but the consumer still reads its other datasets.
    consumers.restore(db)
    return erased


def _runs_with_definitions_of(db: Db, subjects: set[int]) -> set[tuple[str, int]]:
    """A run that read a view has named the tables behind it too."""
    names = naming.of_store(db)
    runs = set()
    last = None
    while batch := event_log.read_on(db, last, t.events.c.run_id.is_not(None)):
        for row, body in batch:
            for entry in definitions.listed_in(body, names):
                if not subjects.isdisjoint([entry.summary.job_id, *entry.mentions.names]):
                    runs.add((row.run_id, row.job_id))
        last = batch[-1][0]
    return runs


def _refold(db: Db, events: list[tuple[Row, Entry]]) -> None:
    # After a split, an event may say something else about lineage than when it was logged.
    renamed = [
        (e.summary.job_id, e.summary_id, row.at, row.digest) for row, e in events if e.summary_id != row.piece_id
    ]
    db.update(t.events, ("job_id", "piece_id"), renamed)
    event_log.add_summaries(db, list({entry.summary_id: (entry, row.dictionary_id) for row, entry in events}.values()))
    fold.derive(db, [entry for _, entry in events])


def _remove_unused(db: Db) -> None:
    unused = db.values(select(t.dictionaries.c.id).except_(select(t.events.c.dictionary_id)))
    db.delete(t.dictionaries.c.id, unused)
    in_use = set(db.values(select(t.jobs.c.namespace).union(select(t.names.c.namespace))))
    empty = [row.id for row in db.rows(select(t.namespaces)) if row.stated_at is None and row.name not in in_use]
    db.delete(t.namespaces.c.id, empty)
