"""Keep for each job the earliest time at which it can be late, so that finding the late ones reads no others."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import select

from contrail.store import tables as t
from contrail.store.db import Db, among


def _round_before(at: Any) -> Any:
    """When the job's last round began of those that had ended before `at`."""
    run = t.runs.alias()
    latest = select(run.c.round_at).where(run.c.job_id == t.jobs.c.id, run.c.last_at < at).correlate_except(run)
    return latest.order_by(run.c.last_at.desc(), run.c.round_at.desc()).limit(1).scalar_subquery()


_LAST = t.runs.c.round_at
_ROUNDS = (
    select(
        t.jobs.c.id, t.jobs.c.due_at, t.runs.c.state, _LAST, _round_before(_LAST), _round_before(_round_before(_LAST))
    )
    .join_from(t.jobs, t.runs, (t.runs.c.run_id == t.jobs.c.last_run_id) & (t.runs.c.job_id == t.jobs.c.id))
    .where(among(t.jobs.c.id))
)


def refresh(db: Db, job_ids: Collection[int]) -> None:
    found = ((_due_at(*rounds), stored, key) for key, stored, *rounds in db.lookup(_ROUNDS, job_ids))
    db.update(t.jobs, ("due_at",), [(due_at, key) for due_at, stored, key in found if due_at != stored])


def _due_at(state: str, last: int, previous: int | None, earlier: int | None) -> int | None:
    if state in ("FAILED", "ABORTED") or previous is None:
        return None
    if state == "RUNNING":
        return last
    # One long pause may have been an outage, so the shorter of two counts.
    return None if earlier is None else last + min(last - previous, previous - earlier)
