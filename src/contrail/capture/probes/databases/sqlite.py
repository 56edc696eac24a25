"""sqlite3, through a connection class given as `factory`. Its trace callback is not used: it exposes bind values."""

import functools
import os
import re
import sys
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

from contrail.capture import busy, locations, patching, recorder
from contrail.capture.databases.base import LOST_TRANSACTION, Database, ForeignKey, Harm, Table, quoted
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function, subclass_of
from contrail.capture.probe import Hook, Probe
from contrail.capture.recording import Recording
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import Statement, TableName

_FACTORY_POSITION = 5
_STATEMENTS = ("execute", "executemany", "executescript")
_QUOTED_TEXT = re.compile(r"""--[^\n]*|/\*[\s\S]*?\*/|'[^']*'|"([^"]*(?:""[^"]*)*)["]""")
_TRIGGER = re.compile(r"(?is)\b(INSERT|UPDATE|DELETE)\s+(?:ON|OF)\b.*?\bBEGIN\b(.*)\bEND\s*$")


class Sqlite(Database):
    def __init__(self, connection: Any, sqlite3: Any) -> None:
        super().__init__("sqlite", "sqlite", ["main"])
        self._connection = weakref.ref(connection)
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
        listed = self._pragma(f"{quoted(schema)}.table_list({name})") if schema else None
        if not schema or not listed:
            return None
        columns = tuple(Column(row[1], row[2] or None) for row in self._pragma(f"{quoted(schema)}.table_info({name})"))
        query = f"SELECT sql FROM {quoted(schema)}.sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
        triggers = filter(None, (_TRIGGER.search(sql) for (sql,) in self._ask(query, parts[-1])))
        bodies = tuple((trigger[1].lower(), trigger[2]) for trigger in triggers)
        return Table((schema, listed[0][1]), columns, temporary=not self._file(schema), trigger_bodies=bodies)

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


def _watching(connect: Function) -> Function:
    sqlite3 = sys.modules["sqlite3"]

    def connect_watched(*args: Any, **kwargs: Any) -> Any:
        factory = kwargs.get("factory", sqlite3.Connection)
        if recorder.is_paused() or len(args) > _FACTORY_POSITION or not isinstance(factory, type):
            return connect(*args, **kwargs)
        connection = connect(*args, **kwargs | {"factory": _connection_class(factory, sqlite3)})
        with recorder.guarded("watching sqlite3"):
            connection._contrail = Watch(Sqlite(connection, sqlite3))
        return connection

    return connect_watched


def _wrap_connect(sqlite3: Any, name: str) -> None:
    patching.wrap(sqlite3, name, _watching)
    sqlite3.dbapi2.connect = sqlite3.connect


def _on_open(recording: Recording, caller: FrameType | None, connection: object) -> None:
    if not hasattr(type(connection), "_contrail"):
        recording.gap("opened a SQLite database without sqlite3.connect", "library", "sqlite3", ["sqlite://"])


def _running(base: type, name: str) -> Function:
    run = getattr(base, name)

    def run_watched(self: Any, sql: Any, /, *args: Any) -> Any:
        connection = self.connection
        watch: Watch | None = connection._contrail
        if watch is None:
            return run(self, sql, *args)
        if (
            name == "executescript"
            and getattr(connection, "autocommit", -1) == -1
            and not watch.database.has_committed()
        ):
            watch.committed()  # as executescript itself is about to do
        changes = _changes(connection) if name == "executemany" else None
        try:
            cursor = run(self, sql, *args)
        except Exception as error:
            if changes is not None and _changes(connection) != changes and not _was_rolled_back(connection):
                watch.executed(sql, None, connection.in_transaction)  # the rows before the bad one stay
            watch.failed(error, sql, args, atomic=name != "executescript")
            raise
        # RETURNING is counted only as its rows are fetched.
        rows = cursor.rowcount if name != "executescript" and cursor.description is None else -1
        if not watch.repeated(sql, rows, connection.in_transaction):
            watch.executed(sql, rows, connection.in_transaction, args)
        return cursor

    return functools.wraps(run)(run_watched)


def _changes(connection: Any) -> int | None:
    try:
        return int(connection.total_changes)
    except connection.ProgrammingError:  # closed
        return None


def _was_rolled_back(connection: Any) -> bool:
    autocommits = connection.isolation_level is None or getattr(connection, "autocommit", None) is True
    return not connection.in_transaction and not autocommits


@functools.cache
def _cursor_class(factory: type, sqlite3: Any) -> type:
    return subclass_of(factory, sqlite3.Cursor, {name: _running(sqlite3.Cursor, name) for name in _STATEMENTS})


@functools.cache
def _connection_class(factory: type, sqlite3: Any) -> type:
    base = sqlite3.Connection

    def cursor(self: Any, factory: Any = sqlite3.Cursor) -> Any:
        is_class = isinstance(factory, type) and issubclass(factory, sqlite3.Cursor)
        return base.cursor(self, _cursor_class(factory, sqlite3) if is_class else factory)

    def shortcut(name: str) -> Function:
        """The native one gives a plain cursor, whose later statements would go unseen."""

        @functools.wraps(getattr(base, name))
        def run(self: Any, /, *args: Any) -> Any:
            return getattr(cursor(self), name)(*args)

        return run

    def ending(name: str, commits: Callable[..., bool]) -> Function:
        def end(self: Any, *args: Any) -> Any:
            result = getattr(base, name)(self, *args)
            if watch := self._contrail:
                watch.control(Effect("commit" if commits(*args) else "rollback"))
            return result

        return end

    def close(self: Any) -> None:
        if self._contrail and self._contrail.database.has_committed():
            self._contrail.committed()
        base.close(self)

    def set_trace_callback(self: Any, trace_callback: Function | None) -> None:
        def trace_the_users(sql: str) -> None:
            if trace_callback and not recorder.is_paused():
                trace_callback(sql)

        base.set_trace_callback(self, trace_callback and trace_the_users)

    def set_progress_handler(self: Any, progress_handler: Function | None, n: int) -> None:
        def count_the_users() -> Any:
            return progress_handler and not busy.depth() and progress_handler()

        base.set_progress_handler(self, progress_handler and count_the_users, n)

    def backup(self: Any, *args: Any, **kwargs: Any) -> None:
        base.backup(self, *args, **kwargs)
        recorder.gap("copied a whole SQLite database", "statement", "sqlite", ["sqlite://"])

    methods = {
        "backup": backup,
        "set_progress_handler": set_progress_handler,
        "set_trace_callback": set_trace_callback,
        "_contrail": None,
        "cursor": cursor,
        "commit": ending("commit", lambda: True),
        "rollback": ending("rollback", lambda: False),
        "__exit__": ending("__exit__", lambda kind, *_: kind is None),
        "close": close,
    }
    # Up to Python 3.10 the native shortcuts go through `cursor`, a user's own too.
    shortcuts = {name: shortcut(name) for name in _STATEMENTS if sys.version_info >= (3, 11)}
    return subclass_of(factory, base, methods | shortcuts)


PROBE = Probe(
    hooks=[Hook("sqlite3:connect", _wrap_connect)],
    events={"sqlite3.connect/handle": _on_open},
    sqlalchemy_drivers=["pysqlite", "aiosqlite"],
)
