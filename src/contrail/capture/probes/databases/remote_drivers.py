"""The rows of `drivers.py` for databases whose catalog is asked on a second connection with the same arguments."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases import awaited, odbc, servers
from contrail.capture.databases.sql_catalog import Rows, on_own_connection
from contrail.capture.databases.watch import Watch
from contrail.capture.native_types import wrap_setter
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.databases import sessions
from contrail.capture.probes.databases.drivers import Driver, arguments_of, hooks_of, insert_into, not_followed
from contrail.capture.probes.databases.sessions import Habits, given_sql
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

_SQL_DATABASE_NAME = 16
_SQL_DBMS_NAME = 17

_oracle_pools: WeakMap[dict[str, Any]] = WeakMap()
"""The arguments of each."""


def _watch_redshift(connection: Any, call: Call) -> Watch:
    cls = sys.modules["redshift_connector.core"].Connection
    given = arguments_of(cls, call)  # by now, IAM has given the host and the password
    ask = on_own_connection(partial(cls, **given))
    host, port = given.get("host", "localhost"), given.get("port")
    return Watch(servers.at("redshift", host, port, given["database"], None, given["user"], ask))


def _watch_trino(connection: Any, call: Call) -> Watch:
    cls = sys.modules["trino.dbapi"].Connection
    given = arguments_of(cls, call)
    given.pop("isolation_level", None)

    def ask(query: str) -> Rows:
        own = cls(**given)
        try:
            rows: Rows = own.cursor().execute(query).fetchall()
            return rows
        finally:
            if given.get("http_session") is None:  # which would be the task's
                own.close()

    host = connection.host.partition("/")[0]
    database = servers.at("trino", host, connection.port, connection.catalog, connection.schema, connection.user, ask)
    database.has_transactions = True  # the connection tells whether one is open
    return Watch(database)


def _watch_databricks(connection: Any, call: Call) -> Watch:
    cls = sys.modules["databricks.sql.client"].Connection
    given = arguments_of(cls, call)
    ask = on_own_connection(partial(cls, **given))
    host, port = odbc.host_and_port(given["server_hostname"].rpartition("://")[2].partition("/")[0])
    return Watch(servers.at("databricks", host, port, given.get("catalog"), given.get("schema"), None, ask))


def _started_on_databricks(recording: Recording, call: Call) -> None:
    if session := sessions.find(call.args[0]):
        awaited.start(recording, call.args[0].active_command_id, awaited.Awaited(session.watch, [str(given_sql(call))]))


def _finished_on_databricks(recording: Recording, call: Call) -> None:
    awaited.finish(recording, call.args[0].active_command_id, has_succeeded=True)


def _watch_pymssql(connection: Any, call: Call) -> Watch:
    server = call.argument(8, "host") or call.argument(0, "server") or "."
    host, port = odbc.host_and_port(server, call.argument(10, "port"))
    options = call.kwargs | ({"as_dict": False} if "as_dict" in call.kwargs else {})
    ask = on_own_connection(partial(sys.modules["pymssql"].connect, *call.args, **options))
    return Watch(servers.at("mssql", host, port, call.argument(3, "database"), None, call.argument(1, "user"), ask))


def _watch_odbc(connection: Any, connect: Callable[[], Any], written: str, keywords: dict[str, Any]) -> Watch:
    settings = odbc.settings_of(written) | {key.lower(): str(value) for key, value in keywords.items()}
    system, host, port, database, schema = odbc.address_of(settings, connection.getinfo(_SQL_DBMS_NAME) or "")
    database = database or connection.getinfo(_SQL_DATABASE_NAME)
    user = settings.get("uid") or settings.get("user")
    return Watch(servers.at(system.scheme, host, port, database, schema, user, on_own_connection(connect)))


def _watch_pyodbc(connection: Any, call: Call) -> Watch:
    connect = partial(sys.modules["pyodbc"].connect, *call.args, **call.kwargs)
    return _watch_odbc(connection, connect, call.argument(0) or "", call.kwargs)


def _watch_mssql_python(connection: Any, call: Call) -> Watch:
    cls = sys.modules["mssql_python.connection"].Connection
    return _watch_odbc(connection, partial(cls, **arguments_of(cls, call)), connection.connection_str, {})


def _bulk_copy_on_own_connection(recording: Recording, call: Call) -> None:
    """It commits by itself, whatever becomes of the cursor's transaction."""
    session = sessions.find(call.args[0])
    if session is None:
        recording.gap("used a connection of mssql_python that could not be watched", "connection", None, ["mssql://"])
        return
    mappings = call.argument(5, "column_mappings") or ()
    columns = [each if isinstance(each, str) else each[1] for each in mappings]
    with recorder.resumed():
        sql = insert_into(call.argument(1, "table_name"), columns)
        Watch(session.watch.database).executed(sql, call.result["rows_copied"], False)


def _watch_oracle(connection: Any, call: Call) -> Watch:
    oracledb = sys.modules["oracledb"]
    given = arguments_of(oracledb.Connection, call)
    if pool := given.pop("pool", None):  # which may have no connection to spare
        credentials = {key: given[key] for key in ("user", "password") if given.get(key)}
        given = (_oracle_pools.get(pool) or {}) | credentials
    accepted = {"dsn", "params", *inspect.signature(oracledb.ConnectParams).parameters}
    given = {key: value for key, value in given.items() if key in accepted and not key.endswith("_callback")}

    folder_of_aliases = given.get("config_dir") or getattr(given.get("params"), "config_dir", None)
    address = oracledb.ConnectParams(config_dir=folder_of_aliases)
    address.parse_connect_string(connection.dsn)
    host, port, service = map(_first, (address.host, address.port, address.service_name or address.sid))
    user = connection.proxy_user or connection.username
    ask = on_own_connection(partial(oracledb.connect, **given))
    return Watch(servers.at("oracle", host, port, service, user, user, ask))


def _first(value: Any) -> Any:
    """A connect string may list several addresses of one database."""
    return value[0] if isinstance(value, list) else value


def _making_oracle_pool(initialise: Function) -> Function:
    def initialise_noted(pool: Any, dsn: Any = None, **options: Any) -> None:
        initialise(pool, dsn, **options)
        _oracle_pools[pool] = options | {"dsn": dsn}

    return initialise_noted


def _setting_oracle_schema(set_schema: Function) -> Function:
    def set_schema_watched(connection: Any, schema: str) -> None:
        set_schema(connection, schema)
        if session := sessions.find(connection):
            sql = f"ALTER SESSION SET CURRENT_SCHEMA = {schema}"
            session.watch.executed(sql, None, not connection.autocommit)

    return set_schema_watched


def _oracle_statement(call: Call) -> object:
    """Without a text, the cursor runs the one that it has prepared. Its other arguments may be binds of any name."""
    return call.argument(1, "statement") or call.args[0].statement


def _direct_path_load(call: Call) -> str:
    table = f"{call.argument(1, 'schema_name')}.{call.argument(2, 'table_name')}"
    return f"{insert_into(table, map(str.upper, call.argument(3, 'column_names')))}; COMMIT"


DRIVERS = [
    Driver(
        "redshift_connector",
        opener="redshift_connector.core:Connection.__init__",
        watch_for=_watch_redshift,
        classes=["Connection", "Cursor"],
        habits=Habits(in_transaction=attrgetter("in_transaction"), scope="redshift://"),
    ),
    Driver(
        "trino.dbapi",
        opener="trino.dbapi:Connection.__init__",
        watch_for=_watch_trino,
        classes=["Connection", "Cursor"],
        habits=Habits(in_transaction=lambda connection: connection.transaction is not None, scope="trino://"),
    ),
    Driver(
        "databricks.sql",
        opener="databricks.sql.client:Connection.__init__",
        watch_for=_watch_databricks,
        habits=Habits(scope="databricks://"),
    ),
    Driver(
        "pymssql",
        opener="pymssql:connect",
        watch_for=_watch_pymssql,
        classes=["Connection", "Cursor"],
        habits=Habits(
            in_transaction=lambda connection: not connection.autocommit_state,
            connection_statements={
                "autocommit": lambda call: "ROLLBACK" if call.argument(1, "status") else "",
                "bulk_copy": lambda call: insert_into(call.argument(1, "table_name")),
            },
            exit_commits=False,
            scope="mssql://",
        ),
        native_packages=["pymssql"],
    ),
    Driver(
        "pyodbc",
        opener="pyodbc:connect",
        watch_for=_watch_pyodbc,
        classes=["Connection", "Cursor"],
        native_packages=["pyodbc"],
    ),
    Driver(
        "mssql_python",
        opener="mssql_python.connection:Connection.__init__",
        watch_for=_watch_mssql_python,
        classes=["Connection", "Cursor"],
        habits=Habits(in_transaction=lambda connection: not connection.autocommit, scope="mssql://"),
        native_packages=["mssql_python", "ddbc_bindings", "mssql_py_core"],
    ),
    Driver(
        "oracledb",
        opener="oracledb.connection:Connection.__init__",
        watch_for=_watch_oracle,
        classes=["Connection", "Cursor"],
        habits=Habits(
            in_transaction=lambda connection: not connection.autocommit,
            connection_statements={
                **dict.fromkeys(("fetch_df_all", "fetch_df_batches"), given_sql),
                "direct_path_load": _direct_path_load,
            },
            cursor_statements={
                **dict.fromkeys(("execute", "executemany"), _oracle_statement),
                **dict.fromkeys(("callproc", "callfunc"), lambda call: call.args[0].statement),
            },
            scope="oracle://",
        ),
        native_packages=["oracledb"],
    ),
]

_FURTHER_HOOKS = [
    observe("databricks.sql.client:Cursor.execute_async", _started_on_databricks, optional=True),
    observe("databricks.sql.client:Cursor.get_async_execution_result", _finished_on_databricks, optional=True),
    observe("mssql_python.cursor:Cursor.bulkcopy", _bulk_copy_on_own_connection, optional=True),
    observe("mssql_python.cursor:Cursor.bulkcopy_arrow", _bulk_copy_on_own_connection, optional=True),
    not_followed("mssql_python.async_query:load_py_core", "the asynchronous interface", "mssql://"),
    not_followed("pymssql._mssql:connect", "the low-level interface", "mssql://"),
    wrap("oracledb.pool:ConnectionPool.__init__", _making_oracle_pool),
    Hook(
        "oracledb.connection:BaseConnection.current_schema",
        lambda owner, name: wrap_setter(owner, name, _setting_oracle_schema),
    ),
    not_followed("oracledb.connection:AsyncConnection.__init__", "the asynchronous interface", "oracle://"),
    not_followed("oracledb.connection:BaseConnection.queue", "a queue", "oracle://"),
    not_followed("oracledb.connection:Connection.getSodaDatabase", "the document interface", "oracle://"),
    not_followed("oracledb.connection:Connection.tpc_begin", "a two-phase commit", "oracle://"),
    not_followed("redshift_connector.core:Connection.tpc_begin", "a two-phase commit", "redshift://"),
]

PROBE = Probe(
    hooks=[*(hook for driver in DRIVERS for hook in hooks_of(driver)), *_FURTHER_HOOKS],
    connections=["redshift_connector", "trino", "databricks.sql", "oracledb"],
    own_files=["trino", "databricks.sql.telemetry", "oracledb", "mssql_python"],
    native_packages=[package for driver in DRIVERS for package in driver.native_packages],
)
