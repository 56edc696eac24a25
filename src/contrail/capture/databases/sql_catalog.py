"""A warehouse whose catalog is read with SQL. One small record says how, for each system."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from contrail.capture.databases.base import Table
from contrail.capture.databases.unfollowed import note_reach
from contrail.capture.databases.warehouse import Name, Warehouse
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column
from contrail.model.systems import System
from contrail.sql.types import TableName

Rows = Sequence[Sequence[Any]]
Ask = Callable[[str], Rows]

_FIRING_VERBS = {
    "TRIGGERED": frozenset({"insert", "update", "delete", "merge", "copy", "truncate"}),
    "CASCADING": frozenset({"update", "delete", "merge"}),
}
_MATERIALIZED = re.compile(r"\s*CREATE\s+MATERIALIZED\s+VIEW\b.*?\bAS\b", re.IGNORECASE | re.DOTALL)


class Row(NamedTuple):
    """A row of `Catalog.tables`."""

    schema: str
    table: str
    kind: str
    """TABLE, TEMPORARY, VIEW or MATERIALIZED VIEW. A FOREIGN table's rows lie elsewhere. Any change to a TRIGGERED one
    may set off others, and an update or a delete of a CASCADING one. The rows of one table may have several kinds."""
    column: str | None
    type: str | None
    definition: str | None
    """A view's query, on any one of its rows. For a table, the expression of a generated column."""


class Catalog(NamedTuple):
    tables: Callable[[Sequence[Name]], str]
    """The query for full names that are all in one database. It gives a `Row` for each column, in their order."""
    defaults: str | None = None
    """The query for what completes a bare name, as one row, where the server and not the client decides that.
    Its last cell may list several schemas, between commas."""
    routine: Callable[[Name], str] | None = None
    """The query for the text of a user's function or procedure, in one or more rows, and none if there is none."""
    other_tables: Callable[[Sequence[Name]], str] | None = None
    """As `tables`, for those that it has not found."""


class SqlWarehouse(Warehouse):
    def __init__(
        self, system: System, namespace: str, database: str | None, schema: str | None, catalog: Catalog, ask: Ask
    ) -> None:
        """`ask` runs one query outside the task's session, as `on_own_connection` does."""
        super().__init__(system, namespace, database, schema)
        self._catalog = catalog
        self._ask = ask
        self._knows_defaults = catalog.defaults is None
        self._further_schemas: list[str] = []

    def describe(self, names: Sequence[Name]) -> Iterator[Table]:
        by_table = self._rows(self._catalog.tables, names)
        missing = [name for name in names if name not in by_table]
        if missing and self._catalog.other_tables:
            with suppress(Exception):  # what was found still holds
                by_table |= self._rows(self._catalog.other_tables, missing)
        return (self._table(name, rows) for name, rows in by_table.items())

    def _rows(self, query_for: Callable[[Sequence[Name]], str], names: Sequence[Name]) -> dict[Name, list[Row]]:
        by_table: dict[Name, list[Row]] = {}
        for cells in self._ask(query_for(names)):
            row = Row(*tuple(cells)[: len(Row._fields)])
            by_table.setdefault((*names[0][:-2], row.schema, row.table), []).append(row)
        return by_table

    def _table(self, name: Name, rows: list[Row]) -> Table:
        kinds = {row.kind for row in rows}
        columns = tuple(Column(row.column, row.type) for row in rows if row.column)
        triggers = tuple(("", verbs) for kind, verbs in _FIRING_VERBS.items() if kind in kinds)
        table = Table(name, columns, temporary="TEMPORARY" in kinds, triggers=triggers)
        if "FOREIGN" in kinds:
            return table._replace(gap=self.gap("used a table whose rows lie elsewhere", also_reaches=[ANYWHERE]))
        if kinds.isdisjoint(("VIEW", "MATERIALIZED VIEW")):
            generated = tuple((row.column, row.definition) for row in rows if row.column and row.definition)
            return table._replace(generated=generated)

        query = next((row.definition for row in rows if row.definition), "")
        if "MATERIALIZED VIEW" in kinds or _MATERIALIZED.match(query):
            return table._replace(view_kind="MATERIALIZED_VIEW", query=_MATERIALIZED.sub("", query, 1) or None)
        return table._replace(view_kind="VIEW", query=query or None, has_rules=bool(triggers))

    def may_hide_triggers(self, table: Table, verbs: set[str]) -> bool:
        return any(fired_by & verbs for _, fired_by in table.triggers)

    def full_names(self, parts: Name) -> list[Name]:
        if not self._knows_defaults and len(parts) <= len(self.defaults):
            self._ask_for_defaults()
        names = super().full_names(parts)
        if len(parts) == 1 and names == [self.complete(parts)]:
            names += [self.complete((schema, *parts)) for schema in self._further_schemas]
        return names

    def _ask_for_defaults(self) -> None:
        self._knows_defaults = True
        rows = self._once(str(self._catalog.defaults), self.login or self)
        if rows and len(rows[0]) == len(self.defaults):
            *database, schemas = rows[0]
            schema, *self._further_schemas = (schemas or "").split(",")
            self.defaults = tuple(told or given for told, given in zip([*database, schema], self.defaults, strict=True))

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
        for name in self.full_names(parts):
            rows = self._once(self._catalog.routine(name))
            if rows != []:
                return rows
        return []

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
