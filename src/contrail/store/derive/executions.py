"""An execution is the runs of one job under one parent run: the tries and map indexes of a task in one DAG run.

The column `round_at` holds when a run's execution began.

Map indexes retire edges only once the last try of each is sound: it never failed. While one is
not, none takes the settled shape. Otherwise one run takes that shape for all that say the same. An unfinished index
changes no shape, since an execution whose indexes run in turn would be rewritten with every event. In place of that,
`retirement` asks which executions are unfinished.

An index's event reads the other indexes inside the database. It rewrites them all only if it is the earliest so far, or
if each has a shape of its own and this is the only failure, or the retry of that.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import bindparam, case, exists, func, select, tuple_

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed

ExecutionKey = tuple[str, int]
"""The id of the parent run, and that of the job."""
ExecutionStart = tuple[int, int]
"""The id of the job, and when the execution began."""


def _order_of_tries(run: Any) -> Any:
    return tuple_(func.coalesce(run.try_number, 0), run.first_at, run.run_id)


_run = t.runs.c
RETRY = t.runs.alias("retry").c
_KEY = (_run.parent_run_id, _run.job_id)
_IS_MEMBER = among(_run.parent_run_id) & among(unindexed(_run.job_id), name="jobs")
_MEMBERS = select(t.runs).where(_IS_MEMBER)
_BEGINNINGS = select(*_KEY, func.min(_run.first_at)).where(_IS_MEMBER).group_by(*_KEY)
IS_RETRIED = exists().where(
    *(RETRY[name] == _run[name] for name in ("parent_run_id", "job_id", "map_index")),
    _order_of_tries(RETRY) > _order_of_tries(_run),
)
_UNSOUND_EXECUTIONS = (
    select(*_KEY).where(_IS_MEMBER, _run.map_index.is_not(None), _run.ever_failed, ~IS_RETRIED).distinct()
)
_SETTLED_RUN_ID = func.max(case((_run.shape_id == _run.settled_id, _run.run_id)))
_ALIKE = (
    select(*_KEY, func.min(_run.run_id), _SETTLED_RUN_ID)
    .where(_IS_MEMBER, _run.settled_id.is_not(None))
    .group_by(*_KEY, _run.settled_id)
)
_UNSETTLED = _ALIKE.having(_SETTLED_RUN_ID.is_distinct_from(func.min(_run.run_id)))
_SETTLED = select(*_KEY, _run.run_id).where(_IS_MEMBER, _run.shape_id == _run.settled_id)
_UNFINISHED = (
    select(_run.job_id, _run.round_at)
    .join_from(t.shapes, t.runs, _run.shape_id == t.shapes.c.id)
    .where(among(t.shapes.c.job_id), t.shapes.c.outcome == "running", t.shapes.c.round_at.is_not(None))
    .where(unindexed(_run.map_index).is_not(None), _run.parent_run_id.concat("").is_not(None), ~IS_RETRIED)
    .distinct()
)
_LAST_FINISHED = select(func.max(_run.round_at)).where(
    _run.shape_id == t.shapes.c.id, _run.settled_id.is_(None) | ~among(unindexed(_run.round_at))
)
_SETTLED_BEFORE = select(t.shapes.c.id, _LAST_FINISHED.scalar_subquery()).where(
    t.shapes.c.job_id == bindparam("job"), t.shapes.c.outcome == "settled", among(t.shapes.c.round_at)
)


def unfinished(db: Db, job_ids: Collection[int]) -> set[ExecutionStart]:
    """The executions of these jobs that have an unfinished map index."""
    return set(map(tuple, db.lookup(_UNFINISHED, job_ids)))


def settled_before(db: Db, job_ids: Collection[int]) -> dict[int, int | None]:
    """For each settled shape whose last execution is unfinished, when the last one began that is not."""
    times = defaultdict(list)
    for job_id, at in unfinished(db, job_ids):
        times[job_id].append(at)
    found: dict[int, int | None] = {}
    for job_id, unfinished_at in times.items():
        found.update(map(tuple, db.lookup(_SETTLED_BEFORE, unfinished_at, job=job_id)))
    return found


def beginnings(db: Db, executions: Collection[ExecutionKey]) -> dict[ExecutionKey, int]:
    """Of those that have a stored run."""
    return {row[:2]: row[2] for row in _of(db, _BEGINNINGS, executions)}


def members(db: Db, executions: Collection[ExecutionKey]) -> list[Row]:
    return [row for row in _lookup(db, _MEMBERS, executions) if (row.parent_run_id, row.job_id) in executions]


def settle(db: Db, executions: Collection[ExecutionKey]) -> dict[tuple[str, int], bool]:
    """The stored runs, by id and job, that are to take their settled shape or to leave it."""
    unsound = {row[:2] for row in _of(db, _UNSOUND_EXECUTIONS, executions)}
    changes = {(run_id, job_id): False for _, job_id, run_id in _of(db, _SETTLED, unsound)}
    # Of the runs that say the same, the one with the lowest id takes the shape, whatever the order of events.
    for _, job_id, first, settled_run_id in _of(db, _UNSETTLED, set(executions) - unsound):
        changes[first, job_id] = True
        if settled_run_id:
            changes[settled_run_id, job_id] = False
    return changes


def _of(db: Db, query: Any, executions: Collection[ExecutionKey]) -> list[Row]:
    """The query pairs every parent run with every job, so it finds some executions besides these."""
    return [row for row in _lookup(db, query, executions) if row[:2] in executions]


def _lookup(db: Db, query: Any, executions: Collection[ExecutionKey]) -> Sequence[Row]:
    return db.lookup(query, {parent for parent, _ in executions}, jobs={job_id for _, job_id in executions})
