"""The tags, owners and descriptions that users state, and take back."""

from collections.abc import Iterable

from sqlalchemy import select

from contrail.store.database import changed
from contrail.store.database import labels as label_rows
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.database.labels import Kind, Label, clear, clear_derived, id_of, index_again
from contrail.store.derive import registry
from contrail.store.stated import withdrawals

__all__ = ["Kind", "Label", "add", "clear", "clear_derived", "id_of", "index_again", "remove"]


def add(db: Db, labels: Iterable[Label]) -> None:
    labels = list(labels)
    label_rows.add(db, labels)
    changed.note(db, {label.subject_id for label in labels if label.kind == "fresh_within"})
    changed.note_suspects(db)


def remove(db: Db, subject_id: int, kind: Kind, value: str | None = None, column: str | None = None) -> int:
    """Remove a user's label from a job, a namespace or any name of a dataset, and return how many there were."""
    subjects = [subject_id, *registry.names_of(db, [subject_id])]
    query = select(t.labels).where(among(t.labels.c.subject_id, subjects), t.labels.c.origin == "user")
    doomed = [
        row.id
        for row in db.rows(query.where(t.labels.c.kind == kind))
        if (row.column_name or "").casefold() == (column or "").casefold()
        and (value is None or row.value.casefold() == value.casefold())
    ]
    withdrawals.record(db, doomed)
    return db.delete(t.labels.c.id, doomed)
