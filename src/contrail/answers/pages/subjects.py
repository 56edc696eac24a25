"""The dataset or job that a page is about."""

import re
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from contrail.answers import run_facts
from contrail.answers.labelled import Labelled, labels_json
from contrail.answers.nodes import Nodes
from contrail.answers.pages.past import NearestChanges, changes_around, job_then
from contrail.answers.replies import Dataset, Job, Owned, dataset_json, is_consumer
from contrail.model.times import parse_time
from contrail.store.database.db import Db, storable
from contrail.store.read import consumers, datasets, jobs, labels
from contrail.store.read.find import NotFoundError
from contrail.store.read.rows import DatasetRow, JobRow, public_id

_ID = re.compile(r"[0-7][0-9a-f]{15}")
_MOST_WRITERS = 100


class DatasetSubject(Dataset, Owned, Labelled):
    kind: Literal["dataset"]


class ParentJob(TypedDict):
    id: str
    name: str


class JobSubject(Job, Owned, Labelled):
    kind: Literal["job"]
    url: str | None
    parent: ParentJob | None
    removed: bool


class AirflowJobReply(TypedDict):
    id: str


def subject(db: Db, *, id: str, at: str | None = None) -> DatasetSubject | JobSubject:
    """The name, owners, tags and description of the dataset or job with this id. A job has its state of `at`."""
    row = by_id(db, id)
    if isinstance(row, JobRow):
        return _job_subject(db, row, None if at is None else parse_time(at))
    return {
        **dataset_json(row),
        "owners": Nodes(db).owners_of_datasets([row.id], _MOST_WRITERS)[row.id],
        "kind": "dataset",
        **labels_json(labels.of_datasets(db, [row.id]), None),
    }


def _job_subject(db: Db, job: JobRow, at: int | None) -> JobSubject:
    declared = consumers.logged(db, [job]).get(job.id) if is_consumer(job) else None
    nodes = Nodes(db).load(jobs=filter(None, [job.id, job.parent_id]))
    parent = nodes.jobs.get(job.parent_id) if job.parent_id else None
    return {
        **job_then(db, job, at),
        "owners": nodes.owners_of_jobs([job.id])[job.id],
        "url": run_facts.web_address(declared.url) if declared else None,
        "parent": {"id": public_id(parent.id), "name": parent.name} if parent else None,
        "removed": job.removed,
        "kind": "job",
        **labels_json(labels.of_jobs_or_namespaces(db, [job.id]), None),
    }


def airflow_job(db: Db, *, dag: str, task: str | None = None) -> AirflowJobReply:
    """The id of a DAG's job, or of one of its tasks'."""
    name = storable(f"{dag}.{task}" if task else dag)
    job = jobs.of_airflow(db, storable(dag), name)
    if job is None:
        raise NotFoundError(f"no run of {name[:200]!r} has been seen yet")
    return {"id": public_id(job.id)}


def nearest_changes(
    db: Db, *, ids: Annotated[list[str], Meta(max_length=2000)], at: str | None = None
) -> NearestChanges:
    """When a run of one of these jobs last began or ended before a time, and when one next did."""
    found = jobs.by_id(db, [int(text, 16) for text in ids if _ID.fullmatch(text)])
    return changes_around(db, list(found.values()), at)


def by_id(db: Db, text: str) -> DatasetRow | JobRow:
    """What the reader may not see is not found, like what does not exist."""
    if _ID.fullmatch(text):
        key = int(text, 16)
        row = jobs.by_id(db, [key]).get(key) or datasets.by_name_id(db, key)
        if row:
            return row
    raise NotFoundError("no dataset or job that you may see has this id")


def dataset_by_id(db: Db, text: str) -> DatasetRow:
    row = by_id(db, text)
    if not isinstance(row, DatasetRow):
        raise NotFoundError("this is not the id of a dataset")
    return row


def job_by_id(db: Db, text: str) -> JobRow:
    row = by_id(db, text)
    if not isinstance(row, JobRow):
        raise NotFoundError("this is not the id of a job")
    return row
