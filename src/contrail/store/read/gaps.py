"""The gaps that jobs have now, or had at a time.

A gap stays while the code of its run is current, since a quiet day says nothing about a busy one. It goes once a later
run of other code has succeeded. That run's own gaps take its place. The gaps of a scan go when it gives way.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import bindparam, case, func, select

from contrail.model.gaps import ANYWHERE, Gap
from contrail.store.database import gap_lists, ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive import giving_way
from contrail.store.derive.versions import NEVER_SUPERSEDED, Code, Success, Versions
from contrail.store.read import access

_END_OF_TIME = 1 << 62

_shape = t.shapes.c
_IN_USE = (_shape.runs > 0) & (_shape.first_at <= bindparam("at"))
_WITH_JOBS = t.shapes.join(t.jobs, t.jobs.c.id == _shape.job_id)
_WITH_GAPS = access.of_visible_jobs(
    select(_shape.job_id)
    .select_from(_WITH_JOBS)
    .where(among(_shape.job_id), unindexed(_shape.gaps_id).is_not(None), _IN_USE)
    .distinct()
)
_BY_SCOPE = (
    select(_shape.job_id)
    .join_from(t.gap_scopes, t.shapes, _shape.gaps_id == t.gap_scopes.c.gaps_id)
    .where(among(t.gap_scopes.c.scope_key), _IN_USE)
    .distinct()
)


def _last_uses(round_at: Any) -> Any:
    """A job's runs, by all that decides whose gaps are current."""
    alike = (
        _shape.job_id,
        _shape.source,
        _shape.sql_hash,
        _shape.parts_id,
        _shape.gaps_id,
        _shape.outcome,
        _shape.is_sound,
        _shape.origin_id,
    )
    times = (func.min(_shape.first_at).label("first_at"), func.max(round_at).label("used_at"))
    return select(*alike, *times).where(among(_shape.job_id), _IN_USE).group_by(*alike)


_LAST_RUN_THEN = select(func.max(t.runs.c.round_at)).where(
    t.runs.c.shape_id == _shape.id, t.runs.c.round_at <= bindparam("at"), t.runs.c.last_at <= bindparam("at")
)
_USES_NOW = _last_uses(_shape.round_at)
_USES_THEN = _last_uses(
    case((_shape.last_at <= bindparam("at"), _shape.round_at), else_=_LAST_RUN_THEN.scalar_subquery())
)


def of_jobs(db: Db, job_ids: Collection[int], at: int | None = None) -> dict[int, list[Gap]]:
    """For those of the jobs that the reader may see, and that have gaps. A task that has left its DAG keeps them."""
    until = _END_OF_TIME if at is None else at
    with_gaps = [row.job_id for row in db.lookup(_WITH_GAPS(db), job_ids, at=until)]
    uses = defaultdict(list)
    for row in db.lookup(_USES_NOW if at is None else _USES_THEN, with_gaps, at=until):
        if row.used_at is not None:
            uses[row.job_id].append(row)
    every_use = [use for rows in uses.values() for use in rows]
    successes = [Success(use.job_id, use.first_at, Code.of_shape(use)) for use in every_use if _is_success(use)]
    versions = Versions(db, map(Code.of_shape, every_use), successes)
    current = {job_id: _current_lists(job_id, rows, versions) for job_id, rows in uses.items()}
    lists = gap_lists.load(db, {key for keys in current.values() for key in keys})
    return {
        job_id: sorted({gap for key in keys for gap in lists[key]}, key=repr)
        for job_id, keys in current.items()
        if keys
    }


def naming(db: Db, namespaces: Collection[str], at: int | None = None) -> dict[int, list[Gap]]:
    """The jobs with a gap whose scope names one of these namespaces, each with those gaps. Being open is not enough."""
    # There are about as many entries as systems, however many jobs have gaps.
    entries = {key: Gap("", systems=(entry,)) for key, entry in db.rows(select(t.scope_entries))}
    keys = [key for key, scope in entries.items() if any(map(scope.names, namespaces))]
    found = {}
    for job_id, gaps in _with_scope(db, keys, at).items():
        named = [gap for gap in gaps if any(map(gap.names, namespaces))]
        if named:
            found[job_id] = named
    return found


def open_gaps(db: Db, at: int | None = None) -> dict[int, list[Gap]]:
    """The jobs with a gap that may have reached anything, each with those gaps."""
    found = {}
    for job_id, gaps in _with_scope(db, [ids.key(ANYWHERE)], at).items():
        still_open = [gap for gap in gaps if gap.is_open]
        if still_open:
            found[job_id] = still_open
    return found


def _with_scope(db: Db, keys: Collection[int], at: int | None) -> dict[int, list[Gap]]:
    rows = db.lookup(_BY_SCOPE, keys, at=_END_OF_TIME if at is None else at)
    return of_jobs(db, [row.job_id for row in rows], at)


def _current_lists(job_id: int, uses: Sequence[Row], versions: Versions) -> set[int]:
    dated = [use for use in uses if use.outcome != "undated"]
    dated.sort(key=attrgetter("used_at"))
    last_use = {Code.of_shape(use).main: use.used_at for use in dated}
    successes = [use for use in reversed(dated) if _is_success(use)]

    current = {use.gaps_id for use in giving_way.standing(uses) if use.gaps_id}
    for use in uses:
        if not use.gaps_id or use.gaps_id in current or use.origin_id:
            continue
        code = Code.of_shape(use)
        used_at = last_use.get(code.main, NEVER_SUPERSEDED) if use.outcome == "undated" else use.used_at
        later = (Code.of_shape(success) for success in successes if success.used_at > used_at)
        if not any(versions.has_other_program(job_id, code, other) for other in later):
            current.add(use.gaps_id)
    return current


def _is_success(use: Row) -> bool:
    return bool(use.is_sound) and Code.of_shape(use).main is not None
