"""Tell that a batch changes none of a job's retired links, without reading the job's history.

That is so where its newest execution only repeats the one before it: same code, same gaps, same kinds of evidence, and
no output of older code that the one before did not write too. Whatever the newest could supersede under the rule in
`succession`, the one before has superseded already.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, get_args

from sqlalchemy import bindparam, case, exists, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive.executions import ExecutionStart
from contrail.store.derive.shapes import LINKS_WITH_SHAPES, READ, WRITE, Outcome, ShapeChange

_shape, _link, _run = t.shapes.c, t.links.c, t.runs.c
_job: Any = bindparam("job")
_previous: Any = bindparam("previous")
_newest: Any = bindparam("newest")

_PREVIOUS = select(_run.round_at).where(_run.job_id == _job, _run.last_at < _newest).order_by(_run.last_at.desc())
_IS_SETTLED = (_shape.job_id == _job) & (_shape.outcome == "settled")
_RECENT = (
    select(_shape.outcome, _shape.round_at, _shape.code, _shape.parts_id, _shape.gaps_id)
    .where(_shape.job_id == _job, _shape.outcome.in_(get_args(Outcome)), _shape.round_at >= _previous)
    .distinct()
)


def _ran_before(shape_id: Any) -> Any:
    return exists().where(_run.shape_id == shape_id, _run.round_at == _previous)


def _has_link(condition: Any) -> Any:
    return func.max(case((condition, 1), else_=0))


_REPEATED = select(_shape.id).where(_IS_SETTLED, _shape.round_at >= _previous, _ran_before(_shape.id))
_BEGAN_UNFINISHED = select(_shape.id).where(_IS_SETTLED, _shape.round_at == _newest, among(_shape.first_at))
_IS_DECLARED = _link.evidence == "declared"
_EVIDENCE = (
    select(_has_link(_IS_DECLARED), _has_link(_IS_DECLARED & (_link.role == WRITE)))
    .add_columns(_has_link((_link.evidence == "inferred") & (_link.role == READ)))
    .select_from(LINKS_WITH_SHAPES)
    .where(_IS_SETTLED, _shape.round_at >= _previous)
    .group_by(_link.shape_id)
    .distinct()
)

_outputs = (
    select(_link.dataset_id)
    .select_from(LINKS_WITH_SHAPES)
    .where(_IS_SETTLED, _shape.round_at == _newest, _link.role.concat("") == WRITE)
    .distinct()
    .subquery()
)
_WRITERS = (
    select(_link.shape_id)
    .select_from(LINKS_WITH_SHAPES)
    .where(_link.dataset_id == _outputs.c.dataset_id, _link.role == WRITE, unindexed(_link.job_id) == _job)
)
_IS_OTHER_CODE = _shape.code.is_distinct_from(bindparam("code")) | _shape.parts_id.is_distinct_from(bindparam("parts"))
_TAKEN_OVER = select(_outputs.c.dataset_id).where(
    ~_WRITERS.where(_shape.outcome == "settled", _ran_before(_shape.id)).exists(),
    _WRITERS.where(_IS_OTHER_CODE).exists(),
)


def steady_jobs(
    db: Db,
    executions: Mapping[int, Collection[int]],
    shape_changes: Iterable[ShapeChange],
    unfinished: Collection[ExecutionStart],
) -> set[int]:
    """`executions` has, for each job to look at, when those began that the batch has touched."""
    changes = defaultdict(list)
    for change in shape_changes:
        if change.shape.job_id in executions:
            changes[change.shape.job_id].append(change)
    steady = set()
    for job_id, starts in executions.items():
        unfinished_at = {at for key, at in unfinished if key == job_id}
        if len(starts) == 1 and _is_steady(db, job_id, max(starts), changes[job_id], unfinished_at):
            steady.add(job_id)
    return steady


def _is_steady(db: Db, job_id: int, newest: int, changes: Sequence[ShapeChange], unfinished_at: set[int]) -> bool:
    before = db.first(_PREVIOUS, job=job_id, newest=newest)
    if before is None or before.round_at in unfinished_at:
        return False
    previous = before.round_at
    period = {"job": job_id, "previous": previous}
    recent = db.rows(_RECENT, **period)
    usual = next((row for row in recent if row.outcome == "settled"), None)
    if usual is None or usual.code is None:
        return False
    if not all(_fits(row, row.round_at, usual, previous, newest) for row in recent):
        return False
    for shape, _, at_before, _ in changes:
        has_left = shape.outcome == "settled" and at_before == newest and shape.round_at != newest
        if has_left or not all(_fits(shape, at, usual, previous, newest) for at in (at_before, shape.round_at)):
            return False
    # Such a shape may be the job's first with parts, and counts as that only while the newest execution is finished.
    if db.lookup(_BEGAN_UNFINISHED, unfinished_at - {newest}, job=job_id, newest=newest):
        return False
    if not db.first(_REPEATED, **period) or len(db.rows(_EVIDENCE, **period)) > 1:
        return False
    return not db.first(_TAKEN_OVER, **period, newest=newest, code=usual.code, parts=usual.parts_id)


def _fits(shape: Any, at: int | None, usual: Row, previous: int, newest: int) -> bool:
    """Whether a shape that was last used at this time leaves the job steady."""
    if shape.outcome in ("declared", "undated") or shape.gaps_id not in (None, usual.gaps_id):
        return False
    if at is None:
        return True
    if not previous <= at <= newest:
        return False
    has_usual_code = (shape.code, shape.parts_id) == (usual.code, usual.parts_id)
    if shape.outcome == "settled":
        return bool(has_usual_code and shape.gaps_id == usual.gaps_id)
    return has_usual_code or at == newest  # nothing is later than the newest, so nothing supersedes it
