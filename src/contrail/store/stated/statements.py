"""Stated facts, in the form in which it moves between stores: by name, and with no row of any table."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from sqlalchemy import select

from contrail.model.events import MAX_NAME_LENGTH
from contrail.model.lineage import DatasetId
from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.parse.naming import Naming
from contrail.store.stated import labels, withdrawals

Name = Annotated[str, Meta(min_length=1, max_length=2 * MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]
Key = Annotated[str, Meta(pattern=r"^[0-7][0-9a-f]{15}$")]


class Subject(NamedTuple):
    """Of a subject that no event has named yet, a store knows only the id. It stands in place of the name."""

    kind: Literal["dataset", "job", "namespace", "id"]
    namespace: Name
    name: Name

    def to_id(self, names: Naming) -> int:
        match self.kind:
            case "dataset":
                return names.resolve(self.namespace, self.name).id
            case "job":
                return ids.job_id(self.namespace, self.name)
            case "namespace":
                return ids.namespace_id(self.name)
            case "id":
                return int(msgspec.convert(self.name, Key), 16)


class _Statement(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Label(_Statement, frozen=True, tag="label"):
    subject: Subject
    kind: labels.Kind
    value: str
    column: str | None = None

    def to_row(self, names: Naming, origin: str) -> labels.Label:
        return labels.Label(self.subject.to_id(names), self.kind, self.value, self.column, origin=origin)


class Alias(_Statement, frozen=True, tag="alias"):
    name: tuple[Name, Name]
    target: tuple[Name, Name]


class Split(_Statement, frozen=True, tag="split"):
    name: tuple[Name, Name]


class Hidden(_Statement, frozen=True, tag="hidden"):
    subject: Subject
    until_seen: bool = False


Statement = Label | Alias | Split | Hidden


def of_users(db: Db) -> dict[int, Statement]:
    """What was stated by hand and holds in this store, by the keys that `withdrawals` counts."""
    found: dict[int, Statement] = {**labels_of(db, origins.USER), **aliases_of(db, origins.USER)}
    hidden = db.rows(select(t.hidden).where(t.hidden.c.origin == origins.USER))
    subjects = _subjects(db, {row.subject_id for row in hidden})
    for row in hidden:
        key = withdrawals.hidden_key(row.subject_id, row.until_seen)
        found[key] = Hidden(subjects[row.subject_id], row.until_seen)
    for row in db.rows(select(t.separations)):
        found[withdrawals.split_key(row.id)] = Split(DatasetId(row.namespace, row.name))
    return found


def labels_of(db: Db, origin: str) -> dict[int, Label]:
    rows = db.rows(select(t.labels).where(t.labels.c.origin == origin).order_by(t.labels.c.id))
    subjects = _subjects(db, {row.subject_id for row in rows})
    return {row.id: Label(subjects[row.subject_id], row.kind, row.value, row.column_name) for row in rows}


def aliases_of(db: Db, origin: str) -> dict[int, Alias]:
    found = {}
    for row in db.rows(select(t.aliases).where(t.aliases.c.origin == origin).order_by(t.aliases.c.name_id)):
        target = DatasetId(row.target_namespace, row.target_name)
        key = withdrawals.alias_key(row.name_id, ids.name_id(*target))
        found[key] = Alias(DatasetId(row.namespace, row.name), target)
    return found


def _subjects(db: Db, subject_ids: Collection[int]) -> dict[int, Subject]:
    found = {key: Subject("id", "-", ids.public(key)) for key in subject_ids}
    for row in db.rows(select(t.namespaces).where(among(t.namespaces.c.id, subject_ids))):
        found[row.id] = Subject("namespace", row.name, row.name)
    for row in db.rows(select(t.jobs).where(among(t.jobs.c.id, subject_ids))):
        found[row.id] = Subject("job", row.namespace, row.name)
    for row in db.rows(select(t.names).where(among(t.names.c.id, subject_ids))):
        found[row.id] = Subject("dataset", row.namespace, row.name)
    return found
