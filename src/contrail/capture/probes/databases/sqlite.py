"""sqlite3, in its native classes, so that it does not matter how or when a connection or a cursor was made.

Its trace callback is not used: it exposes bind values.
"""

import inspect
import os
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import FrameType
from typing import Any

from contrail.capture import busy, patching, recorder
from contrail.capture.databases import passed_rows
from contrail.capture.databases.base import quoted
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.sqlite import Sqlite
from contrail.capture.databases.watch import Watch
from contrail.capture.native_types import wrap_method, wrap_setter
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, Probe
from contrail.capture.probes.databases import connections
from contrail.capture.recording import Recording
from contrail.capture.weak_map import key_of
from contrail.model.gaps import ANYWHERE

_BATCHES = ("executemany", "executescript")


class _SqliteWatch(Watch):
    """A plain connection allows no weak reference, so it is lent to its watch while that may need it."""

    def __init__(self, login: Hashable = None) -> None:
        lent: list[Any] = []
        database = Sqlite(lambda: lent[-1] if lent else None, sys.modules["sqlite3"])
        database.login = login
        super().__init__(database)
        self._lent = lent

    def tell(self, connection: Any, news: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        """Call `news` with this watch and the arguments."""
        self._lent.append(connection)
        try:
            news(self, *args, **kwargs)
        finally:
            self._lent.pop()


_watches: connections.Notes[_SqliteWatch] = connections.Notes()


def _watch_of(connection: Any) -> _SqliteWatch | None:
    if connection is None or not recorder.active():
        return None
    watch = _watches.get(connection)
    if watch is None and connections.is_the_tasks(connection):
        watch = _watches[connection] = _SqliteWatch()
    return watch


def _connecting(connect: Function) -> Function:
    def connect_watched(*args: Any, **kwargs: Any) -> Any:
        connection = connect(*args, **kwargs)
        if recorder.active() is None:  # or else `_on_open` has heard of it
            _watches.discard(connection)
            connections.opened(connection)
        elif args:
            with recorder.guarded("watching SQLite"):
                _watches[connection] = _SqliteWatch(_file_named(args[0]))
        return connection

    return connect_watched


def _file_named(database: object) -> str | None:
    name = os.fspath(database) if isinstance(database, str | PurePath) else ""
    if not name or name.startswith((":", "file:")):  # it may be in memory
        return None
    with suppress(OSError):  # the task may have removed its folder
        return name if name[0] == "/" else f"{os.getcwd()}/{name}"
    return None


def _on_open(recording: Recording, caller: FrameType | None, connection: object) -> None:
    _watches.discard(connection)
    connections.unwatched.discard(connection)


def _running(name: str, run: Function) -> Function:
    is_script, is_batch = name == "executescript", name == "executemany"

    def run_watched(cursor: Any, /, *args: Any) -> Any:
        connection = cursor.connection
        watch = _watch_of(connection)
        if watch is None or not args:
            return run(cursor, *args)
        sql = args[0]
        if is_script and _commits_before_a_script(connection):
            watch.tell(connection, Watch.committed)
        changes = _changes(connection) if is_batch else None
        try:
            run(cursor, *args)
        except Exception as error:
            if changes is not None and _changes(connection) != changes and not _was_rolled_back(connection):
                # The rows before the bad one stay.
                watch.tell(connection, Watch.executed, sql, None, connection.in_transaction)
            watch.tell(connection, Watch.failed, error, sql, args[1:], atomic=not is_script)
            raise
        # RETURNING is counted only as its rows are fetched.
        rows = cursor.rowcount if not is_script and cursor.description is None else -1
        if not watch.repeated(sql, rows, connection.in_transaction):
            watch.tell(connection, Watch.executed, sql, rows, connection.in_transaction, args[1:])
        return cursor

    return run_watched


def _executing(execute: Function, *, makes_cursor: bool = False) -> Function:
    """A change that repeats within a transaction costs a loop only one call of ours.

    With `makes_cursor`, it is a connection's method.
    """
    watched = _through_a_cursor("execute", execute) if makes_cursor else _running("execute", execute)
    sqlite3 = sys.modules["sqlite3"]
    make_cursor, run_unwatched = sqlite3.Connection.cursor, inspect.unwrap(sqlite3.Cursor.execute)
    watches: dict[int, Any] = _watches.by_address

    def execute_watched(owner: Any, sql: Any, parameters: Any = (), /) -> Any:
        connection = owner if makes_cursor else owner.connection
        watch: Any = watches.get(key_of(connection))
        entry = watch.uncommitted.get(sql) if watch and type(sql) is str else None
        if entry is None:
            return watched(owner, sql, parameters)
        try:
            cursor = run_unwatched(make_cursor(owner) if makes_cursor else owner, sql, parameters)
        except Exception as error:
            watch.tell(connection, Watch.failed, error, sql, [parameters])
            raise
        if cursor.description is None:
            entry.rows += cursor.rowcount
        else:  # RETURNING is counted only as its rows are fetched
            entry.counted = False
        return cursor

    return execute_watched


def _commits_before_a_script(connection: Any) -> bool:
    is_open = _changes(connection) is not None
    return is_open and connection.in_transaction and getattr(connection, "autocommit", -1) == -1


def _changes(connection: Any) -> int | None:
    try:
        return int(connection.total_changes)
    except connection.ProgrammingError:  # closed
        return None


def _was_rolled_back(connection: Any) -> bool:
    autocommits = connection.isolation_level is None or getattr(connection, "autocommit", None) is True
    return not connection.in_transaction and not autocommits


def _through_a_cursor(name: str, shortcut: Function) -> Function:
    make_cursor = sys.modules["sqlite3"].Connection.cursor

    def run(connection: Any, /, *args: Any) -> Any:
        return getattr(make_cursor(connection), name)(*args)

    return run


def _then(tell: Callable[..., None]) -> Callable[[Function], Function]:
    """For a connection's method. Once that has succeeded, `tell` gets the watch and the method's arguments."""

    def make_wrapper(method: Function) -> Function:
        def method_watched(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
            result = method(connection, *args, **kwargs)
            if watch := _watch_of(connection):
                watch.tell(connection, tell, *args, **kwargs)
            return result

        return method_watched

    return make_wrapper


def _left_block(watch: Watch, error_class: type | None, *_: Any) -> None:
    watch.control(Effect("commit" if error_class is None else "rollback"))


def _changed_mode(watch: Watch, mode: object) -> None:
    if watch.database.has_committed():
        watch.committed()


def _copied(watch: Watch, *_: Any, **__: Any) -> None:
    watch.missed("copied a whole SQLite database")
    watch.forget()


def _opened_blob(watch: Watch, table: str, column: str, row: int, readonly: bool = False, name: str = "main") -> None:
    in_transaction = not watch.database.has_committed()
    watch.executed(f"SELECT {quoted(column)} FROM {quoted(name)}.{quoted(table)}", None, in_transaction)
    if not readonly:
        watch.missed("opened a SQLite blob for writing")


def _loaded_extension(watch: Watch, *_: Any, **__: Any) -> None:
    watch.missed("loaded a SQLite extension", [ANYWHERE])


def _closing(close: Function) -> Function:
    def close_watched(connection: Any) -> None:
        close(connection)
        _watches.discard(connection)
        connections.unwatched.discard(connection)

    return close_watched


def _tracing(set_callback: Function) -> Function:
    def set_trace_callback(connection: Any, trace_callback: Function | None) -> None:
        def trace_the_users(sql: str) -> None:
            if trace_callback and not recorder.is_paused():
                trace_callback(sql)

        set_callback(connection, trace_callback and trace_the_users)

    return set_trace_callback


def _counting(set_handler: Function) -> Function:
    def set_progress_handler(connection: Any, progress_handler: Function | None, n: int) -> None:
        def count_the_users() -> Any:
            return progress_handler and not busy.depth() and progress_handler()

        set_handler(connection, progress_handler and count_the_users, n)

    return set_progress_handler


_CONNECTION_METHODS = {
    "commit": _then(Watch.committed),
    "rollback": _then(Watch.rolled_back),
    "__exit__": _then(_left_block),
    "close": _closing,
    "set_trace_callback": _tracing,
    "set_progress_handler": _counting,
    "blobopen": _then(_opened_blob),
    "load_extension": _then(_loaded_extension),
    **dict.fromkeys(("backup", "serialize", "deserialize"), _then(_copied)),
}


def _attach(sqlite3: Any, name: str) -> None:
    patching.wrap(sqlite3, name, _connecting)
    sqlite3.dbapi2.connect = sqlite3.connect
    wrap_method(sqlite3.Cursor, "execute", _executing)
    for method in _BATCHES:
        wrap_method(sqlite3.Cursor, method, partial(_running, method))
    wrap_method(sqlite3.Cursor, "executemany", passed_rows.inserting)
    if sys.version_info >= (3, 11):  # until then, a connection's shortcuts go through its `cursor` method
        wrap_method(sqlite3.Connection, "execute", partial(_executing, makes_cursor=True))
        for method in _BATCHES:
            wrap_method(sqlite3.Connection, method, partial(_through_a_cursor, method))
    wrap_method(sqlite3.Cursor, "fetchall", passed_rows.fetching)
    wrap_method(sqlite3.Cursor, "fetchmany", passed_rows.fetching)
    for method, make_wrapper in _CONNECTION_METHODS.items():
        if hasattr(sqlite3.Connection, method):  # some depend on the version of Python, or on how it was built
            wrap_method(sqlite3.Connection, method, make_wrapper)
    for setting in ("isolation_level", "autocommit"):
        if hasattr(sqlite3.Connection, setting):
            wrap_setter(sqlite3.Connection, setting, _then(_changed_mode))


PROBE = Probe(
    hooks=[Hook("sqlite3:connect", _attach)],
    events={"sqlite3.connect/handle": _on_open},
    drivers=["sqlite3"],
)
