"""PyMySQL and mysqlclient, at the connection's `query`, through which every kind of cursor goes.

The catalog is read on a short connection of our own. On the user's it would change what ROW_COUNT(), FOUND_ROWS() and
SHOW WARNINGS give, and would clash with unread results.
"""

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from contrail.capture import greenlets, locations, recorder
from contrail.capture.databases.base import (
    CATALOG_SECONDS,
    GIVE_UP_SECONDS,
    Database,
    ForeignKey,
    Table,
    backticked,
    network_namespace,
)
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.watch import FAILED_SCRIPT
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.databases.dbapi import Ran, on_connect, on_statement, watch_of
from contrail.capture.recording import Recording
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import TableName

_DEADLOCK = 1213
_UNKNOWN_ROWS = 2**63
_ADDRESS = re.compile(r"host|user|passw(or)?d|port|unix_socket|ssl.*|read_default_.*|auth_plugin.*|server_public_key")
_COMMITS = re.compile(r"\s*(?:(?:LOCK|UNLOCK|ANALYZE|OPTIMIZE|REPAIR)\s+TABLES?|GRANT|REVOKE)\b", re.IGNORECASE)
_COLUMNS = """
SELECT table_schema, table_name, column_name, column_type FROM information_schema.columns
WHERE table_schema = %s AND table_name = %s ORDER BY ordinal_position
"""
_TRIGGERS = """
SELECT lower(event_manipulation), action_statement FROM information_schema.triggers
WHERE event_object_schema = %s AND event_object_table = %s AND action_statement IS NOT NULL
"""
# Looking in other databases too would make MariaDB open every table that it has.
_KEYS = """
SELECT k.table_name, k.column_name, k.referenced_column_name, r.update_rule, r.delete_rule
FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
ON k.constraint_name = r.constraint_name AND k.table_name = r.table_name
WHERE r.constraint_schema = %s AND k.table_schema = %s
AND k.referenced_table_schema = %s AND k.referenced_table_name = %s
"""


class MySql(Database):
    ddl_commits = True
    cascades_fire_triggers = False

    def __init__(self, connection_class: type, options: dict[str, Any]) -> None:
        database = options.get("database") or options.get("db")
        namespace = network_namespace("mysql", options.get("host"), options.get("port"))
        super().__init__(namespace, "mysql", [database.decode() if isinstance(database, bytes) else database])
        self._connection_class = connection_class
        self._address = {key: value for key, value in options.items() if _ADDRESS.fullmatch(key)}

    def commits_before(self, sql: str) -> bool:
        return bool(_COMMITS.match(sql))

    def is_rolled_back(self, error: BaseException) -> bool:
        return error.args[:1] == (_DEADLOCK,)

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        name = self.complete(parts)
        rows, triggers = self._ask([_COLUMNS, _TRIGGERS], name) if len(name) == 2 else ([], [])
        if not rows:
            return None
        # A body's bare names mean the tables of its own database.
        bodies = tuple((verb, body) for verb, body in triggers if name[0] == self.defaults[0])
        return Table(tuple(rows[0][:2]), tuple(Column(*row[2:]) for row in rows), trigger_bodies=bodies)

    def keys_to(self, table: TableName) -> list[ForeignKey]:
        schema, name = self.complete(table.parts)
        with recorder.guarded("reading a database's keys"):
            rows = self._ask([_KEYS], (schema, schema, schema, name))[0] if self.checks_keys else []
            return [ForeignKey((schema, child), *rest) for child, *rest in rows]
        return []

    def routine(self, name: TableName) -> str | None:
        written = backticked(*self.complete(name.parts))
        with suppress(Exception):  # the user may run a procedure that they may not read
            return self._ask([f"SHOW CREATE PROCEDURE {written}"])[0][0][2] or None
        return None

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        return None if len(parts) > 1 and parts[0] in ("mysql", "sys") else super().table_dataset(parts)

    def file_dataset(self, location: str) -> DatasetId | None:
        return locations.locate(location)

    def _ask(self, queries: list[str], parameters: tuple[str, ...] | None = None) -> list[list[list[str]]]:
        return greenlets.uninterrupted(GIVE_UP_SECONDS, partial(self._ask_now, queries, parameters))

    def _ask_now(self, queries: list[str], parameters: tuple[str, ...] | None) -> list[list[list[str]]]:
        limits = {"connect_timeout": CATALOG_SECONDS, "read_timeout": CATALOG_SECONDS, "charset": "utf8mb4"}
        with closing(self._connection_class(**self._address, **limits)) as connection, connection.cursor() as cursor:
            results = []
            for query in queries:
                cursor.execute(query, parameters)
                results.append([[cell.decode() if isinstance(cell, bytes) else cell for cell in row] for row in cursor])
            return results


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
