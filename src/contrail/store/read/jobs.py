"""Jobs: by id, by their place in a DAG, and by how their last run went."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.derive import undated
from contrail.store.read import access
from contrail.store.read.rows import JOB, JobRow

_MOST_GENERATIONS = 4
_RECENT_EVENTS = 500

_job = t.jobs.c
_JOBS = access.of_visible_jobs(select(*JOB))
_BY_ID = access.of_visible_jobs(select(*JOB).where(among(_job.id)))
# A DAG's own job is left out of what is wrong, since the task that is at fault says more.
_RAN_SINCE = access.of_visible_jobs(select(_job.id).where(among(_job.id), _job.last_run_at > bindparam("since")))
_TASKS = access.of_visible_jobs(select(*JOB).where(~_job.removed, func.coalesce(_job.type, "") != "DAG"))


class ActiveJob(NamedTuple):
    id: int
    type: str | None


def by_id(db: Db, job_ids: Collection[int]) -> dict[int, JobRow]:
    if not job_ids:
        return {}
    return {row[0]: JobRow(*row) for row in db.lookup(_BY_ID(db), job_ids)}


def in_namespace(db: Db, namespace: str, limit: int) -> list[JobRow]:
    """The first by name."""
    query = _JOBS(db).where(_job.namespace_id == ids.namespace_id(namespace))
    return _rows(db, query.order_by(_job.name).limit(limit))


def of_airflow(db: Db, dag_id: str, name: str) -> JobRow | None:
    """Each deployment has a namespace of its own, and the one that ran last is taken to be meant."""
    job_ids = [ids.job_id(namespace, name) for namespace in db.values(select(t.namespaces.c.name))]
    query = _JOBS(db).where(_job.name == name, _job.dag_id == dag_id, _job.id.in_(job_ids))
    row = db.first(query.order_by(_job.last_at.desc()))
    return JobRow(*row) if row else None


def children(db: Db, parent: JobRow, limit: int, at: int | None = None) -> list[JobRow]:
    """The first by name of those that it has now, or that had begun by a time."""
    is_there = ~_job.removed if at is None else _job.first_at <= at
    query = _JOBS(db).where(_job.parent_id == parent.id, is_there)
    return _rows(db, query.order_by(_job.name).limit(limit))


def children_of(db: Db, parent_ids: Collection[int], limit: int | None) -> list[int]:
    """Their ids, also of those that have left their DAG."""
    query = select(_job.id).where(access.visible_job(db), among(_job.parent_id)).limit(limit)
    return [row.id for row in db.lookup(query, parent_ids)]


def with_descendants(db: Db, job: JobRow, limit: int) -> set[int]:
    """A DAG works through its tasks, and a task through the Spark or dbt jobs that it starts, but not through a DAG."""
    query = select(_job.id, _job.type).where(access.visible_job(db), among(_job.parent_id)).limit(limit)
    found, generation = {job.id}, {job.id}
    for _ in range(_MOST_GENERATIONS):
        generation = {row.id for row in db.lookup(query, generation) if row.type != "DAG"} - found
        found |= generation
    return found


def started_by(db: Db, job_ids: Collection[int]) -> dict[int, set[int]]:
    """These jobs and those that they start, such as Spark's or dbt's, each with those of these that it works for."""
    query = select(_job.id, _job.parent_id, _job.type).where(access.visible_job(db), among(_job.parent_id))
    found = {key: {key} for key in job_ids}
    generation = set(job_ids)
    for _ in range(_MOST_GENERATIONS):
        children = [row for row in db.lookup(query, generation) if row.type != "DAG"]
        for row in children:
            found.setdefault(row.id, set()).update(found[row.parent_id])
        generation = {row.id for row in children}
    return found


def starting_task(db: Db, job: JobRow) -> tuple[str, str] | None:
    """The namespace and name of the task that starts a job such as Spark's or dbt's, as `ran_since` takes them."""
    parent_id = job.parent_id
    for _ in range(_MOST_GENERATIONS):
        parent = db.first(select(_job.parent_id, _job.task_id, _job.namespace, _job.name).where(_job.id == parent_id))
        if parent is None:
            return None
        if parent.task_id:
            return parent.namespace, parent.name
        parent_id = parent.parent_id
    return None


def ran_since(db: Db, names: Iterable[tuple[str, str]], since: int) -> list[int]:
    """The ids of those among some jobs, given by namespace and name, whose last run is later than a time."""
    job_ids = {ids.job_id(storable(namespace), storable(name)) for namespace, name in names}
    return sorted(row.id for row in db.lookup(_RAN_SINCE(db), job_ids, since=since))


def current_tasks(db: Db) -> list[JobRow]:
    """Every task that is still in its DAG and has run, and every other job that Contrail has watched."""
    is_task = _job.task_id.is_not(None) | _job.coverage.is_not(None)
    return _rows(db, _JOBS(db).where(is_task, ~_job.removed, _job.last_run_id.is_not(None)))


def failed(db: Db, limit: int) -> list[JobRow]:
    """Those whose last run failed, the latest first."""
    query = _TASKS(db).where(_job.state.in_(["FAILED", "ABORTED"]))
    return _rows(db, query.order_by(_job.last_run_at.desc()).limit(limit))


def due_between(db: Db, start: int, end: int, limit: int) -> list[JobRow]:
    """Those that may have become late in that time, the earliest first. Their runs tell whether they are."""
    query = _TASKS(db).where(_job.due_at.between(start, end))
    return _rows(db, query.order_by(_job.due_at).limit(limit))


def recently_active(db: Db, limit: int, *, with_runs: bool) -> list[ActiveJob]:
    """The latest first. `with_runs` leaves out those that were only declared."""
    query = select(_job.id, _job.type).where(access.visible_job(db))
    # The latest events spare a look at every job, but a limited reader's DAGs may be missing from them.
    if db.dags is None:
        latest = select(t.events.c.job_id).order_by(t.events.c.at.desc()).limit(_RECENT_EVENTS)
        query = query.where(_job.id.in_(latest.where(t.events.c.at <= undated.latest_time())))
    if with_runs:
        query = query.where(_job.last_run_at.is_not(None))
    return [ActiveJob(*row) for row in db.rows(query.order_by(_job.last_at.desc()).limit(limit))]


def _rows(db: Db, query: Any) -> list[JobRow]:
    return [JobRow(*row) for row in db.rows(query)]
