"""What users stated, in the form in which it moves between stores: by name, and with no row of any table."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct
from sqlalchemy import select

from contrail.model.events import MAX_NAME_LENGTH
from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.stated import labels, withdrawals

Name = Annotated[str, Meta(min_length=1, max_length=2 * MAX_NAME_LENGTH, pattern=r"^[^\x00]*$")]
Key = Annotated[str, Meta(pattern=r"^[0-7][0-9a-f]{15}$")]
Origin = Literal["user", "catalog"]


class Subject(NamedTuple):
    """Of a subject that no event has named yet, a store knows only the id. It stands in place of the name."""

    kind: Literal["dataset", "job", "namespace", "id"]
    namespace: Name
    name: Name


class _Statement(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    origin: Origin = "user"


class Label(_Statement, frozen=True, tag="label"):
    subject: Subject
    kind: labels.Kind
    value: str
    column: str | None = None


class Alias(_Statement, frozen=True, tag="alias"):
    name: tuple[Name, Name]
    target: tuple[Name, Name]


class Split(_Statement, frozen=True, tag="split"):
    name: tuple[Name, Name]


class Hidden(_Statement, frozen=True, tag="hidden"):
    subject: Subject
    until_seen: bool = False


Statement = Label | Alias | Split | Hidden


class Stated(Struct, omit_defaults=True):
    statements: list[Statement] = []
    withdrawals: dict[Key, Annotated[int, Meta(ge=1, le=1 << 31)]] = {}
    """How often each statement was withdrawn, by its key. It may have been stated again since."""
    namespaces: list[Name] = []
    """Those that users made through Marquez's API."""
    tags: dict[Name, str | None] = {}
    """Marquez's definitions of tags, with their descriptions."""


def read_all(db: Db) -> Stated:
    db.require_every_dag()
    withdrawn = db.rows(select(t.withdrawals).where(t.withdrawals.c.times > 0))
    return Stated(
        statements=[statement for _, statement in sorted(by_key(db).items())],
        withdrawals={ids.public(row.id): row.times for row in withdrawn},
        namespaces=sorted(db.values(select(t.namespaces.c.name).where(t.namespaces.c.stated_at.is_not(None)))),
        tags={row.name: row.description for row in db.rows(select(t.tag_definitions))},
    )


def by_key(db: Db) -> dict[int, Statement]:
    """The statements that hold in this store."""
    labelled = db.rows(select(t.labels).where(t.labels.c.origin != "facet"))
    hidden = db.rows(select(t.hidden))
    subjects = _subjects(db, {row.subject_id for row in (*labelled, *hidden)})
    found: dict[int, Statement] = {}
    for row in labelled:
        found[row.id] = Label(subjects[row.subject_id], row.kind, row.value, row.column_name, origin=row.origin)
    for row in hidden:
        key = withdrawals.hidden_key(row.subject_id, row.origin, row.until_seen)
        found[key] = Hidden(subjects[row.subject_id], row.until_seen, origin=row.origin)
    for row in db.rows(select(t.aliases)):
        target = DatasetId(row.target_namespace, row.target_name)
        key = withdrawals.alias_key(row.name_id, ids.name_id(*target), row.origin)
        found[key] = Alias(DatasetId(row.namespace, row.name), target, origin=row.origin)
    for row in db.rows(select(t.separations)):
        found[withdrawals.split_key(row.id)] = Split(DatasetId(row.namespace, row.name))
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
