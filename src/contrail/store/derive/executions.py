"""The runs of one job under one parent run count together, as the tries and map indexes of a DAG run do.

Map indexes retire edges only once the last try of each is sound. While one has failed, none takes the settled shape;
otherwise one takes it for all that say the same. An unfinished one changes no shape, since a round whose indexes run
in turn would be rewritten with every event: `retirement` asks which rounds are open.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import bindparam, case, exists, func, select, tuple_

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed

Round = tuple[str, int]
"""The id of the parent run, and that of the job."""


def _order_of_tries(run: Any) -> Any:
    return tuple_(func.coalesce(run.try_number, 0), run.first_at, run.run_id)


_run, RETRY = t.runs.c, t.runs.alias("retry").c
_ROUND = (_run.parent_run_id, _run.job_id)
_IS_MEMBER = among(_run.parent_run_id) & among(unindexed(_run.job_id), name="jobs")
_MEMBERS = select(t.runs).where(_IS_MEMBER)
_BEGINNINGS = select(*_ROUND, func.min(_run.first_at)).where(_IS_MEMBER).group_by(*_ROUND)
IS_RETRIED = exists().where(
    *(RETRY[name] == _run[name] for name in ("parent_run_id", "job_id", "map_index")),
    _order_of_tries(RETRY) > _order_of_tries(_run),
)
_IS_UNSOUND = _run.ever_failed | (_run.coverage != "full")
_HELD_BACK = select(*_ROUND).where(_IS_MEMBER, _run.map_index.is_not(None), _IS_UNSOUND, ~IS_RETRIED).distinct()
_STANDING_IN = func.max(case((_run.shape_id == _run.settled_id, _run.run_id)))
_ALIKE = (
    select(*_ROUND, func.min(_run.run_id), _STANDING_IN)
    .where(_IS_MEMBER, _run.settled_id.is_not(None))
    .group_by(*_ROUND, _run.settled_id)
)
_UNSETTLED = _ALIKE.having(_STANDING_IN.is_distinct_from(func.min(_run.run_id)))
_SETTLED = select(*_ROUND, _run.run_id).where(_IS_MEMBER, _run.shape_id == _run.settled_id)
_OPEN = (
    select(_run.job_id, _run.round_at)
    .join_from(t.shapes, t.runs, _run.shape_id == t.shapes.c.id)
    .where(among(t.shapes.c.job_id), t.shapes.c.outcome == "running")
    .where(unindexed(_run.map_index).is_not(None), _run.parent_run_id.concat("").is_not(None), ~IS_RETRIED)
    .distinct()
)
_LAST_CLOSED = select(func.max(_run.round_at)).where(
    _run.shape_id == t.shapes.c.id, _run.settled_id.is_(None) | ~among(unindexed(_run.round_at))
)
_SETTLED_BEFORE = select(t.shapes.c.id, _LAST_CLOSED.scalar_subquery()).where(
    t.shapes.c.job_id == bindparam("job"), t.shapes.c.outcome == "settled", among(t.shapes.c.round_at)
)


def open_rounds(db: Db, job_ids: Collection[int]) -> set[tuple[int, int]]:
    """Those with an unfinished map index, by job and by the time when they began."""
    return set(map(tuple, db.lookup(_OPEN, job_ids)))


def settled_before(db: Db, job_ids: Collection[int]) -> dict[int, int | None]:
    """For each settled shape whose last round is open, when the last one began that is not."""
    times = defaultdict(list)
    for job_id, at in open_rounds(db, job_ids):
        times[job_id].append(at)
    return {key: at for job_id in times for key, at in db.lookup(_SETTLED_BEFORE, times[job_id], job=job_id)}


def beginnings(db: Db, rounds: Collection[Round]) -> dict[Round, int]:
    """Of those that have a stored run."""
    return {row[:2]: row[2] for row in _of(db, _BEGINNINGS, rounds)}


def members(db: Db, rounds: Collection[Round]) -> list[Row]:
    return [row for row in _lookup(db, _MEMBERS, rounds) if (row.parent_run_id, row.job_id) in rounds]


def settle(db: Db, rounds: Collection[Round]) -> dict[tuple[str, int], bool]:
    """The stored runs, by id and job, that are to take their settled shape or to leave it."""
    held_back = {row[:2] for row in _of(db, _HELD_BACK, rounds)}
    changes = {(run_id, job_id): False for _, job_id, run_id in _of(db, _SETTLED, held_back)}
    for _, job_id, first, standing_in in _of(db, _UNSETTLED, set(rounds) - held_back):
        changes[first, job_id] = True
        if standing_in:
            changes[standing_in, job_id] = False
    return changes


def _of(db: Db, query: Any, rounds: Collection[Round]) -> list[Row]:
    return [row for row in _lookup(db, query, rounds) if row[:2] in rounds]


def _lookup(db: Db, query: Any, rounds: Collection[Round]) -> Sequence[Row]:
    return db.lookup(query, {parent for parent, _ in rounds}, jobs={job_id for _, job_id in rounds})
