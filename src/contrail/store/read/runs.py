"""The runs of a job, and the runs that wrote or read a dataset."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import bindparam, case, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, unindexed
from contrail.store.derive import states
from contrail.store.derive.executions import IS_RETRIED, RETRY
from contrail.store.derive.readership import IS_WRITE
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, SUCCEEDED, WRITE
from contrail.store.read import access
from contrail.store.read.rows import RUN, DatasetRow, JobRow, RunRow, ShapedRun

_MOST_READERS = 200

_run, _shape, _link = t.runs.c, t.shapes.c, t.links.c

_NEWEST = select(*RUN).order_by(_run.last_at.desc(), _run.run_id.desc())
_SHAPED = (
    select(*RUN, _shape.outcome, _shape.code, _shape.sql_hash, _shape.parts_id)
    .join_from(t.runs, t.shapes, _shape.id == _run.shape_id)
    .where(_run.job_id == bindparam("job"), _run.last_at <= bindparam("until"))
    .order_by(_run.last_at.desc())
    .limit(bindparam("most"))
)
_WITH_ID = select(*RUN).where(_run.run_id == bindparam("run"))
_LONG_RUNS = select(_run.job_id).where(
    _run.parent_run_id == bindparam("parent"), _run.last_at - _run.round_at > bindparam("duration")
)
_WRITING_SHAPES = access.of_visible_jobs(
    select(_shape.id, _shape.job_id, _shape.first_at, _shape.last_at)
    .select_from(LINKS_WITH_JOBS)
    .where(_link.dataset_id == bindparam("dataset"), _link.role == WRITE)
    .where(among(_shape.outcome, SUCCEEDED), _shape.runs > 0)
    .order_by(_shape.last_at.desc(), _shape.job_id)
)
_LAST_WRITES = access.of_visible_jobs(
    select(_link.dataset_id, *RUN)
    .select_from(LINKS_WITH_JOBS.join(t.runs, (_run.job_id == _shape.job_id) & (_run.last_at == _shape.last_at)))
    .where(among(_link.dataset_id), IS_WRITE, unindexed(_run.shape_id) == _shape.id)
)

_output = t.links.alias()
_WRITES_SOMETHING = select(_output).where(_output.c.flow_id == _link.flow_id, _output.c.role == WRITE).exists()
_LAST_IN_PERIOD = (
    select(func.max(_run.last_at))
    .where(_run.job_id == _link.job_id, unindexed(_run.shape_id) == _link.shape_id)
    .where(_run.last_at.between(bindparam("since"), bindparam("until")))
    .scalar_subquery()
)
_READING_SHAPES = access.of_visible_jobs(
    select(_shape.job_id, _shape.id, _shape.outcome)
    .add_columns(case((_shape.last_at <= bindparam("until"), _shape.last_at), else_=_LAST_IN_PERIOD).label("at"))
    .select_from(LINKS_WITH_JOBS)
    .where(_link.dataset_id == bindparam("dataset"), _link.role == READ)
    .where(_shape.outcome.not_in(["running", "undated"]), _shape.last_at >= bindparam("since"))
    # Among many readers, one that failed or that writes nothing is the likeliest to be a check.
    .order_by(_shape.outcome != "failed", _WRITES_SOMETHING)
    .limit(_MOST_READERS)
)
_ENDED_AT = (
    select(*RUN)
    .where(_run.job_id == bindparam("job"), _run.last_at == bindparam("at"), among(unindexed(_run.shape_id)))
    .limit(bindparam("most"))
)
_FAILED_INDEXES = (
    select(*RUN)
    .where(among(_run.shape_id), _run.round_at == bindparam("began"), _run.map_index.is_not(None))
    .where(unindexed(_run.last_at).between(bindparam("since"), bindparam("until")))
    .where(~IS_RETRIED.where(RETRY.ended_at <= bindparam("until")))
    .limit(bindparam("most"))
)


def newest_first(job_id: Any) -> Any:
    """A query for a job's runs by their last event. The id settles a tie, as it does for the job's state."""
    return _NEWEST.where(_run.job_id == job_id)


def of_job(db: Db, job: JobRow, *, until: int | None = None, limit: int = 100) -> list[RunRow]:
    """Newest first."""
    query = newest_first(job.id).limit(limit)
    if until is not None:
        query = query.where(_run.last_at <= until)
    return [RunRow(*row) for row in db.rows(query)]


def ending_after(db: Db, job: JobRow, at: int, limit: int) -> list[RunRow]:
    """Those whose last event is later than a time, the earliest first."""
    query = select(*RUN).where(_run.job_id == job.id, _run.last_at > at).order_by(_run.last_at).limit(limit)
    return [RunRow(*row) for row in db.rows(query)]


def with_shapes(db: Db, job_id: int, until: int, limit: int) -> list[ShapedRun]:
    """A job's last runs up to a time, newest first."""
    return [ShapedRun(*row) for row in db.rows(_SHAPED, job=job_id, until=until, most=limit)]


def dag_run_of(db: Db, run: RunRow) -> list[RunRow]:
    """Its parent run, or else itself: one row for each job that has used that run's id."""
    return [RunRow(*row) for row in db.rows(_WITH_ID, run=run.parent_run_id or run.run_id)]


def jobs_with_long_runs(db: Db, parent_run_id: str, duration: int) -> set[int]:
    """Within one DAG run. A mapped task counts from when its first index began."""
    return set(db.values(_LONG_RUNS, parent=parent_run_id, duration=duration))


def deciding_run(db: Db, last: RunRow) -> RunRow:
    """The run that gave a job its state while this one was its last."""
    if last.map_index is None:
        return last
    query = states.WORST_INDEX_THEN.with_only_columns(*RUN)
    worst = db.rows(query, parent=last.parent_run_id, job=last.job_id, until=last.last_at)
    return RunRow(*worst[0]) if worst else last


def versions(db: Db, dataset_id: int, limit: int) -> list[RunRow]:
    """The last runs that wrote a dataset with success, newest first."""
    shapes_by_job: dict[int, list[Row]] = defaultdict(list)
    for shape in db.rows(_WRITING_SHAPES(db), dataset=dataset_id):
        shapes_by_job[shape.job_id].append(shape)
    found: list[RunRow] = []
    for job_id, shapes in shapes_by_job.items():
        newest = shapes[0].last_at
        is_full = found and len(found) == limit
        oldest = found[-1].last_at if is_full else min(shape.first_at for shape in shapes)
        if newest < oldest:
            break  # the jobs come by their last write, so the rest are older still
        query = newest_first(job_id).where(_run.last_at.between(oldest, newest), among(unindexed(_run.shape_id)))
        found += [RunRow(*row) for row in db.lookup(query.limit(limit), {shape.id for shape in shapes})]
        found = sorted(found, key=lambda run: run.last_at, reverse=True)[:limit]
    return found


def first_write(db: Db, dataset_id: int) -> int | None:
    """When the first run that wrote a dataset with success ended."""
    shapes = db.rows(_WRITING_SHAPES(db), dataset=dataset_id)
    if not shapes:
        return None
    oldest = min(shapes, key=lambda shape: shape.first_at)
    ends = db.values(select(_run.last_at).where(_run.shape_id == oldest.id).order_by(_run.round_at).limit(1))
    return int(ends[0]) if ends else None


def last_writes(db: Db, dataset_ids: Collection[int]) -> dict[int, RunRow]:
    """For each dataset that was written with success, the last run that did so."""
    rows = sorted(db.lookup(_LAST_WRITES(db), dataset_ids), key=lambda row: row.last_at)
    return {dataset_id: RunRow(*run) for dataset_id, *run in rows}


def last_reads(db: Db, dataset: DatasetRow, since: int, until: int, limit: int) -> Iterator[RunRow]:
    """Each reader's last run in that time, with the map indexes that failed beside it: up to `limit` of either."""
    shapes_by_job: dict[int, list[Row]] = defaultdict(list)
    for shape in db.rows(_READING_SHAPES(db), dataset=dataset.id, since=since, until=until):
        if shape.at is not None:
            shapes_by_job[shape.job_id].append(shape)
    for job_id, shapes in sorted(shapes_by_job.items()):
        at = max(shape.at for shape in shapes)
        last = db.lookup(_ENDED_AT, {shape.id for shape in shapes}, job=job_id, at=at, most=limit)
        yield from (RunRow(*row) for row in last)
        # A map index that failed is not cleared by another that ended later.
        if last and last[0].map_index is not None:
            failed_shapes = {shape.id for shape in shapes if shape.outcome == "failed"}
            period = {"began": last[0].round_at, "since": since, "until": until}
            yield from (RunRow(*row) for row in db.lookup(_FAILED_INDEXES, failed_shapes, most=limit, **period))
