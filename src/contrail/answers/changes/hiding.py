"""Leave a job or a dataset out of every answer, and bring it back."""

from typing import TypedDict

from contrail.answers.replies import SubjectKind
from contrail.model.names import uri
from contrail.store.database.db import Db
from contrail.store.read import find, stated
from contrail.store.read.rows import DatasetRow, JobRow
from contrail.store.stated import visibility


class Identity(TypedDict):
    kind: SubjectKind
    namespace: str
    name: str
    uri: str


class HiddenReply(TypedDict):
    hidden: list[Identity]


def identify(db: Db, *, name: str, job: bool = False) -> Identity:
    """What a name stands for, hidden or not."""
    return identity_json(find.dataset_or_job(db, name, is_job=job, hidden=True))


def list_hidden(db: Db) -> HiddenReply:
    """The datasets and jobs that are hidden."""
    found = map(identity_json, stated.hidden(db))
    return {"hidden": sorted(found, key=lambda each: (each["kind"], each["uri"]))}


def hide(db: Db, *, name: str, job: bool = False) -> Identity:
    """Leave a dataset or a job out of every answer. Its events stay."""
    row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    visibility.hide(db, [row.id])
    return identity_json(row)


def unhide(db: Db, *, name: str, job: bool = False) -> Identity:
    """Bring back a hidden dataset or job."""
    row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    visibility.unhide(db, [row.id, row.namespace_id])
    return identity_json(row)


def identity_json(row: DatasetRow | JobRow) -> Identity:
    if isinstance(row, JobRow):
        return {"kind": "job", "namespace": row.namespace, "name": row.name, "uri": f"{row.namespace}/{row.name}"}
    return {"kind": "dataset", "namespace": row.namespace, "name": row.name, "uri": uri(row.namespace, row.name)}
