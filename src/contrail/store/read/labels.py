"""The tags, owners and descriptions of datasets, columns, jobs and namespaces.

A user's come first, then the catalog file's, then other origins', then those from facets, then those from scans.
"""

from collections.abc import Collection, Iterable

from sqlalchemy import bindparam, select

from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.database.labels import Label
from contrail.store.read import access

__all__ = ["DERIVED_ORIGINS", "Label", "datasets_tagged", "of_datasets", "of_jobs_or_namespaces"]

DERIVED_ORIGINS = origins.DERIVED

_label = t.labels.c
_FIELDS = (_label.kind, _label.value, _label.column_name, _label.detail, _label.origin)
_OF_NAMES = select(t.names.c.dataset_id, *_FIELDS).join_from(t.names, t.labels, _label.subject_id == t.names.c.id)
_OF_DATASETS = _OF_NAMES.where(among(t.names.c.dataset_id))
_OF_SUBJECTS = select(_label.subject_id, *_FIELDS).where(among(_label.subject_id))
_TAGGED = access.of_visible_datasets(
    _OF_NAMES.join(t.datasets, t.datasets.c.id == t.names.c.dataset_id).where(
        (_label.value_key == bindparam("tag")) | (_label.detail_key == bindparam("tag")), _label.kind == "tag"
    )
)


def of_datasets(db: Db, dataset_ids: Collection[int]) -> list[Label]:
    return _in_order(db.lookup(_OF_DATASETS, dataset_ids))


def of_jobs_or_namespaces(db: Db, subject_ids: Collection[int]) -> list[Label]:
    return _in_order(db.lookup(_OF_SUBJECTS, subject_ids))


def datasets_tagged(db: Db, tag: str) -> list[Label]:
    """The tags of datasets and columns whose name or value is `tag`, in any letter case."""
    return _in_order(db.rows(_TAGGED(db), tag=ids.text_key(tag)))


def _in_order(rows: Iterable[Row]) -> list[Label]:
    return sorted({Label(*row) for row in rows}, key=_rank)


def _rank(label: Label) -> tuple[object, ...]:
    rank = origins.rank(label.origin)
    return rank, label.subject_id, label.kind, label.value, label.column or "", label.detail or ""
