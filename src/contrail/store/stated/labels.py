"""Tags, owners and descriptions of jobs, datasets, columns and namespaces, whoever stated them."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from sqlalchemy import select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, Values, among, storable
from contrail.store.read import find
from contrail.store.stated import withdrawals

Kind = Literal["tag", "owner", "description"]
Origin = Literal["user", "catalog", "facet"]

_PRECEDENCE = {"user": 0, "catalog": 1, "facet": 2}
_LABEL = [t.labels.c[name] for name in ("kind", "value", "column_name", "detail", "origin")]
_OF_NAMES = select(t.names.c.dataset_id, *_LABEL).join_from(t.names, t.labels, t.labels.c.subject_id == t.names.c.id)
_OF_DATASETS = _OF_NAMES.where(among(t.names.c.dataset_id))
_OF_SUBJECTS = select(t.labels.c.subject_id, *_LABEL).where(among(t.labels.c.subject_id))


class Label(NamedTuple):
    subject_id: int
    """The id of a dataset, a job or a namespace."""
    kind: Kind
    value: str
    column: str | None = None
    detail: str | None = None
    origin: Origin = "user"


def add(db: Db, labels: Iterable[Label]) -> None:
    """A label replaces one from the same origin that differs only in letter case; a description replaces any."""
    rows = {row[0]: row for row in map(_row, labels)}
    db.insert(t.labels, rows.values(), replace=True)


def id_of(label: Label) -> int:
    return int(_row(label)[0])


def _row(label: Label) -> Values:
    value = storable(label.value)
    column = label.column and storable(label.column)
    detail = label.detail and storable(label.detail)
    value_key = ids.text_key(value)
    detail_key = ids.text_key(detail) if detail else None
    what = None if label.kind == "description" else (value_key, detail_key)
    key = ids.key(label.subject_id, label.kind, column and column.casefold(), what, label.origin)
    return key, label.subject_id, label.kind, column, value, detail, label.origin, value_key, detail_key


def remove(db: Db, subject_id: int, kind: Kind, value: str | None = None, column: str | None = None) -> int:
    """Remove a user's label from a job, a namespace or any name of a dataset, and return how many there were."""
    subjects = [subject_id, *find.names_of(db, [subject_id])]
    query = select(t.labels).where(among(t.labels.c.subject_id, subjects), t.labels.c.origin == "user")
    doomed = [
        row.id
        for row in db.rows(query.where(t.labels.c.kind == kind))
        if (row.column_name or "").casefold() == (column or "").casefold()
        and (value is None or row.value.casefold() == value.casefold())
    ]
    withdrawals.record(db, doomed)
    return db.delete(t.labels.c.id, doomed)


def clear(db: Db, origin: Origin, subject_ids: Collection[int] | None = None) -> None:
    query = t.labels.delete().where(t.labels.c.origin == origin)
    db.execute(query if subject_ids is None else query.where(among(t.labels.c.subject_id, subject_ids)))


def of_datasets(db: Db, dataset_ids: Collection[int]) -> list[Label]:
    """A user's come first, then the catalog file's, then those from facets."""
    return _in_order(db.lookup(_OF_DATASETS, dataset_ids))


def of_jobs_or_namespaces(db: Db, subject_ids: Collection[int]) -> list[Label]:
    return _in_order(db.lookup(_OF_SUBJECTS, subject_ids))


def datasets_tagged(db: Db, tag: str) -> list[Label]:
    """The tags of datasets and columns whose name or value is `tag`, in any letter case."""
    key = ids.text_key(tag)
    return _in_order(
        db.rows(
            _OF_NAMES.where((t.labels.c.value_key == key) | (t.labels.c.detail_key == key), t.labels.c.kind == "tag")
        )
    )


def _in_order(rows: Iterable[Row]) -> list[Label]:
    labels = {Label(*row) for row in rows}
    return sorted(labels, key=lambda each: (_PRECEDENCE[each.origin], *each[:3], each.column or "", each.detail or ""))
