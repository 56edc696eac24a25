"""Derive the graph from a batch of events, with a number of statements that does not grow with the batch."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from contrail.store.database import changed
from contrail.store.database.db import Db
from contrail.store.derive import (
    ancestry,
    describe,
    identity,
    job_status,
    listing,
    locations,
    other_runs,
    readership,
    retirement,
    scanned,
    shapes,
    steadiness,
    subjects,
    undated,
)
from contrail.store.derive.runs import RunFold
from contrail.store.parse.entries import Entry


def derive(db: Db, entries: Sequence[Entry]) -> None:
    tally = shapes.Tally()
    _derive(db, undated.set_aside(db, entries, tally), tally)


def derive_due(db: Db) -> None:
    """Fold the events from the future whose time has come."""
    while True:
        tally = shapes.Tally()
        entries = undated.take_due(db, tally)
        if not entries:
            return
        _derive(db, entries, tally)


def _derive(db: Db, entries: Sequence[Entry], tally: shapes.Tally) -> None:
    newest_first = sorted(entries, key=attrgetter("stamp"), reverse=True)

    # Names come first, since a shape's links need to know which dataset each name belongs to.
    names = subjects.fold_names(db, newest_first)
    merged = identity.merge(db, names) | locations.fold(db, entries)
    regrouped, jobs_of_moved_names = identity.regroup(db, merged)
    scanned_names = scanned.fold(db, entries)
    dropped_or_back = describe.datasets(db, names.redescribed | regrouped | scanned_names, entries)

    runs = RunFold(db, tally)
    runs.apply(entries)
    for entry in entries:
        is_scanned_dataset = entry.scanned and not entry.job  # which is no write
        if not entry.run and entry.received_at is None and not is_scanned_dataset:
            tally.declare(entry.summary_id, entry.summary, entry.at)
    shape_changes = tally.save(db)

    unfinished = runs.unfinished_executions()
    steady = steadiness.steady_jobs(db, runs.mapped_executions(), shape_changes, unfinished)
    began_or_finished = runs.jobs_affected_by_executions(shape_changes, unfinished)
    by_executions = retirement.with_several_codes(db, began_or_finished - steady)
    by_shapes = retirement.affected_jobs(db, shape_changes, runs.waiting_shapes(unfinished), steady)
    retired_or_back = retirement.refresh(db, jobs_of_moved_names | by_executions | by_shapes)

    jobs = subjects.fold_jobs(db, newest_first, runs.runs.values())
    job_status.refresh(db, {run.job_id for run in runs.runs.values()})
    former_starters = other_runs.scanned_starters(db, jobs.redescribed)
    describe.jobs(db, jobs.redescribed, entries)
    listing.refresh(db, job_ids=jobs.redescribed | jobs.started)
    listed_tasks = {
        shape.job_id for shape, _, before, _ in shape_changes if shape.tasks_id and shape.round_at != before
    }
    in_another_dag = ancestry.refresh(db, jobs.redescribed | jobs.removed | listed_tasks) - jobs.new

    # This needs the jobs' types and parents, which were only just described.
    by_others = other_runs.affected_jobs(db, shape_changes, jobs_of_moved_names, jobs.redescribed, jobs.started)
    by_others |= former_starters
    if by_others:
        retired_or_back |= retirement.refresh(db, by_others)

    changed_jobs = jobs_of_moved_names | in_another_dag | jobs.started
    shown_or_not = scanned.follow(db, entries, regrouped | retired_or_back, by_others)
    readership.follow(db, shape_changes, regrouped | dropped_or_back | retired_or_back | shown_or_not, changed_jobs)
    shapes.remove_unused(db, shape_changes)
    changed.note(db, {entry.summary.job_id for entry in entries} | regrouped)


def remerge(db: Db, name_ids: Collection[int]) -> None:
    """Bring everything up to date after a change to the merges of these names."""
    regrouped, job_ids = identity.regroup(db, name_ids)
    describe.datasets(db, regrouped)
    by_others = other_runs.affected_jobs(db, (), job_ids)
    dataset_ids = regrouped | retirement.refresh(db, {*job_ids, *by_others})
    scanned.hide_withdrawn(db, dataset_ids, by_others)
    readership.refresh(db, dataset_ids, job_ids)
    changed.note(db, {*regrouped, *job_ids})
