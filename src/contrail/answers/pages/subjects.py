"""The dataset or job that a page is about."""

import re
from collections.abc import Sequence

from sqlalchemy import select

from contrail.answers import consumers, run_facts
from contrail.answers.nodes import Nodes, visible_jobs
from contrail.model.facets import Json
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, storable
from contrail.store.read import find
from contrail.store.stated import labels
from contrail.store.stated.labels import Label

_ID = re.compile(r"[0-7][0-9a-f]{15}")


def subject(db: Db, *, id: str) -> Json:
    """The name, owners, tags and description of the dataset or job with this id."""
    is_job, row = by_id(db, id)
    nodes = Nodes(db)
    if is_job:
        stated = labels.of_jobs_or_namespaces(db, [row.id])
        declared = consumers.declarations(db, [row] if row.namespace == consumers.NAMESPACE else []).get(row.id)
        parent = db.first(visible_jobs(db).where(t.jobs.c.id == row.parent_id)) if row.parent_id else None
        about = nodes.load(jobs=[row.id]).job(row.id) | {
            "owners": nodes.owners_of_jobs([row.id])[row.id],
            "url": run_facts.web_address(declared.url if declared else None),
            "parent": parent and {"id": ids.public(parent.id), "name": parent.name},
            "removed": row.removed,
        }
    else:
        stated = labels.of_datasets(db, [row.id])
        owners = nodes.owners_of_datasets([row.id], most_writers=100)[row.id]
        about = nodes.load([row.id]).dataset(row.id) | {"owners": owners}
    return about | {"kind": "job" if is_job else "dataset"} | labels_json(stated, None)


def airflow_job(db: Db, *, dag: str, task: str | None = None) -> Json:
    """The id of a DAG's job, or of one of its tasks'."""
    name = storable(f"{dag}.{task}" if task else dag)
    # Each deployment has a namespace of its own, and the one that ran last is taken to be meant.
    named = visible_jobs(db).where(t.jobs.c.name == name, t.jobs.c.dag_id == storable(dag))
    job_ids = [ids.job_id(namespace, name) for namespace in db.values(select(t.namespaces.c.name))]
    row = db.first(named.where(t.jobs.c.id.in_(job_ids)).order_by(t.jobs.c.last_at.desc()))
    if row is None:
        raise find.NotFoundError(f"no run of {name[:200]!r} has been seen yet")
    return {"id": ids.public(row.id)}


def by_id(db: Db, text: str) -> tuple[bool, Row]:
    """Whether it is a job, and its row. What the reader may not see is not found, like what does not exist."""
    if _ID.fullmatch(text):
        key = int(text, 16)
        if job := db.first(visible_jobs(db).where(t.jobs.c.id == key)):
            return True, job
        query = select(t.datasets).join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
        if dataset := db.first(query.where(t.names.c.id == key, ~t.datasets.c.hidden, find.permitted_dataset(db))):
            return False, dataset
    raise find.NotFoundError("no dataset or job that you may see has this id")


def by_id_as(db: Db, text: str, *, is_job: bool) -> Row:
    found_job, row = by_id(db, text)
    if found_job != is_job:
        raise find.NotFoundError(f"this is not the id of a {'job' if is_job else 'dataset'}")
    return row


def labels_json(stated: Sequence[Label], column: str | None) -> Json:
    own = [label for label in stated if (label.column or "").casefold() == (column or "").casefold()]
    tags = {(each.value.casefold(), each.detail): each for each in reversed(own) if each.kind == "tag"}
    return {
        "description": next((label.value for label in own if label.kind == "description"), None),
        "tags": [{"name": tag.value, "value": tag.detail, "origin": tag.origin} for tag in reversed(tags.values())],
    }
