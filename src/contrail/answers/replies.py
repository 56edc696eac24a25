"""The parts that many replies share. A question's own reply is declared beside it."""

from typing import Any, Literal, TypedDict

import msgspec

from contrail.model.facets import Coverage
from contrail.model.gaps import GapKind
from contrail.model.job_kinds import kind_of
from contrail.model.names import uri
from contrail.model.times import format_time
from contrail.store.read.rows import DatasetRow, JobRow, RunState, public_id

Certainty = Literal["certain", "possible"]
SubjectKind = Literal["dataset", "job"]
Side = Literal["up", "down"]


class Named(TypedDict):
    id: str
    namespace: str
    name: str


class Dataset(Named):
    uri: str
    lifecycle: str | None


class DatasetColumn(Dataset):
    column: str


class PlainJob(Named):
    dag: str | None
    task: str | None
    type: str | None
    state: RunState | None
    last_run: str | None
    coverage: Coverage | None
    reasons: list[Any]


class Job(PlainJob):
    consumer: bool


class Owned(TypedDict):
    owners: list[str]


class _MaySkip(TypedDict, total=False):
    skipped: int


class Step(_MaySkip):
    """A dataset on a path, and the job that wrote it. The last has no dataset where its job writes nothing.

    `skipped` counts the steps before it that a long path leaves out.
    """

    id: str | None
    namespace: str | None
    name: str | None
    column: str | None
    job: Named | None
    how: str
    inferred: bool


class NamedGap(TypedDict):
    """A gap that could change the answer. One without a `task` stands for all in DAGs that the reader may not see."""

    task: str | None
    job: Named | None
    reason: str
    kind: GapKind | None
    subject: str | None
    systems: list[str]


class Gaps(TypedDict):
    """`partly_seen` has the names of the tasks in `gaps`."""

    gaps: list[NamedGap]
    partly_seen: list[str]


class Limits(Gaps):
    """What an answer may lack: the work behind gaps, other DAGs, or whatever is past its size."""

    limited: bool
    truncated: bool


def named(row: DatasetRow | JobRow) -> Named:
    return {"id": public_id(row.id), "namespace": row.namespace, "name": row.name}


def dataset_json(row: DatasetRow) -> Dataset:
    return {
        "id": public_id(row.id),
        "namespace": row.namespace,
        "name": row.name,
        "uri": uri(row.namespace, row.name),
        "lifecycle": row.lifecycle,
    }


def plain_job_json(row: JobRow) -> PlainJob:
    return {
        "id": public_id(row.id),
        "namespace": row.namespace,
        "name": row.name,
        "dag": row.dag_id,
        "task": row.task_id,
        "type": row.type,
        "state": row.state,
        "last_run": format_time(row.last_run_at),
        "coverage": row.coverage,
        "reasons": msgspec.json.decode(row.reasons) if row.reasons else [],
    }


def job_json(row: JobRow) -> Job:
    return {**plain_job_json(row), "consumer": is_consumer(row)}


def is_consumer(job: JobRow) -> bool:
    """A dashboard, or anything else that only reads and is known from the catalog file or a scan."""
    return kind_of(job) == "dashboard"
