"""PyMySQL and mysqlclient, at the connection's `query`, through which every kind of cursor goes."""

import os
import sys
from collections.abc import Callable
from typing import Any

from contrail.capture.databases.effects import Effect
from contrail.capture.databases.mysql import MySql, opening_statements
from contrail.capture.databases.watch import FAILED_SCRIPT, Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.databases.python_drivers import Ran, marking_the_run, on_connect, on_statement, watch_of
from contrail.capture.recording import Recording

_UNKNOWN_ROWS = 2**63


def _watch(module: str, options: dict[str, Any]) -> Watch:
    return Watch(MySql(sys.modules[module].Connection, options), opening_statements(options))


def _watch_mysqlclient(call: Call) -> Watch:
    options = dict(zip(("host", "user", "password", "database", "port"), call.args[1:], strict=False))
    return _watch("MySQLdb.connections", options | call.kwargs)


def _watch_pymysql(connection: Any, options: dict[str, Any] | None = None) -> Watch:
    """Its attributes also hold what it read from an option file."""
    names = ("host", "port", "unix_socket", "user", "password", "db", "sql_mode", "init_command")
    return _watch("pymysql.connections", (options or {}) | {name: getattr(connection, name) for name in names})


def _sql(call: Call) -> str:
    sql = call.argument(1, "sql", "query")
    return sql if isinstance(sql, str) else bytes(sql).decode(call.args[0].encoding, "replace")


def _outcome(call: Call) -> Ran:
    connection = call.args[0]
    rows = connection.affected_rows()
    return Ran(rows if rows < _UNKNOWN_ROWS else None, in_transaction=not connection.get_autocommit())


def _in_a_script(next_result: Function) -> Function:
    """A later statement's error comes only with its result, when the whole script has been counted."""

    def next_result_watched(connection: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return next_result(connection, *args, **kwargs)
        except Exception:
            if watch := watch_of(connection):
                watch.missed(FAILED_SCRIPT)
            raise

    return next_result_watched


def _control(kind: Any) -> Callable[[Function], Function]:
    def make_wrapper(control: Function) -> Function:
        def control_watched(connection: Any, *args: Any, **kwargs: Any) -> Any:
            result = control(connection, *args, **kwargs)
            if watch := watch_of(connection):
                watch.control(Effect(kind))
            return result

        return control_watched

    return make_wrapper


def _switching_autocommit(switch: Function) -> Function:
    def switch_watched(connection: Any, *args: Any, **kwargs: Any) -> None:
        was_on = watch_of(connection) is None or connection.get_autocommit()
        switch(connection, *args, **kwargs)
        if not was_on and connection.get_autocommit():
            connection._contrail.committed()

    return switch_watched


def _selecting_database(select: Function) -> Function:
    def select_watched(connection: Any, *args: Any, **kwargs: Any) -> None:
        select(connection, *args, **kwargs)
        if watch := watch_of(connection):
            name = args[0] if args else kwargs["db"]
            watch.renamed_defaults(os.fsdecode(name))

    return select_watched


def _changed_user(recording: Recording, call: Call) -> None:
    if watch := watch_of(call.args[0]):
        recording.add(watch.database.gap("changed the user of a connection"))


def _sent_without_waiting(recording: Recording, call: Call) -> None:
    if watch := watch_of(call.args[0]):
        recording.add(watch.database.gap("sent a statement with send_query"))


def _connected_natively(recording: Recording, call: Call) -> None:
    recording.gap("used mysqlclient's native connection", "connection", "MySQLdb", ["mysql://"])


def _hooks(module: str, watch_for: Callable[[Call], Watch], watch_late: Callable[[Any], Watch | None]) -> list[Hook]:
    return [
        on_connect(f"{module}:Connection.__init__", watch_for),
        on_statement(f"{module}:Connection.query", _sql, _outcome, watch_late),
        wrap(f"{module}:Connection.next_result", _in_a_script),
        wrap(f"{module}:Connection.select_db", _selecting_database),
        wrap(f"{module}:Connection.autocommit", _switching_autocommit),
        wrap(f"{module}:Connection.commit", _control("commit")),
        wrap(f"{module}:Connection.rollback", _control("rollback")),
    ]


PROBE = Probe(
    hooks=[
        *_hooks("MySQLdb.connections", _watch_mysqlclient, marking_the_run("MySQLdb", "mysql://")),
        observe("MySQLdb.connections:Connection.change_user", _changed_user),
        observe("MySQLdb.connections:Connection.send_query", _sent_without_waiting),
        observe("MySQLdb:_mysql.connect", _connected_natively),
        *_hooks("pymysql.connections", lambda call: _watch_pymysql(call.args[0], call.kwargs), _watch_pymysql),
        wrap("pymysql.connections:Connection.begin", _control("begin")),
        wrap("pymysql.connections:Connection.connect", _control("rollback")),  # a new session, as after `ping`
    ],
    connections=["pymysql"],
    drivers=["pymysql", "MySQLdb"],
)
