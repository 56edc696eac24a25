"""psycopg2, through subclasses of its connection and cursor. A proxy would break its C-level type checks."""

import functools
import sys
from threading import get_ident
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases.base import quoted
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.postgres import ACTIVE, IDLE, UNKNOWN, Link, Postgres
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function, subclass_of
from contrail.capture.probe import Probe, wrap


class _Link(Link):
    def __init__(self, connection: Any, extensions: Any) -> None:
        super().__init__(connection, "psycopg2.extensions:TransactionRollbackError")
        self._extensions = extensions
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
        if not connection.autocommit and connection.status == self._extensions.STATUS_READY:
            return None  # psycopg2 would open a transaction for it
        with self._extensions.cursor(connection) as cursor:
            cursor.execute(f"{commands}; {query or ''}")
            return cursor.fetchone()[0] if query else None


def _watching(connect: Function) -> Function:
    extensions = sys.modules["psycopg2.extensions"]

    def connect_watched(dsn: str, connection_factory: Any = None, **options: Any) -> Any:
        factory = connection_factory or extensions.connection
        is_async = options.get("async") or options.get("async_")
        if recorder.is_paused() or is_async or not isinstance(factory, type):
            reason = "used psycopg2 asynchronously, or with a connection factory that is not a class"
            recorder.gap(reason, "library", "psycopg2", ["postgres://", "redshift://"])
            return connect(dsn, connection_factory=connection_factory, **options)
        connection = connect(dsn, connection_factory=_connection_class(factory, extensions), **options)
        with recorder.guarded("watching psycopg2"):
            info = connection.info
            version = info.parameter_status("server_version") or ""
            database = Postgres(_Link(connection, extensions), info.host, info.port, info.dbname, version)
            connection._contrail = Watch(database)
            if database.is_untried():
                _try_savepoints(connection, database)
        return connection

    return connect_watched


def _try_savepoints(connection: Any, database: Postgres) -> None:
    autocommits, connection.autocommit = connection.autocommit, True  # so that only our own BEGIN is sent
    try:
        database.prepare()
    finally:
        connection.autocommit = autocommits


def _text(cursor: Any, query: Any, extensions: Any) -> str:
    if isinstance(query, bytes):
        return query.decode(extensions.encodings[cursor.connection.encoding], "replace")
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


@functools.cache
def _cursor_class(factory: type, extensions: Any) -> type:
    native_execute = extensions.cursor.execute

    def tell(cursor: Any, watch: Watch, query_of: Function, parameters: Any, transactional: bool) -> None:
        sql = None
        if recorder.active():
            with recorder.guarded("watching psycopg2"):
                sql = _text(cursor, query_of(), extensions)
        if sql is not None:
            watch.executed(sql, cursor.rowcount, transactional, parameters)

    def execute(self: Any, query: Any, vars: Any = None) -> None:
        watch = self.connection._contrail
        link = watch.database.link
        if type(query) is str and (entry := watch.uncommitted.get(query)) and link.sole_thread == get_ident():
            try:
                link.is_repeating = True
                if link.sole_thread:  # or else another thread came before it could see the mark
                    native_execute(self, query, vars)
                    entry.rows += self.rowcount
                    return
            except BaseException as error:
                watch.failed(error, query, vars)
                raise
            finally:
                link.is_repeating = False
        execute_locked(self, watch, query, vars)

    # These hold the watch's lock, so that no other thread's statement can land inside a savepoint of ours.
    def execute_locked(self: Any, watch: Watch, query: Any, vars: Any) -> None:
        with watch.lock:
            try:
                native_execute(self, query, vars)
            except BaseException as error:
                watch.failed(error, query, vars)
                raise
            transactional = self.connection.get_transaction_status() != IDLE
            if not watch.repeated(query, self.rowcount, transactional):
                tell(self, watch, lambda: query, vars, transactional)

    def running(name: str) -> Function:
        run = getattr(extensions.cursor, name)

        def run_watched(self: Any, *args: Any, **kwargs: Any) -> Any:
            watch: Watch = self.connection._contrail
            with watch.lock:
                try:
                    result = run(self, *args, **kwargs)
                except BaseException as error:
                    watch.failed(error, args[0] if args else None, args[1:])
                    if name == "executemany" and watch.database.has_committed():
                        watch.missed("executemany failed in autocommit, and may have written some of its rows")
                    raise
                if name != "executemany" or (self.query and not any(map(_is_empty, args[1:]))):
                    transactional = self.connection.get_transaction_status() != IDLE
                    tell(self, watch, lambda: _SQL_OF[name](*args, **kwargs), args[1:], transactional)
                return result

        return run_watched

    return subclass_of(factory, extensions.cursor, {"execute": execute, **{name: running(name) for name in _SQL_OF}})


@functools.cache
def _connection_class(factory: type, extensions: Any) -> type:
    base = extensions.connection

    def cursor(self: Any, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
        chosen = cursor_factory or self.cursor_factory or extensions.cursor
        if self._contrail and isinstance(chosen, type) and issubclass(chosen, extensions.cursor):
            chosen = _cursor_class(chosen, extensions)
        return base.cursor(self, name, chosen, *args, **kwargs)

    def ending(name: str, commits: bool) -> Function:
        end = getattr(base, name)

        def end_watched(self: Any, *args: Any) -> None:
            watch: Watch | None = self._contrail
            if watch is None:
                end(self, *args)
                return
            # Given an id, these two finish a transaction that any connection has prepared.
            was_prepared = name.startswith("tpc_") and (bool(args) or self.status == extensions.STATUS_PREPARED)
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
                else:
                    watch.control(Effect("commit" if commits else "rollback"))

        return end_watched

    commits = {name: ending(name, True) for name in ("commit", "tpc_prepare", "tpc_commit")}
    rollbacks = {name: ending(name, False) for name in ("rollback", "tpc_rollback", "reset", "set_isolation_level")}
    return subclass_of(factory, base, {"_contrail": None, "cursor": cursor, **commits, **rollbacks})


# `connect` looks `_connect` up on each call, so it does not matter when `connect` itself was imported.
PROBE = Probe([wrap("psycopg2:_connect", _watching)], sqlalchemy_drivers=["psycopg2"])
