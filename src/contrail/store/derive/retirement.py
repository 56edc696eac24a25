"""Keep the flags of retired links up to date. `succession` has the rule, and this finds the jobs to apply it to.

Once a job's code has ever changed, each new shape reads all its other shapes, unless `steadiness` can spare that.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import bindparam, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, unindexed
from contrail.store.derive import executions, succession
from contrail.store.derive.shapes import SUCCEEDED, Shape, ShapeChange
from contrail.store.derive.succession import Link, ShapeState

_EVER = -(1 << 62)

_shape = t.shapes.c
_NEWEST_BY_CODE = (
    select(_shape.job_id, _shape.code, _shape.parts_id, func.max(_shape.round_at))
    .where(among(_shape.job_id), _shape.round_at >= bindparam("floor"))
    .group_by(_shape.job_id, _shape.code, _shape.parts_id)
)
_SHAPES = select(t.shapes).where(among(_shape.job_id), _shape.runs > 0)
_WITH_GAPS = select(_shape.job_id).where(among(_shape.job_id), unindexed(_shape.gaps_id).is_not(None)).distinct()
_SCANNED = select(t.scanned.c.subject_id, t.scanned.c.at).where(among(t.scanned.c.subject_id))
_MAPPED = select(_shape.job_id).where(among(_shape.job_id), _shape.stands_in).distinct()


def refresh(db: Db, job_ids: Collection[int]) -> set[int]:
    """Return the datasets whose scanned links were retired, or have come back."""
    if not job_ids:
        return set()
    shapes = {row.id: ShapeState.now(row) for row in db.lookup(_SHAPES, job_ids)}
    for key, at in executions.settled_before(db, job_ids).items():
        if key in shapes:
            shapes[key] = shapes[key]._replace(settled_at=at)
    links = [Link(*row) for row in db.lookup(succession.LINKS_OF_JOBS, job_ids)]
    verdicts = zip(links, succession.judge(db, links, shapes), strict=True)
    changed = {link: verdict for link, verdict in verdicts if verdict != (link.retired, link.is_corrected)}
    rows = [(*verdict, link.flow_id, link.role, link.name_id) for link, verdict in changed.items()]
    db.update(t.links, ("retired", "is_corrected"), rows)
    return {link.dataset_id for link in changed if link.shape_id in shapes and shapes[link.shape_id].origin_id}


def affected_jobs(
    db: Db, shape_changes: Iterable[ShapeChange], waiting: Collection[int], steady: Collection[int]
) -> set[int]:
    """The jobs whose edges may have changed: those where a shape moved past one with other code.

    A job that runs the same code day after day is never among them. A new shape that is `waiting` for its execution
    to finish retires nothing yet. In a `steady` job, only what a scan said may be affected.
    """
    affected = set()
    against_all: list[tuple[Shape, int]] = []
    against_recent: list[tuple[Shape, int]] = []
    moved = []
    successes = []
    for change in shape_changes:
        shape, before = change.shape, change.round_at_before
        has_other_start = before is not None and change.first_at_before != shape.first_at
        if before == shape.round_at and not has_other_start:
            continue
        if shape.outcome in ("declared", "undated"):
            affected.add(shape.job_id)
            continue
        times = [at for at in (before, shape.round_at) if at is not None]
        has_come_or_gone = len(times) == 1
        if shape.outcome in SUCCEEDED:
            successes.append((shape.job_id, _EVER if has_come_or_gone else min(times)))
        if shape.job_id in steady:
            continue
        moved.append(shape)
        is_waiting = before is None and shape.id in waiting and shape.first_at == shape.round_at
        may_retire = succession.may_retire(shape.outcome, shape.code) and not is_waiting
        if may_retire and (has_come_or_gone or has_other_start):
            against_all.append((shape, _EVER))
        else:
            against_recent.append((shape, min(times)))
    # Apart, so that one new shape does not make the query read the whole history of every job in the batch.
    affected |= _with_other_code(db, against_all) | _with_other_code(db, against_recent)
    affected |= _scanned_since(db, successes)
    return affected | with_several_codes(db, _sharing_gaps(db, moved))


def _scanned_since(db: Db, successes: Sequence[tuple[int, int]]) -> set[int]:
    """Each job comes with a time. Return those where a success may have changed what a scan's word counts for."""
    scanned_at = dict(sorted(map(tuple, db.lookup(_SCANNED, {job_id for job_id, _ in successes}))))
    overtaken = {job_id for job_id, since in successes if job_id in scanned_at and scanned_at[job_id] >= since}
    # Where runs have gaps, it matters which was the last.
    return overtaken | {row.job_id for row in db.lookup(_WITH_GAPS, scanned_at)}


def _sharing_gaps(db: Db, moved: Sequence[Shape]) -> set[int]:
    """The mapped tasks where an index may have gained or lost the gaps of another."""
    mapped = db.lookup(_MAPPED, {shape.job_id for shape in moved if shape.gaps_id})
    with_gaps = db.lookup(_WITH_GAPS, {shape.job_id for shape in moved if shape.stands_in})
    return {row.job_id for row in (*mapped, *with_gaps)}


def _with_other_code(db: Db, shapes: Sequence[tuple[Shape, int]]) -> set[int]:
    """Each shape comes with a time. Return the jobs that have run other code than that shape's since then."""
    earliest = min((since for _, since in shapes), default=_EVER)
    codes = defaultdict(list)
    job_ids = {shape.job_id for shape, _ in shapes}
    for job_id, code, parts_id, at in db.lookup(_NEWEST_BY_CODE, job_ids, floor=earliest):
        codes[job_id].append(((code, parts_id), at))
    return {
        shape.job_id
        for shape, since in shapes
        if any(code != (shape.code, shape.parts_id) and at >= since for code, at in codes[shape.job_id])
    }


def with_several_codes(db: Db, job_ids: Collection[int]) -> set[int]:
    codes = Counter(row.job_id for row in db.lookup(_NEWEST_BY_CODE, job_ids, floor=_EVER))
    return {job_id for job_id, count in codes.items() if count > 1}
