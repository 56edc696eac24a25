"""sqlite3, in its native classes, so that it does not matter how or when a connection or a cursor was made.

Its trace callback is not used: it exposes bind values.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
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
from contrail.model.gaps import ANYWHERE

_STATEMENTS = ("execute", "executemany", "executescript")


class _SqliteWatch(Watch):
    """A plain connection allows no weak reference, so it is lent to its watch while that may need it."""

    def __init__(self) -> None:
        lent: list[Any] = []
        super().__init__(Sqlite(lambda: lent[-1] if lent else None, sys.modules["sqlite3"]))
        self._lent = lent

    @contextmanager
    def lending(self, connection: Any) -> Iterator[None]:
        self._lent.append(connection)
        try:
            yield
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
        return connection

    return connect_watched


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
            with watch.lending(connection):
                watch.committed()
        changes = _changes(connection) if is_batch else None
        try:
            run(cursor, *args)
        except Exception as error:
            with watch.lending(connection):
                if changes is not None and _changes(connection) != changes and not _was_rolled_back(connection):
                    watch.executed(sql, None, connection.in_transaction)  # the rows before the bad one stay
                watch.failed(error, sql, args[1:], atomic=not is_script)
            raise
        # RETURNING is counted only as its rows are fetched.
        rows = cursor.rowcount if not is_script and cursor.description is None else -1
        if not watch.repeated(sql, rows, connection.in_transaction):
            with watch.lending(connection):
                watch.executed(sql, rows, connection.in_transaction, args[1:])
        return cursor

    return run_watched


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
                with watch.lending(connection):
                    tell(watch, *args, **kwargs)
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
    for method in _STATEMENTS:
        wrap_method(sqlite3.Cursor, method, partial(_running, method))
        if method == "executemany":
            wrap_method(sqlite3.Cursor, method, passed_rows.inserting)
        if sys.version_info >= (3, 11):  # until then, a connection's shortcuts go through its `cursor` method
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
