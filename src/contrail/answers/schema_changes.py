"""How one schema differs from another."""

from collections.abc import Sequence

from contrail.answers.wording import listed
from contrail.model.facets import Json
from contrail.store.database.documents import SchemaColumn


def compare_schemas(before: Sequence[SchemaColumn], after: Sequence[SchemaColumn]) -> Json:
    """Order, letter case and descriptions do not count, and neither does a type that one side leaves out."""
    old, new = ({column.name.casefold(): column for column in schema} for schema in (before, after))
    kept = ((old[key], column) for key, column in new.items() if key in old)
    return {
        "removed": [column.name for key, column in old.items() if key not in new],
        "added": [column.name for key, column in new.items() if key not in old],
        "retyped": [
            {"column": now.name, "from": was.type, "to": now.type}
            for was, now in kept
            if was.type and now.type and was.type.casefold() != now.type.casefold()
        ],
    }


def describe_change(change: Json) -> str:
    parts = [
        *(f"{name} was removed" for name in change["removed"]),
        *(f"{each['column']} went from {each['from']} to {each['to']}" for each in change["retyped"]),
        *(f"{name} was added" for name in change["added"]),
    ]
    return listed(parts)
