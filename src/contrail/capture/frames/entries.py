"""The form of a library's table of operations."""

from typing import NamedTuple

from contrail.capture.frames.operations import Rule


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
