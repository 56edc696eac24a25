"""What a job is to a user: a DAG, a task, a dashboard or something else."""

from typing import Literal, Protocol

from contrail.model.facets import CONSUMER_INTEGRATION

JobKind = Literal["dag", "task", "dashboard", "other"]
"""`dashboard` is anything that only reads, and is known from the catalog file or a scan."""

CATALOG_NAMESPACE = "catalog"


class DescribedJob(Protocol):
    @property
    def namespace(self) -> str: ...
    @property
    def type(self) -> str | None: ...
    @property
    def integration(self) -> str | None: ...
    @property
    def task_id(self) -> str | None: ...
    @property
    def last_run_id(self) -> str | None: ...


def kind_of(job: DescribedJob) -> JobKind:
    is_declared = job.namespace == CATALOG_NAMESPACE or job.integration == CONSUMER_INTEGRATION
    if job.type == "DASHBOARD" or (is_declared and job.last_run_id is None):
        return "dashboard"
    if job.type == "DAG":
        return "dag"
    if job.task_id or job.type == "TASK":
        return "task"
    return "other"
