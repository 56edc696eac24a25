"""How much of each task Contrail saw."""

import msgspec
from sqlalchemy import select

from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.read import find

_UNWATCHED = "its events carry no observation: it has not ended, was killed, or ran without Contrail"


def coverage(db: Db) -> Json:
    """Each current task, with its coverage (`full`, `partial` or `none`) and the reasons."""
    job = t.jobs.c
    query = select(job.namespace, job.name, job.coverage, job.reasons, job.last_run_at).where(
        job.task_id.is_not(None) | job.coverage.is_not(None), ~job.hidden, ~job.removed, find.permitted_job(db)
    )
    tasks = [
        {
            "namespace": row.namespace,
            "name": row.name,
            "coverage": row.coverage or "none",
            "reasons": msgspec.json.decode(row.reasons or "[]") if row.coverage else [_UNWATCHED],
            "last_run_at": format_time(row.last_run_at),
        }
        for row in db.rows(query)
    ]
    return {"tasks": sorted(tasks, key=lambda task: (task["name"], task["namespace"]))}
