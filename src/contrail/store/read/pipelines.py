"""Pipelines, which are what the map shows: DAGs, and the jobs that belong to no DAG."""

from collections.abc import Collection

from sqlalchemy import func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.read import access
from contrail.store.read.rows import JOB, JobRow

Pipeline = str | int
"""A DAG's `dag_id`, or else the id of a job."""

_job, _listed, _place = t.jobs.c, t.listed.c, t.places.c
_OF_DAGS = access.of_visible_jobs(select(*JOB).where(among(_job.dag_id), ~_job.removed))


def page(db: Db, offset: int, limit: int) -> list[Pipeline]:
    """The DAGs by name, and then the other jobs by name."""
    dags = select(_job.dag_id).where(_job.dag_id.is_not(None), access.visible_job(db), ~_job.removed).distinct()
    found: list[Pipeline] = db.values(dags.order_by(_job.dag_id).offset(offset).limit(limit))
    if len(found) == limit:
        return found
    if found:
        offset = 0
    elif offset:
        offset -= db.values(select(func.count()).select_from(dags.subquery()))[0]
    places = select(_place.id).where(_place.kind.in_(["dag", "task", "other"]))
    others = select(_job.id).where(_job.id == _listed.subject_id, _listed.place_id.in_(places))
    others = others.where(_job.dag_id.is_(None), access.visible_job(db), ~_job.removed)
    return found + db.values(others.order_by(_listed.sort_key, _job.id).offset(offset).limit(limit - len(found)))


def jobs_of_dags(db: Db, dag_ids: Collection[str]) -> list[JobRow]:
    """Each DAG's own job, its tasks and the jobs that they start."""
    return [JobRow(*row) for row in db.lookup(_OF_DAGS(db), [storable(dag_id) for dag_id in dag_ids])]
