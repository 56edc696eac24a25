"""Derive the graph from a batch of events, with a number of statements that does not grow with the batch."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from contrail.store import describe, family, identity, log, retirement, subjects, visibility
from contrail.store.db import Db
from contrail.store.entries import Entry
from contrail.store.runs import RunFold
from contrail.store.shapes import Tally


def append(db: Db, entries: Sequence[Entry]) -> int:
    """Log and fold those of the entries that are new, and return how many they were."""
    entries = log.unseen(db, entries)
    jobs = subjects.JobFold(db, entries)
    known = log.known_pieces(db, entries)
    entries = [entry for entry in entries if not (entry.piece_id in known and _was_pruned(entry, jobs))]
    if entries:
        log.append(db, entries, known)
        visibility.reveal_seen(db, entries)
        derive(db, entries, jobs)
    return len(entries)


def derive(db: Db, entries: Sequence[Entry], jobs: subjects.JobFold) -> None:
    newest_first = sorted(entries, key=attrgetter("stamp"), reverse=True)
    names = subjects.fold_names(db, newest_first)
    regrouped, remerged_jobs = identity.regroup(db, identity.merge(db, names))
    describe.datasets(db, names.redescribed | regrouped, entries)

    tally = Tally()
    runs = RunFold(db, tally)
    runs.apply(entries)
    for entry in entries:
        if not entry.run:
            tally.declare(entry.piece_id, entry.piece, entry.at)
    movements = tally.save(db)
    retirement.refresh(db, remerged_jobs | retirement.contested_jobs(db, movements))

    jobs.apply(newest_first, runs.runs.values())
    describe.jobs(db, jobs.redescribed, entries)
    relisted = {shape.job_id for shape, before in movements if shape.tasks_id and shape.round_at != before}
    family.refresh(db, jobs.redescribed | jobs.revived | relisted)


def remerge(db: Db, name_ids: Collection[int]) -> None:
    """Bring everything up to date after a change to the merges of these names."""
    regrouped, job_ids = identity.regroup(db, name_ids)
    describe.datasets(db, regrouped)
    retirement.refresh(db, job_ids)


def _was_pruned(entry: Entry, jobs: subjects.JobFold) -> bool:
    """Such an event adds nothing to the graph, and its run is in the totals already."""
    until = jobs.pruned_until(entry.piece.job_id)
    return until is not None and entry.at <= until
