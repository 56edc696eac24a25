"""The tables that go when a whole schema or database is dropped or renamed."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from contrail.answers.questions.lists import list_datasets
from contrail.check.changes import Change, only_in
from contrail.check.revision import Revision
from contrail.check.units import Unit
from contrail.client.typed import Asked, ask
from contrail.code.places import Place
from contrail.sql.types import SchemaChange


class LostSchema(NamedTuple):
    change: SchemaChange
    place: Place

    @property
    def name(self) -> str:
        return ".".join(self.change.parts).lower()


def lost_schemas(base: Revision, head: Revision) -> list[LostSchema]:
    """By a statement that the base did not have."""
    old = {each.change for unit in only_in(base, head) for each in _lost_by(unit)}
    return [each for unit in only_in(head, base) for each in _lost_by(unit) if each.change not in old]


def _lost_by(unit: Unit) -> Iterable[LostSchema]:
    lost: dict[str, LostSchema] = {}
    for script, statement in unit.statements:
        for change in statement.schema_changes:
            lost[change.parts[-1].lower()] = LostSchema(change, script.place_of(statement.line))
            lost.pop((change.new_name or "").lower(), None)  # Another has taken its place.
    return lost.values()


def changes_of(lost: LostSchema, store: Asked, in_code: Collection[str]) -> list[Change]:
    """One for each of its tables, among those that the store knows and those that are `in_code`."""
    names = {*in_code, *_in_store(lost, store)}
    new_name = lost.change.new_name
    changes = []
    for ending in sorted(set(filter(None, (_name_within(lost, name) for name in names)))):
        table = f"{lost.name}.{ending}"
        if new_name:
            changes.append(Change(table, None, "renamed", lost.place, f"{new_name.lower()}.{ending}"))
        else:
            changes.append(Change(table, None, "dropped", lost.place))
    return changes


def _in_store(lost: LostSchema, store: Asked) -> Iterator[str]:
    """Where names have two parts, as in MySQL, a schema and a database are the same."""
    name = lost.change.parts[-1]
    for spelling in {name, name.lower(), name.upper()}:
        for database, schema in ((spelling, None), (None, spelling)):
            offset: int | None = 0
            while offset is not None:
                page = ask(store, list_datasets, database=database, schema=schema, offset=offset)
                yield from (each["name"].lower() for each in page["datasets"])
                offset = page["next_offset"]


def _name_within(lost: LostSchema, name: str) -> str | None:
    """`orders` of `shop.raw.orders` for the schema `raw`, and `raw.orders` for the database `shop`."""
    if "/" in name:
        return None
    if lost.change.is_database:
        return name.removeprefix(f"{lost.name}.") if name.startswith(f"{lost.name}.") else None
    schema, _, table = name.rpartition(".")
    is_inside = f".{schema}".endswith(f".{lost.name}") or f".{lost.name}".endswith(f".{schema}")
    return table if is_inside else None
