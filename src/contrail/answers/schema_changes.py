"""How one schema differs from another."""

from collections.abc import Sequence
from typing import TypedDict

from contrail.answers.wording import listed
from contrail.store.read.schemas import SchemaColumn

Retyped = TypedDict("Retyped", {"column": str, "from": str, "to": str})


class SchemaChange(TypedDict):
    removed: list[str]
    added: list[str]
    retyped: list[Retyped]


def compare_schemas(before: Sequence[SchemaColumn], after: Sequence[SchemaColumn]) -> SchemaChange:
    """Order, letter case and descriptions do not count, and neither does a type that one side leaves out."""
    old = {column.name.casefold(): column for column in before}
    new = {column.name.casefold(): column for column in after}
    retyped: list[Retyped] = []
    for key, column in new.items():
        old_type = old[key].type if key in old else None
        if old_type and column.type and old_type.casefold() != column.type.casefold():
            retyped.append({"column": column.name, "from": old_type, "to": column.type})
    return {
        "removed": [column.name for key, column in old.items() if key not in new],
        "added": [column.name for key, column in new.items() if key not in old],
        "retyped": retyped,
    }


def describe_change(change: SchemaChange) -> str:
    parts = [
        *(f"{name} was removed" for name in change["removed"]),
        *(f"{each['column']} went from {each['from']} to {each['to']}" for each in change["retyped"]),
        *(f"{name} was added" for name in change["added"]),
    ]
    return listed(parts)
