"""sqlite3, through a connection class given as `factory`. Its trace callback is not used: it exposes bind values."""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from contrail.capture import busy, patching, recorder
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.sqlite import Sqlite
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function, subclass_of
from contrail.capture.probe import Hook, Probe
from contrail.capture.recording import Recording

_FACTORY_POSITION = 5
_STATEMENTS = ("execute", "executemany", "executescript")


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
