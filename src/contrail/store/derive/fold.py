"""Derive the graph from a batch of events, with a number of statements that does not grow with the batch."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from contrail.store.database.db import Db
from contrail.store.derive import ancestry, describe, identity, job_status, readership, retirement, shapes, subjects
from contrail.store.derive.runs import RunFold
from contrail.store.log import duplicates, event_log
from contrail.store.parse.entries import Entry
from contrail.store.stated import visibility


def append(db: Db, entries: Sequence[Entry]) -> int:
    """Log and fold those of the entries that are new, and return how many they were."""
    entries = duplicates.unseen(db, entries)
    if entries:
        event_log.append(db, entries)
        visibility.reveal_seen(db, entries)
        derive(db, entries)
    return len(entries)


def derive(db: Db, entries: Sequence[Entry]) -> None:
    newest_first = sorted(entries, key=attrgetter("stamp"), reverse=True)
    names = subjects.fold_names(db, newest_first)
    regrouped, remerged_jobs = identity.regroup(db, identity.merge(db, names))
    dropped_or_back = describe.datasets(db, names.redescribed | regrouped, entries)

    tally = shapes.Tally()
    runs = RunFold(db, tally)
    runs.apply(entries)
    for entry in entries:
        if not entry.run:
            tally.declare(entry.piece_id, entry.piece, entry.at)
    movements = tally.save(db)
    are_open = runs.open_rounds()
    tipped = retirement.with_several_codes(db, runs.tipped_jobs(movements, are_open))
    contested = retirement.contested_jobs(db, movements, runs.waiting_shapes(are_open))
    retirement.refresh(db, remerged_jobs | tipped | contested)

    jobs = subjects.fold_jobs(db, newest_first, runs.runs.values())
    job_status.refresh(db, {run.job_id for run in runs.runs.values()})
    describe.jobs(db, jobs.redescribed, entries)
    relisted = {shape.job_id for shape, before, _ in movements if shape.tasks_id and shape.round_at != before}
    adopted = ancestry.refresh(db, jobs.redescribed | jobs.removed | relisted) - jobs.new
    readership.follow(db, movements, regrouped | dropped_or_back, remerged_jobs | adopted | jobs.started)
    shapes.remove_unused(db, movements)


def remerge(db: Db, name_ids: Collection[int]) -> None:
    """Bring everything up to date after a change to the merges of these names."""
    regrouped, job_ids = identity.regroup(db, name_ids)
    describe.datasets(db, regrouped)
    retirement.refresh(db, job_ids)
    readership.refresh(db, regrouped, job_ids)
