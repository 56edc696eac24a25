"""A warehouse whose catalog is read with SQL. One small record says how, for each system."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from contrail.capture.databases.base import Table, ViewKind
from contrail.capture.databases.unfollowed import note_reach
from contrail.capture.databases.warehouse import Name, Warehouse
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column
from contrail.model.systems import System
from contrail.sql.types import TableName

Rows = Sequence[Sequence[Any]]
Ask = Callable[[str], Rows]

_VIEW_KINDS: dict[str, ViewKind] = {"VIEW": "VIEW", "MATERIALIZED VIEW": "MATERIALIZED_VIEW"}
_EVERY_CHANGE = frozenset({"insert", "update", "delete", "merge", "copy", "truncate"})


class Row(NamedTuple):
    """A row of `Catalog.tables`."""

    schema: str
    table: str
    kind: str
    """TABLE, VIEW or MATERIALIZED VIEW. TRIGGERED is a table whose changes set off others, and FOREIGN is one whose
    rows lie elsewhere."""
    column: str | None
    type: str | None
    definition: str | None
    """A view's query, on any one of its rows. For a table, the expression of a generated column."""


class Catalog(NamedTuple):
    tables: Callable[[Sequence[Name]], str]
    """The query for full names that are all in one database. It gives a `Row` for each column, in their order."""
    defaults: str | None = None
    """The query for what completes a bare name, as one row, where the server and not the client decides that."""
    routine: Callable[[Name], str] | None = None
    """The query for the text of a user's function or procedure, in one or more rows, and none if there is none."""


class SqlWarehouse(Warehouse):
    def __init__(
        self, system: System, namespace: str, database: str | None, schema: str | None, catalog: Catalog, ask: Ask
    ) -> None:
        """`ask` runs one query outside the task's session, as `on_own_connection` does."""
        super().__init__(system, namespace, database, schema)
        self._catalog = catalog
        self._ask = ask
        self.login: object = None
        """Connections with an equal one, other than None, start with the same defaults."""
        self._knows_defaults = catalog.defaults is None

    def describe(self, names: Sequence[Name]) -> Iterator[Table]:
        by_table: dict[Name, list[Row]] = {}
        for cells in self._ask(self._catalog.tables(names)):
            row = Row(*cells[: len(Row._fields)])
            by_table.setdefault((*names[0][:-2], row.schema, row.table), []).append(row)
        return (self._table(name, rows) for name, rows in by_table.items())

    def _table(self, name: Name, rows: list[Row]) -> Table:
        kind = rows[0].kind
        table = Table(name, tuple(Column(row.column, row.type) for row in rows if row.column))
        if kind in _VIEW_KINDS:
            query = next((row.definition for row in rows if row.definition), None)
            return table._replace(view_kind=_VIEW_KINDS[kind], query=query)
        if kind == "FOREIGN":
            return table._replace(gap=self.gap("used a table whose rows lie elsewhere", also_reaches=[ANYWHERE]))
        generated = tuple((row.column, row.definition) for row in rows if row.column and row.definition)
        return table._replace(generated=generated, triggers=(("", _EVERY_CHANGE),) if kind == "TRIGGERED" else ())

    def may_hide_triggers(self, table: Table, verbs: set[str]) -> bool:
        return bool(table.triggers)

    def full_names(self, parts: Name) -> list[Name]:
        if not self._knows_defaults and len(parts) <= len(self.defaults):
            self._knows_defaults = True
            rows = self._once(str(self._catalog.defaults), self.login or self)
            if rows:
                self.defaults = tuple(told or given for told, given in zip(rows[0], self.defaults, strict=True))
        return super().full_names(parts)

    def routine(self, name: TableName) -> str | None:
        source = "".join(row[0] or "" for row in self._routine_rows(name.parts) or ())
        note_reach(source, self)
        return source or None

    def is_built_in(self, function: str) -> bool:
        if self._catalog.routine is None or "." in function:
            return super().is_built_in(function)
        return self._routine_rows((function,)) == []

    def _routine_rows(self, parts: Name) -> list[Sequence[Any]] | None:
        if self._catalog.routine is None:
            return None
        return self._once(self._catalog.routine(self.full_names(parts)[0]))

    def _once(self, query: str, asker: object = None) -> list[Sequence[Any]] | None:
        known: dict[object, Any] = self.answers().others
        if (query, asker) not in known:
            known[query, asker] = self.asked(lambda: list(self._ask(query)))
        rows: list[Sequence[Any]] | None = known[query, asker]
        return rows


def on_own_connection(connect: Callable[[], Any]) -> Ask:
    """Each question opens a DB-API connection and closes it, so none is left to a fork or held against a limit."""

    def ask(query: str) -> Rows:
        with closing(connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(query)
            rows: Rows = cursor.fetchall()
            return rows

    return ask


def text(value: str) -> str:
    """A SQL string. Systems do not agree on what a backslash means, so a name that has one is not asked about."""
    return "'" + value.replace("\\", "_").replace("'", "''") + "'"


def any_of(names: Iterable[Name], schema_column: str, table_column: str) -> str:
    """A condition for some tables.

    >>> any_of([("dwh", "raw", "a"), ("dwh", "raw", "b")], "s", "t")
    "((s = 'raw' AND t IN ('a', 'b')))"
    """
    by_schema: dict[str, list[str]] = {}
    for *_, schema, table in names:
        by_schema.setdefault(schema, []).append(text(table))
    conditions = [
        f"({schema_column} = {text(schema)} AND {table_column} IN ({', '.join(tables)}))"
        for schema, tables in by_schema.items()
    ]
    return f"({' OR '.join(conditions)})"
