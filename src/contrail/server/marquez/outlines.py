"""The main facts of many jobs or datasets, in one statement for each kind. Neither reads run history or the log."""

from collections.abc import Collection
from typing import NamedTuple

from contrail.server.marquez.plain_sql import Query
from contrail.store.database.db import Db
from contrail.store.derive.shapes import SUCCEEDED, WRITE


class RunOutline(NamedTuple):
    """These are columns of `tables.runs`."""

    run_id: str
    state: str
    first_at: int
    last_at: int
    started_at: int | None
    ended_at: int | None
    nominal_start: int | None
    nominal_end: int | None


class JobOutline(NamedTuple):
    id: int
    namespace: str
    name: str
    processing_type: str | None
    first_at: int
    last_at: int
    facets: bytes
    """For `latest.holders`."""
    parent_id: int | None
    parent_name: str | None
    """None also where the parent is hidden, or has sent no event."""
    has_labels: bool | None
    last_run: RunOutline | None


class DatasetOutline(NamedTuple):
    id: int
    namespace: str
    name: str
    type: str | None
    source_name: str | None
    lifecycle: str | None
    schema: bytes | None
    """A list of `documents.SchemaColumn`, as JSON."""
    first_at: int | None
    used_at: int | None
    written_at: int | None
    has_labels: bool | None


# `+ 0` keeps the planner from finding a run among all those of its job.
_JOBS = Query(f"""
    SELECT
        job.id, job.namespace, job.name, job.processing_type, job.first_at, job.last_at, job.facets, job.parent_id,
        (SELECT name FROM contrail_jobs WHERE id = job.parent_id AND NOT hidden),
        (SELECT TRUE FROM contrail_labels WHERE subject_id = job.id LIMIT 1),
        {", ".join(f"run.{column}" for column in RunOutline._fields)}
    FROM {{each}}({{keys}}) AS {{items}} CROSS JOIN contrail_jobs AS job ON (job.id = value)
    LEFT JOIN contrail_runs AS run ON (run.run_id = job.last_run_id AND run.job_id + 0 = job.id)
""")
_DATASETS = Query(f"""
    SELECT
        dataset.id, dataset.namespace, dataset.name, dataset.type, dataset.source_name, dataset.lifecycle,
        (SELECT body FROM contrail_documents WHERE id = dataset.schema_id),
        (SELECT min(first_at) FROM contrail_names WHERE dataset_id = dataset.id),
        used_at, written_at,
        (
            SELECT TRUE FROM contrail_names AS named WHERE dataset_id = dataset.id
            AND (SELECT TRUE FROM contrail_labels WHERE subject_id = named.id LIMIT 1) LIMIT 1
        )
    FROM (
        SELECT
            value,
            max(shape.last_at) AS used_at,
            max(CASE WHEN link.role = '{WRITE}' AND shape.outcome IN {SUCCEEDED} THEN shape.last_at END) AS written_at
        FROM {{each}}({{keys}}) AS {{items}}
        LEFT JOIN contrail_links AS link ON (link.dataset_id = value)
        LEFT JOIN contrail_shapes AS shape ON (shape.id = link.shape_id)
        GROUP BY value
    ) AS uses CROSS JOIN contrail_datasets AS dataset ON (dataset.id = value)
""")
_RUN_STARTS = JobOutline._fields.index("last_run")


def of_jobs(db: Db, job_ids: Collection[int]) -> list[JobOutline]:
    return [
        JobOutline._make((*row[:_RUN_STARTS], row[_RUN_STARTS] and RunOutline._make(row[_RUN_STARTS:])))
        for row in _JOBS.rows(db, job_ids)
    ]


def of_datasets(db: Db, dataset_ids: Collection[int]) -> list[DatasetOutline]:
    return list(map(DatasetOutline._make, _DATASETS.rows(db, dataset_ids)))
