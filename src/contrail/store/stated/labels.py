"""The tags, owners and descriptions that users state, and take back."""

from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.database.labels import Kind, Label, add, clear, clear_derived, id_of
from contrail.store.derive import registry
from contrail.store.stated import withdrawals

__all__ = ["Kind", "Label", "add", "clear", "clear_derived", "id_of", "remove"]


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
