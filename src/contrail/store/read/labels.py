"""The tags, owners and descriptions of datasets, columns, jobs and namespaces.

A user's come first, then the catalog file's, then other origins', then those from facets, then those from scans.
"""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import bindparam, exists, select

from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.database.labels import Kind, Label
from contrail.store.read import access

__all__ = [
    "DERIVED_ORIGINS",
    "Label",
    "datasets_naming_owner",
    "datasets_tagged",
    "in_use",
    "jobs_naming_owner",
    "jobs_tagged",
    "of_datasets",
    "of_jobs_or_namespaces",
]

DERIVED_ORIGINS = origins.DERIVED

_label = t.labels.c
_FIELDS = (_label.kind, _label.value, _label.column_name, _label.detail, _label.origin)
_OF_NAMES = select(t.names.c.dataset_id, *_FIELDS).join_from(t.names, t.labels, _label.subject_id == t.names.c.id)
_OF_DATASETS = _OF_NAMES.where(among(t.names.c.dataset_id))
_OF_SUBJECTS = select(_label.subject_id, *_FIELDS).where(among(_label.subject_id))
_BY_ID = select(_label.subject_id, *_FIELDS).where(among(_label.id))
_HAS_TAG = ((_label.value_key == bindparam("tag")) | (_label.detail_key == bindparam("tag"))) & (_label.kind == "tag")
_TAGGED = access.of_visible_datasets(
    _OF_NAMES.join(t.datasets, t.datasets.c.id == t.names.c.dataset_id).where(_HAS_TAG)
)


def of_datasets(db: Db, dataset_ids: Collection[int]) -> list[Label]:
    return _in_order(db.lookup(_OF_DATASETS, dataset_ids))


def of_jobs_or_namespaces(db: Db, subject_ids: Collection[int]) -> list[Label]:
    return _in_order(db.lookup(_OF_SUBJECTS, subject_ids))


def datasets_tagged(db: Db, tag: str) -> list[Label]:
    """The tags of datasets and columns whose name or value is `tag`, in any letter case."""
    return _in_order(db.rows(_TAGGED(db), tag=ids.text_key(tag)))


def jobs_tagged(db: Db, tag: str) -> list[int]:
    """Their ids, by the same rule."""
    query = select(t.jobs.c.id).where(t.jobs.c.id == _label.subject_id, _HAS_TAG, access.visible_job(db))
    return db.values(query, tag=ids.text_key(tag))


def jobs_naming_owner(db: Db, owners: Collection[str], limit: int | None) -> list[int]:
    """Also of one that the reader may not see, if they see a task that may take its owner from it."""
    itself = exists().where(t.jobs.c.id == _label.subject_id, access.visible_job(db))
    child = exists().where(t.jobs.c.parent_id == _label.subject_id, access.visible_job(db))
    return db.values(select(_label.subject_id).where(_names_owner(owners), itself | child).limit(limit))


def datasets_naming_owner(db: Db, owners: Collection[str], limit: int | None) -> list[int]:
    query = select(t.datasets.c.id).where(t.names.c.id == _label.subject_id, t.datasets.c.id == t.names.c.dataset_id)
    return db.values(query.where(_names_owner(owners), access.visible_dataset(db)).limit(limit))


def in_use(db: Db, kind: Kind, value_keys: Any = None) -> list[Label]:
    """One label for each tag or owner that some dataset or job has. `value_keys` is a query that narrows them down."""
    if value_keys is None:
        value_keys = select(t.terms.c.subject_id).where(t.terms.c.kind == kind)
    value = value_keys.order_by(None).distinct().subquery()
    on_dataset = exists().where(t.names.c.id == _label.subject_id, t.datasets.c.id == t.names.c.dataset_id)
    on_dataset = on_dataset.where(access.visible_dataset(db))
    on_job = exists().where(t.jobs.c.id == _label.subject_id, access.visible_job(db))
    first = select(_label.id).where(_label.value_key == value.c.subject_id, _label.kind == kind, on_dataset | on_job)
    label_ids = db.values(select(first.limit(1).scalar_subquery()).select_from(value))
    return _in_order(db.lookup(_BY_ID, [key for key in label_ids if key is not None]))


def _names_owner(owners: Collection[str]) -> Any:
    return among(_label.value_key, [ids.text_key(owner) for owner in owners]) & (_label.kind == "owner")


def _in_order(rows: Iterable[Row]) -> list[Label]:
    return sorted({Label(*row) for row in rows}, key=_rank)


def _rank(label: Label) -> tuple[object, ...]:
    rank = origins.rank(label.origin)
    return rank, label.subject_id, label.kind, label.value, label.column or "", label.detail or ""
