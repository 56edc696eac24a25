"""How much of each task Contrail saw."""

from typing import Any, TypedDict

import msgspec

from contrail.model.facets import Coverage
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import jobs
from contrail.store.read.rows import JobRow

_UNWATCHED = "its events carry no observation: it has not ended, was killed, or ran without Contrail"


class TaskCoverage(TypedDict):
    namespace: str
    name: str
    coverage: Coverage
    reasons: list[Any]
    last_run_at: str | None


class CoverageReply(TypedDict):
    tasks: list[TaskCoverage]


def coverage(db: Db) -> CoverageReply:
    """Each current task, with its coverage (`full`, `partial` or `none`) and the reasons."""
    tasks = sorted(jobs.current_tasks(db), key=lambda job: (job.name, job.namespace))
    return {"tasks": [_task_json(job) for job in tasks]}


def _task_json(job: JobRow) -> TaskCoverage:
    return {
        "namespace": job.namespace,
        "name": job.name,
        "coverage": job.coverage or "none",
        "reasons": msgspec.json.decode(job.reasons or "[]") if job.coverage else [_UNWATCHED],
        "last_run_at": format_time(job.last_run_at),
    }
