"""The rows that reads return. Times are microseconds since the epoch."""

from typing import Any, Literal

from msgspec import Struct

from contrail.model.facets import Coverage
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.derive.shapes import SUCCEEDED, Outcome

__all__ = ["SUCCEEDED", "ColumnRow", "DatasetRow", "JobRow", "Outcome", "RunRow", "RunState", "ShapedRun", "public_id"]

RunState = Literal["NEW", "RUNNING", "COMPLETED", "ABORTED", "FAILED"]

public_id = ids.public


class DatasetRow(Struct, frozen=True, gc=False):
    id: int
    namespace_id: int
    namespace: str
    name: str
    schema_id: int | None
    type: str | None
    lifecycle: str | None
    source_name: str | None
    source_url: str | None


class ColumnRow(Struct, frozen=True, gc=False):
    dataset_id: int
    name: str
    type: str | None
    description: str | None


class JobRow(Struct, frozen=True, gc=False):
    id: int
    namespace_id: int
    namespace: str
    name: str
    first_at: int
    last_at: int
    last_run_at: int | None
    last_run_id: str | None
    state: RunState | None
    removed: bool
    """Whether its task has left its DAG."""
    parent_id: int | None
    dag_id: str | None
    task_id: str | None
    type: str | None
    integration: str | None
    processing_type: str | None
    coverage: Coverage | None
    reasons: str | None
    """Why its coverage is not full, as a JSON list."""
    facets: bytes
    """Where in the log its facets are. `history.job_facets` reads them."""


class RunRow(Struct, frozen=True, gc=False):
    run_id: str
    job_id: int
    parent_run_id: str | None
    shape_id: int
    round_at: int
    """When its execution began: the first of the tries and map indexes that count together with it."""
    first_at: int
    last_at: int
    named_at: int | None
    started_at: int | None
    ended_at: int | None
    nominal_start: int | None
    nominal_end: int | None
    map_index: int | None
    try_number: int | None
    state: RunState
    coverage: Coverage | None


class ShapedRun(RunRow, frozen=True, gc=False):
    """A run, with what its shape says of it."""

    outcome: Outcome
    code: int | None
    sql_hash: int | None
    parts_id: int | None


def _columns(table: Any, row_type: type[Struct]) -> tuple[Any, ...]:
    return tuple(table.c[name] for name in row_type.__struct_fields__)


# What to select for each type, in the order of its fields.
DATASET = _columns(t.datasets, DatasetRow)
COLUMN = _columns(t.columns, ColumnRow)
JOB = _columns(t.jobs, JobRow)
RUN = _columns(t.runs, RunRow)
