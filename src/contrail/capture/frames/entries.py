"""The form of a library's table of operations."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

from contrail.capture.frames.operations import Rule

_GIVE_VALUES_AWAY = (
    "iter reversed array getitem setitem delitem contains bool int float matmul rmatmul getstate reduce dataframe"
)
SPECIAL = frozenset(f"__{name}__" for name in (*_GIVE_VALUES_AWAY.split(), "arrow_c_stream", "len"))


class Entry(NamedTuple):
    """The arguments of `operations.tracing`."""

    rule: Rule
    before: Rule | None = None
    otherwise: Rule | None = None


Table = dict[str, Entry | None]
"""None leaves a function as it is: it tells nothing of the values, or works through others that are here."""


def table_of(*rows: tuple[str, Rule | Entry | None]) -> Table:
    """A row has names with blanks between them, and their rule."""
    entries = [(names, how if how is None or isinstance(how, Entry) else Entry(how)) for names, how in rows]
    return {name: entry for names, entry in entries for name in names.split()}


def members_of(owner: Any, table: Table) -> Iterator[tuple[str, Any]]:
    """The functions and properties through which values could come or go."""
    members: dict[str, Any] = {}
    for base in reversed(owner.__mro__[:-1]) if isinstance(owner, type) else [owner]:
        members |= vars(base)
    for name, member in members.items():
        is_public = not name.startswith("_") or name in SPECIAL or name in table
        is_code = inspect.isroutine(member) or type(member).__name__ in ("property", "CachedProperty")
        if is_public and is_code and type(member).__name__ != "Accessor" and not name.startswith("read_"):
            yield name, member
