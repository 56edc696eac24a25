"""How jobs stood at an earlier time, and the times at which that changed."""

from typing import TypedDict

from contrail.answers.replies import Job, job_json
from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db
from contrail.store.read import runs
from contrail.store.read.rows import JobRow, RunRow, RunState

_MOST_OVERLAPPING = 100
"""Of a job's runs that end after a time, so many are looked at for one that had begun by then."""


class NearestChanges(TypedDict):
    """`before` and `after` are None at either end of the history."""

    before: str | None
    after: str | None


def job_then(db: Db, row: JobRow, at: int | None) -> Job:
    """With the state that it had at a time. A run that had begun and not ended is running."""
    job = job_json(row)
    if at is None:
        return job
    past = runs.of_job(db, row, until=at, limit=1)
    begun = [run for run in runs.ending_after(db, row, at, _MOST_OVERLAPPING) if run.first_at <= at]
    deciding = runs.deciding_run(db, past[0]) if past else None
    if begun:
        current = max(begun, key=lambda run: run.first_at)
        state = _state_then(current, at)
        if deciding and _is_other_failed_index(deciding, begun):
            state = deciding.state
        return {**job, "state": state, "last_run": format_time(current.first_at), "coverage": current.coverage}
    if deciding is None:
        return {**job, "state": None, "last_run": None, "coverage": None}
    return {**job, "state": deciding.state, "last_run": format_time(past[0].last_at), "coverage": past[0].coverage}


def _state_then(run: RunRow, at: int) -> RunState:
    """An event may follow the one that ended a run."""
    has_ended = run.ended_at is not None and run.ended_at <= at
    return run.state if has_ended else "RUNNING"


def _is_other_failed_index(run: RunRow, begun: list[RunRow]) -> bool:
    """A map index that failed decides for its whole task, unless it is being tried again."""
    if run.map_index is None or run.state not in ("FAILED", "ABORTED"):
        return False
    beside = [other.map_index for other in begun if other.parent_run_id == run.parent_run_id]
    return bool(beside) and run.map_index not in beside


def changes_around(db: Db, jobs: list[JobRow], at: str | None) -> NearestChanges:
    """The nearest start or end of a run on each side of a time. The present begins with the last of them."""
    if at is None:
        ends = [job.last_run_at for job in jobs if job.last_run_at is not None]
        if not ends:
            return {"before": None, "after": None}
        clock = max(ends)
    else:
        clock = parse_time(at)
    times: set[int] = set()
    for job in jobs:
        near = runs.of_job(db, job, until=clock, limit=2) + runs.ending_after(db, job, clock, _MOST_OVERLAPPING)
        times.update(time for run in near for time in (run.first_at, run.last_at))
    return {
        "before": format_time(max((time for time in times if time < clock), default=None)),
        "after": format_time(min((time for time in times if time > clock), default=None)),
    }
