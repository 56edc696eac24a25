"""What a chart needs from databases, with tables as its tool names them.

A chart needs each column that must exist for its query to run, even one that only a query beneath it selects.
"""

from collections.abc import Iterable
from typing import NamedTuple

from contrail.model.facets import ONLY_ROWS, OTHER_COLUMNS
from contrail.model.gaps import Gap
from contrail.scan.sources.bi.connections import Connection
from contrail.sql.types import SqlNode, TableName
from contrail.support.errors import ContrailError

EVERY_COLUMN = "*"


class UnreadError(ContrailError):
    """A part of the source could not be read this time. The readers that need it keep what the last scan found."""


class Table(NamedTuple):
    connection: Connection
    node: SqlNode


class Need(NamedTuple):
    column: str
    """Or `ONLY_ROWS`, `OTHER_COLUMNS` or `EVERY_COLUMN`."""
    tables: frozenset[Table]
    """One of them has it."""
    is_optional: bool = False
    """Whether the name may mean something else, such as an alias."""


class Unfollowed(NamedTuple):
    """A gap, whose scope is whatever database the connection turns out to lead to."""

    reason: str
    connection: Connection | None = None


Use = frozenset[Need | Unfollowed | Gap]
NO_USE: Use = frozenset()


def merged(uses: Iterable[Use]) -> Use:
    return NO_USE.union(*uses)


def tables_in(uses: Iterable[Use]) -> set[Table]:
    return {table for use in uses for each in use if isinstance(each, Need) for table in each.tables}


def of_each(column: str, tables: Iterable[Table]) -> Use:
    return frozenset(Need(column, frozenset([table])) for table in tables)


class Rows(NamedTuple):
    """A table or a query, from which another query selects."""

    use: Use = NO_USE
    """What any query of these rows needs."""
    named: frozenset[str] = frozenset()
    """The columns that it spells out, in lower case. `use` has their sources."""
    passed: frozenset[Table] = frozenset()
    """The tables whose other columns it passes on."""

    @classmethod
    def of_table(cls, connection: Connection, name: str) -> "Rows":
        tables = frozenset([Table(connection, TableName((name,)))])
        return cls(of_each(ONLY_ROWS, tables), passed=tables)

    @classmethod
    def unknown(cls, reason: str, connection: Connection | None = None) -> "Rows":
        return cls(frozenset([Unfollowed(reason, connection)]))

    def column(self, name: str) -> Use:
        """What one of its columns needs beyond `use`."""
        if name.lower() in self.named or not self.passed:
            return NO_USE
        return frozenset([Need(name, self.passed)])

    def any_column(self) -> Use:
        return self.use | of_each(OTHER_COLUMNS, self.passed)

    def every_column(self) -> Use:
        return self.use | of_each(EVERY_COLUMN, self.passed)
