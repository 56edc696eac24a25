"""A job's state is that of its last run, unless another map index of that execution has failed or is still running."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, case, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import among, unindexed
from contrail.store.derive.executions import IS_RETRIED, RETRY

OVERRIDING = ("FAILED", "ABORTED", "RUNNING")
"""The states that one map index gives to its whole task, the worst first."""

_run = t.runs.c
_RANK = case({state: rank for rank, state in enumerate(OVERRIDING)}, value=_run.state)


def _worst_index(parent_run_id: Any, job_id: Any, is_retried: Any = IS_RETRIED) -> Any:
    return (
        select(t.runs)
        .where(_run.parent_run_id == parent_run_id, unindexed(_run.job_id) == job_id, _run.map_index.is_not(None))
        .where(_run.state != "COMPLETED", _run.state != "NEW", ~is_retried)
        .order_by(_RANK, _run.last_at.desc(), _run.run_id.desc())
        .limit(1)
    )


WORST_INDEX_THEN = _worst_index(
    bindparam("parent"), bindparam("job"), IS_RETRIED.where(RETRY.last_at <= bindparam("until"))
).where(_run.last_at <= bindparam("until"))
"""The map index that decided a job's state at a time."""


def of_job(last: Any) -> Any:
    """As SQL, given the columns of an alias of `tables.runs` that holds the job's last run."""
    worst = _worst_index(last.parent_run_id, last.job_id).with_only_columns(_run.state).scalar_subquery()
    return case((last.map_index.is_(None), last.state), else_=func.coalesce(worst, last.state))


def last_run_is(states: Sequence[str]) -> Any:
    """A condition on `tables.jobs`: its very last run has one of these states, whatever other map indexes have."""
    last = select(_run.state).where(_run.run_id == t.jobs.c.last_run_id, unindexed(_run.job_id) == t.jobs.c.id)
    return among(t.jobs.c.state, {*states, *OVERRIDING}) & last.scalar_subquery().in_(states)
