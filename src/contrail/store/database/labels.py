"""Tags, owners and descriptions of jobs, datasets, columns and namespaces, as users and facets both give them."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, get_args

from sqlalchemy import select

from contrail.store.database import ids, origins, terms
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Values, among, storable

Kind = Literal["tag", "owner", "description", "fresh_within", "mute"]
"""The last two are for incidents. As labels they follow aliases, move with an export and go with a purge."""


class Label(NamedTuple):
    subject_id: int
    """The id of a dataset, a job or a namespace."""
    kind: Kind
    value: str
    column: str | None = None
    detail: str | None = None
    origin: str = origins.USER


def add(db: Db, labels: Iterable[Label]) -> None:
    """A label replaces one from the same origin that differs only in letter case; a description replaces any."""
    rows = {row[0]: row for row in map(_row, labels)}
    db.insert(t.labels, rows.values(), replace=True)
    _index(db, rows.values())


def index_again(db: Db) -> None:
    """After the terms were cleared, which the labels that users stated outlive."""
    _index(db, db.rows(select(t.labels)))


def _index(db: Db, rows: Iterable[Values]) -> None:
    texts = []
    for _, _, kind, _, value, detail, _, value_key, _ in rows:
        if kind in get_args(terms.SearchedLabel):
            texts.append((kind, value_key, value))
        if kind == "tag" and detail:
            texts.append((kind, value_key, detail))
    terms.index_words(db, texts)


def id_of(label: Label) -> int:
    return int(_row(label)[0])


def _row(label: Label) -> Values:
    value = storable(label.value)
    column = label.column and storable(label.column)
    detail = label.detail and storable(label.detail)
    value_key = ids.text_key(value)
    detail_key = ids.text_key(detail) if detail else None
    # A subject has one description from each origin, so its text is no part of its id.
    what = None
    if label.kind != "description":
        what = (value_key, detail_key)
    key = ids.key(label.subject_id, label.kind, column and column.casefold(), what, label.origin)
    return key, label.subject_id, label.kind, column, value, detail, label.origin, value_key, detail_key


def clear_derived(db: Db, subject_ids: Collection[int] | None = None) -> None:
    for origin in origins.DERIVED:
        clear(db, origin, subject_ids)


def clear(db: Db, origin: str, subject_ids: Collection[int] | None = None) -> None:
    query = t.labels.delete().where(t.labels.c.origin == origin)
    if subject_ids is not None:
        query = query.where(among(t.labels.c.subject_id, subject_ids))
    db.execute(query)
