"""psycopg2, in its native classes, so that it does not matter how or when a connection or a cursor was made."""

import sys
import threading
from functools import partial
from threading import get_ident
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.databases import passed_rows, servers
from contrail.capture.databases.base import quoted
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.postgres import ACTIVE, IDLE, UNKNOWN, Link, Postgres
from contrail.capture.databases.watch import Watch
from contrail.capture.native_types import wrap_method
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, Probe, wrap
from contrail.capture.probes.databases import connections
from contrail.capture.weak_map import WeakMap
from contrail.model.gaps import LOCAL_FILES

_LARGE_OBJECT = "used a large object"

_watches: WeakMap[Watch] = WeakMap()
_large_objects: connections.Notes[Watch] = connections.Notes()
_first_use = threading.Lock()
"""Held only under a guard, which forks wait for."""


class _Link(Link):
    def __init__(self, connection: Any) -> None:
        super().__init__(connection, "psycopg2.extensions:TransactionRollbackError")
        self.sole_thread: int | None = get_ident()
        """Until another thread comes, this one repeats statements without the lock, which costs a loop 3%."""
        self.is_repeating = False

    def status(self) -> int:
        """Each of our questions begins here, so none is asked while a statement that took no lock may still run."""
        if get_ident() != self.sole_thread:
            self.sole_thread = None
            if self.is_repeating:
                return ACTIVE
        connection = self.connection()
        return UNKNOWN if connection is None or connection.closed else int(connection.get_transaction_status())

    def run(self, commands: str, query: str | None = None) -> str | None:
        connection: Any = self.connection()
        extensions = _extensions()
        if not connection.autocommit and connection.status == extensions.STATUS_READY:
            return None  # psycopg2 would open a transaction for it
        with extensions.cursor(connection) as cursor:
            extensions.cursor.execute.__wrapped__(cursor, f"{commands}; {query or ''}")
            return cursor.fetchone()[0] if query else None


def _extensions() -> Any:
    return sys.modules["psycopg2.extensions"]


def _watch_of(connection: Any) -> Watch | None:
    """A connection that did not come from `connect` gets its watch when it is first used."""
    watch = _watches.get(connection)
    if watch or connection is None or not connections.is_the_tasks(connection):
        return watch
    if connection.async_:
        recorder.gap("used psycopg2 asynchronously", "library", "psycopg2", ["postgres://", "redshift://"])
    elif not connection.closed:
        with recorder.guarded("watching psycopg2"):
            _start_watch(connection)
    return _watches.get(connection)


def _start_watch(connection: Any) -> None:
    info = connection.info
    connect = partial(sys.modules["psycopg2"].connect, **info.dsn_parameters, password=info.password or None)
    database = servers.behind_postgres_driver(_Link(connection), info, connect)
    watch = Watch(database)
    with watch.lock:
        with _first_use:
            if _watches.get(connection):
                return
            _watches[connection] = watch
        if isinstance(database, Postgres) and database.is_untried():
            _try_savepoints(connection, database)


def _try_savepoints(connection: Any, database: Postgres) -> None:
    autocommits, connection.autocommit = connection.autocommit, True  # so that only our own BEGIN is sent
    try:
        database.prepare()
    finally:
        if connection.status == _extensions().STATUS_BEGIN:  # as it is inside `with connection`, even in autocommit
            _extensions().connection.rollback.__wrapped__(connection)
        connection.autocommit = autocommits


def _connecting(connect: Function) -> Function:
    def connect_watched(*args: Any, **kwargs: Any) -> Any:
        connection = connect(*args, **kwargs)
        if isinstance(connection, _extensions().connection):  # a factory may give anything
            connections.opened(connection)
            _watch_of(connection)
        return connection

    return connect_watched


def _entering(enter: Function) -> Function:
    def enter_watched(connection: Any) -> Any:
        _watch_of(connection)
        return enter(connection)

    return enter_watched


def _text(cursor: Any, query: Any) -> str:
    if isinstance(query, bytes):
        return query.decode(_extensions().encodings[cursor.connection.encoding], "replace")
    return query if isinstance(query, str) else str(query.as_string(cursor))


def _is_empty(rows: object) -> bool:
    return isinstance(rows, list | tuple) and not rows


def _copy_text(direction: str) -> Function:
    def text(file: Any, table: str, *args: Any, columns: Any = None, **_: Any) -> str:
        columns = columns or next((arg for arg in args if isinstance(arg, list | tuple)), None)
        listed = f"({', '.join(map(quoted, columns))})" if isinstance(columns, list | tuple) and columns else ""
        return f"COPY {quoted(table)} {listed} {direction}"

    return text


_SQL_OF: dict[str, Function] = {
    "executemany": lambda query, *_, **__: query,
    "copy_expert": lambda sql, *_, **__: sql,
    "callproc": lambda procname, *_, **__: f"SELECT * FROM {procname}()",
    "copy_from": _copy_text("FROM STDIN"),
    "copy_to": _copy_text("TO STDOUT"),
}


def _tell(cursor: Any, watch: Watch, query_of: Function, parameters: Any) -> None:
    sql = None
    if recorder.active():
        with recorder.guarded("watching psycopg2"):
            sql = _text(cursor, query_of())
    if sql is not None:
        watch.executed(sql, cursor.rowcount, cursor.connection.get_transaction_status() != IDLE, parameters)


def _executing(execute: Function) -> Function:
    known_watch = _watches.get

    def execute_watched(self: Any, query: Any, vars: Any = None) -> None:
        watch: Any = known_watch(self.connection) or _watch_of(self.connection)
        if watch is None:
            execute(self, query, vars)
            return
        link = watch.database.link
        if type(query) is str and (entry := watch.uncommitted.get(query)) and link.sole_thread == get_ident():
            try:
                link.is_repeating = True
                if link.sole_thread:  # or else another thread came before it could see the mark
                    execute(self, query, vars)
                    entry.rows += self.rowcount
                    return
            except BaseException as error:
                watch.failed(error, query, vars)
                raise
            finally:
                link.is_repeating = False

        with watch.lock:  # so that no other thread's statement can land inside a savepoint of ours
            try:
                execute(self, query, vars)
            except BaseException as error:
                watch.failed(error, query, vars)
                raise
            if not watch.repeated(query, self.rowcount, self.connection.get_transaction_status() != IDLE):
                _tell(self, watch, lambda: query, vars)

    return execute_watched


def _running(name: str, run: Function) -> Function:
    def run_watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        watch = _watch_of(self.connection)
        if watch is None:
            return run(self, *args, **kwargs)
        with watch.lock:
            try:
                result = run(self, *args, **kwargs)
            except BaseException as error:
                watch.failed(error, args[0] if args else None, args[1:])
                if name == "executemany" and watch.database.has_committed():
                    watch.missed("executemany failed in autocommit, and may have written some of its rows")
                raise
            if name != "executemany" or (self.query and not any(map(_is_empty, args[1:]))):
                _tell(self, watch, lambda: _SQL_OF[name](*args, **kwargs), args[1:])
            return result

    return run_watched


def _ending(name: str, end: Function, *, commits: bool) -> Function:
    def end_watched(self: Any, *args: Any) -> None:
        watch = _watch_of(self)
        if watch is None:
            end(self, *args)
            return
        # Given an id, these finish a transaction that any connection has prepared.
        was_prepared = name.startswith("tpc_") and (bool(args) or self.status == _extensions().STATUS_PREPARED)
        with watch.lock:
            if commits:
                watch.before_commit()
            try:
                end(self, *args)
            except BaseException as error:
                watch.failed(error)
                watch.rolled_back()
                raise
            if name == "tpc_prepare":
                watch.prepared()
            elif was_prepared:
                watch.finished_prepared(commits=commits)
            elif self.get_transaction_status() == IDLE:  # in autocommit, they leave the task's own BEGIN open
                watch.control(Effect("commit" if commits else "rollback"))

    return end_watched


def _opening_large_object(open_it: Function) -> Function:
    def open_watched(connection: Any, *args: Any, **kwargs: Any) -> Any:
        watch = _watch_of(connection)
        large_object = open_it(connection, *args, **kwargs)
        if watch:
            _large_objects[large_object] = watch
            watch.missed(_LARGE_OBJECT, [LOCAL_FILES])  # it can be imported from a file, or exported to one
        return large_object

    return open_watched


def _using_large_object(use: Function) -> Function:
    def use_watched(large_object: Any, *args: Any, **kwargs: Any) -> Any:
        if watch := _large_objects.get(large_object):
            watch.missed(_LARGE_OBJECT, [LOCAL_FILES])
        else:  # one that was made by calling its class does not tell its connection
            recorder.gap(_LARGE_OBJECT, "statement", "postgres", ["postgres://", LOCAL_FILES])
        return use(large_object, *args, **kwargs)

    return use_watched


def _replicating(start: Function) -> Function:
    def start_watched(cursor: Any, *args: Any, **kwargs: Any) -> Any:
        if watch := _watch_of(cursor.connection):
            watch.missed("read a replication stream")
        return start(cursor, *args, **kwargs)

    return start_watched


def _attach(psycopg2: Any, name: str) -> None:
    # `connect` looks `_connect` up on each call, so it does not matter when `connect` itself was imported.
    patching.wrap(psycopg2, name, _connecting)
    native = psycopg2._psycopg
    wrap_method(native.cursor, "execute", _executing)
    for method in _SQL_OF:
        wrap_method(native.cursor, method, partial(_running, method))
    wrap_method(native.cursor, "executemany", passed_rows.inserting)
    wrap_method(native.cursor, "fetchall", passed_rows.fetching)
    wrap_method(native.cursor, "fetchmany", passed_rows.fetching)
    for method in ("commit", "tpc_prepare", "tpc_commit"):
        wrap_method(native.connection, method, partial(_ending, method, commits=True))
    for method in ("rollback", "tpc_rollback", "reset", "set_isolation_level", "set_client_encoding"):
        wrap_method(native.connection, method, partial(_ending, method, commits=False))
    wrap_method(native.connection, "__enter__", _entering)
    wrap_method(native.connection, "lobject", _opening_large_object)
    for method in ("read", "write", "export", "truncate", "unlink"):
        wrap_method(native.lobject, method, _using_large_object)
    wrap_method(native.ReplicationCursor, "start_replication_expert", _replicating)


PROBE = Probe(
    hooks=[
        Hook("psycopg2:_connect", _attach),
        wrap("psycopg2.extras:execute_values", passed_rows.inserting),
        wrap("psycopg2.extras:execute_batch", passed_rows.inserting),
    ],
    drivers=["psycopg2"],
)
