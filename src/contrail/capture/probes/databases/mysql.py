"""PyMySQL and mysqlclient, at the connection's `query`, through which every kind of cursor goes."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from contrail.capture.databases.effects import Effect
from contrail.capture.databases.mysql import MySql
from contrail.capture.databases.watch import FAILED_SCRIPT
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.databases.dbapi import Ran, on_connect, on_statement, watch_of
from contrail.capture.recording import Recording

_UNKNOWN_ROWS = 2**63


def _database(module: str, call: Call) -> MySql:
    options = dict(zip(("host", "user", "password", "database", "port"), call.args[1:], strict=False))
    return MySql(sys.modules[module].Connection, options | call.kwargs)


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


def _selected_database(recording: Recording, call: Call) -> None:
    if watch := watch_of(call.args[0]):
        watch.renamed_defaults(call.argument(1, "db"))


def _hooks(module: str) -> list[Hook]:
    return [
        on_connect(f"{module}:Connection.__init__", partial(_database, module)),
        on_statement(f"{module}:Connection.query", _sql, _outcome),
        wrap(f"{module}:Connection.next_result", _in_a_script),
        observe(f"{module}:Connection.select_db", _selected_database),
        wrap(f"{module}:Connection.autocommit", _switching_autocommit),
        wrap(f"{module}:Connection.commit", _control("commit")),
        wrap(f"{module}:Connection.rollback", _control("rollback")),
    ]


PROBE = Probe(
    hooks=[
        *_hooks("MySQLdb.connections"),
        *_hooks("pymysql.connections"),
        wrap("pymysql.connections:Connection.begin", _control("begin")),
        wrap("pymysql.connections:Connection.connect", _control("rollback")),  # a new session, as after `ping`
    ],
    connections=["pymysql"],
    sqlalchemy_drivers=["pymysql", "mysqldb"],
)
