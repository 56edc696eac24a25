"""Keep each job's state and the earliest time at which it can be late, so that indexes find what is wrong."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import states


def _execution_before(at: Any) -> Any:
    """When the job's last execution began of those that had ended before `at`."""
    run = t.runs.alias()
    latest = select(run.c.round_at).where(run.c.job_id == t.jobs.c.id, run.c.last_at < at).correlate_except(run)
    return latest.order_by(run.c.last_at.desc(), run.c.round_at.desc()).limit(1).scalar_subquery()


_last = t.runs.alias("last")
_PREVIOUS = _execution_before(_last.c.round_at)
_LAST_EXECUTIONS = (
    select(t.jobs.c.id, t.jobs.c.state, t.jobs.c.due_at, states.of_job(_last.c))
    .add_columns(_last.c.round_at, _PREVIOUS, _execution_before(_PREVIOUS))
    .join_from(t.jobs, _last, (_last.c.run_id == t.jobs.c.last_run_id) & (_last.c.job_id == t.jobs.c.id))
    .where(among(t.jobs.c.id))
)


def refresh(db: Db, job_ids: Collection[int]) -> None:
    changed_states = []
    changed_times = []
    for key, stored_state, stored_due_at, state, *starts in db.lookup(_LAST_EXECUTIONS, job_ids):
        if state != stored_state:
            changed_states.append((state, key))
        due_at = _due_at(state, *starts)
        if due_at != stored_due_at:
            changed_times.append((due_at, key))
    # Apart, since setting an indexed column costs as much when its value stays.
    db.update(t.jobs, ("state",), changed_states)
    db.update(t.jobs, ("due_at",), changed_times)


def _due_at(state: str, last: int, previous: int | None, earlier: int | None) -> int | None:
    """From when its last three executions began."""
    if state in ("FAILED", "ABORTED") or previous is None:
        return None
    if state == "RUNNING":
        return last
    # One long pause may have been an outage, so the shorter of two counts.
    return None if earlier is None else last + min(last - previous, previous - earlier)
