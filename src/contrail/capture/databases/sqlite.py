"""SQLite's catalog, read on the task's own connection."""

import os
import re
from collections.abc import Callable
from typing import Any

import contrail.sql
from contrail.capture import locations
from contrail.capture.databases.base import LOST_TRANSACTION, Database, ForeignKey, Harm, Table, quoted
from contrail.model.gaps import ANYWHERE, Gap
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import Statement, TableName

HIDDEN, GENERATED = 1, (2, 3)
"""How `table_xinfo` marks a column."""
_VIRTUAL = re.compile(r"CREATE\s+VIRTUAL\b", re.IGNORECASE)
_BUILT_IN_INDEX = re.compile(r"\bUSING\s+(?:fts\w+|rtree\w*|geopoly)\b", re.IGNORECASE)
_EXTERNAL_CONTENT = re.compile(r"""\bcontent\s*=\s*['"`\[]?\w|\bUSING\s+fts(?:5vocab|4aux)""", re.IGNORECASE)
"""Such an index reads another table. Any other keeps its own rows."""
_QUOTED_TEXT = re.compile(r"""--[^\n]*|/\*[\s\S]*?\*/|'[^']*'|"([^"]*(?:""[^"]*)*)["]""")
_TRIGGER = re.compile(r"(?is)\b(INSERT|UPDATE|DELETE)\s+(?:ON|OF)\b.*?\bBEGIN\b(.*)\bEND\s*$")


class Sqlite(Database):
    asks_each_time = True
    views_search_their_schema = True

    def __init__(self, connection: Callable[[], Any], sqlite3: Any) -> None:
        """`connection` gives the connection during a call of the task's, and None between calls."""
        super().__init__("sqlite", "sqlite", ["main"])
        self._connection = connection
        self._sqlite3 = sqlite3
        self._files: dict[str, str] = {}

    def has_committed(self) -> bool:
        try:
            return (connection := self._connection()) is not None and not connection.in_transaction
        except self._sqlite3.ProgrammingError:  # closed
            return False

    def forget(self) -> None:
        super().forget()
        self._files.clear()

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        name = quoted(parts[-1])
        search_order = [parts[-2].lower()] if len(parts) > 1 else ["temp", *self._schemas()]
        schema = next((schema for schema in search_order if self._exists(schema, name)), None)
        if not schema:
            return None
        query = f"SELECT type, sql, name FROM {quoted(schema)}.sqlite_master WHERE tbl_name = ? COLLATE NOCASE"
        objects = self._ask(query, parts[-1])
        own_name = next((each for kind, _, each in objects if kind in ("table", "view")), None)
        if own_name is None:
            return None
        rows = self._pragma(f"{quoted(schema)}.table_xinfo({name})")
        columns = tuple(Column(row[1], row[2] or None) for row in rows if row[6] != HIDDEN)
        triggers = filter(None, (_TRIGGER.search(sql) for sql in self._triggers(schema, own_name, objects)))
        bodies = tuple((trigger[1].lower(), trigger[2]) for trigger in triggers)
        table = Table((schema, own_name), columns, temporary=not self._file(schema), trigger_bodies=bodies)

        created = {kind: sql for kind, sql, _ in objects}
        if "view" in created:  # its triggers are all INSTEAD OF
            instead_of = frozenset(verb for verb, _ in bodies)
            return table._replace(view_kind="VIEW", query=created["view"], instead_of=instead_of)
        if _VIRTUAL.match(created["table"]):
            return table._replace(gap=self._behind_virtual_table(created["table"]))
        if any(row[6] in GENERATED for row in rows):
            return table._replace(generated=contrail.sql.generated_columns(created["table"], self.dialect))
        return table

    def _triggers(self, schema: str, table: str, objects: list[tuple[Any, ...]]) -> list[str]:
        """A temporary trigger may be on a table of any schema."""
        found = [sql for kind, sql, _ in objects if kind == "trigger"]
        if schema != "temp" and "temp" in self._schemas():
            query = "SELECT sql FROM temp.sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
            found += [sql for (sql,) in self._ask(query, table)]
        return found

    def _behind_virtual_table(self, definition: str) -> Gap | None:
        if not _BUILT_IN_INDEX.search(definition):
            return self.gap("used a virtual table", also_reaches=[ANYWHERE])
        if _EXTERNAL_CONTENT.search(definition):
            return self.gap("used a virtual table")
        return None

    def _exists(self, schema: str, quoted_name: str) -> bool:
        """EXPLAIN takes no lock. Reading a catalog would keep one on a file that the transaction may never use."""
        try:
            self._ask(f"EXPLAIN SELECT 1 FROM {quoted(schema)}.{quoted_name}")
        except self._sqlite3.OperationalError as error:
            if not str(error).startswith("no such table"):
                raise
            return False
        return True

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        if self._pragma("foreign_keys") != [(1,)]:
            return []
        schema, name = self.complete(table.parts)[-2:]
        prefix = quoted(schema)
        primary = {row[5] - 1: row[1] for row in self._pragma(f"{prefix}.table_info({quoted(name)})")}
        query = f"SELECT name FROM {prefix}.sqlite_master WHERE type = 'table' AND sql LIKE '%REFERENCES%' || ? || '%'"
        return [
            ForeignKey((schema, child), column, target or primary.get(position, ""), *rules[:2])
            for (child,) in self._ask(query, name)
            for _, position, parent, column, target, *rules in self._pragma(
                f"{prefix}.foreign_key_list({quoted(child)})"
            )
            if parent.lower() == name.lower()
        ]

    def text_to_send(self, sql: str, statements: list[Statement]) -> str:
        """Only the catalog tells SQLite's strings in double quotes from names, and masking has none."""
        unknown = {name for statement in statements for name in statement.unknown_names}

        def respelled(quoted_text: re.Match[str]) -> str:
            text = (quoted_text[1] or "").replace('""', '"')
            return "'" + text.replace("'", "''") + "'" if text and text.lower() in unknown else quoted_text[0]

        return _QUOTED_TEXT.sub(respelled, sql) if unknown else sql

    def is_temporary(self, name: TableName) -> bool:
        return not self._file(self.complete(name.parts)[-2])

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        file = self._file(parts[-2])
        if parts[-1].lower().startswith("sqlite_") or (file and locations.is_ignored(file)):
            return None
        return DatasetId(f"sqlite://{file or f':{parts[-2]}:{id(self)}'}", parts[-1])

    def _file(self, schema: str) -> str:
        """The schema's file; empty for one in memory."""
        if schema.lower() not in self._files:
            self._schemas()
        return self._files.get(schema.lower(), "")

    def _schemas(self) -> list[str]:
        self._files = {name.lower(): file for _, name, file in self._pragma("database_list")}
        return list(self._files)

    def _pragma(self, pragma: str) -> list[tuple[Any, ...]]:
        return self._ask(f"PRAGMA {pragma}")

    def _ask(self, sql: str, *parameters: str) -> list[tuple[Any, ...]]:
        connection: Any = self._connection()
        cursor, text_factory = self._sqlite3.Cursor(connection), connection.text_factory
        was_in_transaction = connection.in_transaction
        try:
            if text_factory not in (str, bytes):  # a function of the user's, which is for their rows alone
                connection.text_factory = bytes
            rows = cursor.execute(sql, parameters).fetchall()
        finally:
            connection.text_factory = text_factory
            cursor.close()
            if was_in_transaction and not connection.in_transaction:  # SQLite rolls back on an I/O error
                self.harm = Harm(self._sqlite3.OperationalError(LOST_TRANSACTION), at_commit=False)
        return [tuple(os.fsdecode(value) if isinstance(value, bytes) else value for value in row) for row in rows]
