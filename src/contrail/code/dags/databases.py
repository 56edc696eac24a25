"""What the calls of database hooks and drivers do."""

import re
from collections.abc import Iterator
from typing import Any, Final, Literal, NamedTuple

from contrail.code.dags.code_files import opened_path
from contrail.code.dags.operations import File, Load, Operation, Query, Save, Server, Table, Unseen, gap
from contrail.code.unknowns import has_unknown, is_unknown
from contrail.code.walk.objects import Foreign, Instance
from contrail.model import systems


class Kind(NamedTuple):
    client: str
    default_conn_id: str
    schema_means: Literal["schema", "database", "nothing"] = "schema"
    """What its hook makes of an argument `schema`."""


KINDS: Final = {
    "Postgres": Kind("postgres", "postgres_default", "nothing"),
    "Redshift": Kind("redshift", "redshift_default", "nothing"),
    "MySql": Kind("mysql", "mysql_default", "database"),
    "MsSql": Kind("mssql", "mssql_default", "database"),
    "Sqlite": Kind("sqlite", "sqlite_default"),
    "DuckDB": Kind("duckdb", "duckdb_default"),
    "Snowflake": Kind("snowflake", "snowflake_default"),
    "BigQuery": Kind("bigquery", "google_cloud_default"),
    "Oracle": Kind("oracle", "oracle_default"),
    "Trino": Kind("trino", "trino_default", "nothing"),
    "Presto": Kind("presto", "presto_default", "nothing"),
    "Vertica": Kind("vertica", "vertica_default", "database"),
    "Teradata": Kind("teradata", "teradata_default", "database"),
    "Exasol": Kind("exasol", "exasol_default"),
    "ClickHouse": Kind("clickhouse", "clickhouse_default"),
    "DatabricksSql": Kind("databricks", "databricks_default"),
    "Odbc": Kind("odbc", "odbc_default"),
    "Jdbc": Kind("jdbc", "jdbc_default"),
}
"""By the start of the name of a hook or an operator."""

_DRIVERS: Final = {
    **dict.fromkeys(("psycopg", "psycopg2", "pg8000", "asyncpg"), "postgres"),
    **dict.fromkeys(("pymysql", "MySQLdb", "mysql"), "mysql"),
    "pymssql": "mssql",
    "redshift_connector": "redshift",
    "snowflake": "snowflake",
    "sqlite3": "sqlite",
    "duckdb": "duckdb",
}
_RUN_SQL: Final = frozenset(
    """run execute executemany executescript exec_driver_sql execute_string sql query query_and_wait get_records
    get_first get_pandas_df get_pandas_df_by_chunks get_df get_df_by_chunks fetch fetchrow fetchval copy copy_expert
    scalar scalars""".split()  # noqa: SIM905
)
_MOVE_NO_DATA: Final = frozenset(
    """get_conn get_cursor cursor connect raw_connection begin commit rollback close dispose get_sqlalchemy_engine
    get_uri get_connection get_hook get_client set_autocommit set_session set_isolation_level execution_options
    transaction create_engine sessionmaker Session Client register unregister test_connection nextset mogrify info
    warning error debug install_extension load_extension""".split()  # noqa: SIM905
)
_HELPERS: Final = ("execute_values", "execute_batch")
_SETTING: Final = re.compile(r"(\w+)\s*=\s*'?([^\s']+)")
_FILE_PARAMETER: Final = re.compile(r"(?i)(?:\bread_\w+\s*\(|_scan\s*\(|\bTO|\bFROM)\s*$")


def kind_of(class_name: str) -> Kind | None:
    return next((kind for start, kind in KINDS.items() if class_name.lower().startswith(start.lower())), None)


def server_with(kind: Kind | None, arguments: dict[Any, Any], first: Any = None) -> Server:
    """From the arguments of a hook or an operator. Those that cannot be seen may name any connection."""
    unseen = next(filter(is_unknown, arguments), None)
    own = [f"{kind.client}_conn_id", "gcp_conn_id" if kind.client == "bigquery" else ""] if kind else []
    given = [arguments[name] for name in (*own, "conn_id") if arguments.get(name)]
    conn_id = first or next(iter(given), None) or unseen or (kind and kind.default_conn_id)
    hook_params = arguments.get("hook_params") or {}
    if not isinstance(hook_params, dict):
        return Server(kind.client if kind else "", hook_params)
    options = hook_params | arguments
    database = options.get("database") or options.get("catalog")
    schema = options.get("schema")
    if kind and kind.client == "bigquery":
        database = options.get("project_id")
    if kind is None:
        return Server("", conn_id, None, hook_params.get("database"), schema, arguments.get("database"))
    return with_kind(Server("", conn_id, None, database, schema), kind)


def with_kind(server: Server, kind: Kind) -> Server:
    """Airflow's generic operators set their `database` as the hook's `schema`, but for PostgreSQL's."""
    database, schema = server.database, server.schema
    if server.operators_database and kind.client == "postgres":
        database = server.operators_database
    elif server.operators_database:
        schema = server.operators_database
    if kind.schema_means == "database":
        database = schema or database
    return Server(kind.client, server.conn_id, None, database, schema if kind.schema_means == "schema" else None)


def kind_of_connection(conn_type: str) -> Kind | None:
    scheme = systems.of_client(conn_type).scheme
    return next((kind for kind in KINDS.values() if kind.client == scheme), None)


def server_of(value: Any) -> Server | None:
    """The database behind a hook, a connection, a cursor, an engine or a URL."""
    if isinstance(value, Instance):
        value = value.base
    if not isinstance(value, Foreign):
        return Server(url=value) if isinstance(value, str) and "://" in value else None
    for maker in reversed(list(value.makers())):
        server = _made_by(maker)
        if server:
            return server
    return Server("duckdb", url=":memory:") if value.package == "duckdb" else None


def _made_by(call: Foreign) -> Server | None:
    name = call.last_name.removesuffix("()")
    if name.endswith("Hook") and kind_of(name):
        return server_with(kind_of(name), call.kwargs, call.args[0] if call.args else None)
    if name in ("get_hook", "get_connection") and call.package == "airflow":
        return server_with(None, call.kwargs, call.argument(0, "conn_id"))
    if name in ("create_engine", "Session", "sessionmaker") and call.package == "sqlalchemy":
        return server_of(call.argument(0, "url", "bind")) or Server()
    if name == "Client" and "bigquery" in call.name:
        return Server("bigquery", url="bigquery://", database=call.argument(0, "project"))
    if name == "connect" and call.package in _DRIVERS:
        return _connected(_DRIVERS[call.package], call)
    return None


def _connected(client: str, call: Foreign) -> Server:
    first = call.argument(0, "dsn", "conninfo")
    if client in ("sqlite", "duckdb"):
        return Server(client, url=call.argument(0, "database", default=":memory:"))
    known = server_of(first)
    if known:
        return known._replace(kind=client)
    if is_unknown(first):
        return Server(client)
    return server_at(client, dict(_SETTING.findall(first if isinstance(first, str) else "")) | call.kwargs)


def server_at(client: str, settings: dict[Any, Any]) -> Server:
    """Without a host or a database, a driver takes them from the worker's environment."""
    host = settings.get("account" if client == "snowflake" else "host") or settings.get("server")
    database = settings.get("dbname") or settings.get("database") or settings.get("db")
    if not host or not database or "search_path" in str(settings.get("options")):
        return Server(client)
    port = f":{settings['port']}" if settings.get("port") else ""
    return Server(client, None, f"{client}://{host}{port}", database, settings.get("schema"))


def is_query(call: Foreign) -> bool:
    return call.last_name.removesuffix("()") in _RUN_SQL and bool(call.args or call.kwargs)


def is_connecting(call: Foreign) -> bool:
    return call.last_name.removesuffix("()") in _MOVE_NO_DATA or _made_by(call) is not None


def is_helper(call: Foreign) -> bool:
    return call.package == "psycopg2" and call.last_name.removesuffix("()") in _HELPERS


def operations_of(call: Foreign, server: Server, variables: list[str]) -> Iterator[Operation]:
    """Of a method of a hook, a connection or a cursor."""
    name = call.last_name.removesuffix("()")
    table = Table(server, call.argument(0, "table"))
    if name == "copy_expert":
        sql, file = call.argument(0, "sql"), call.argument(1, "filename", "file")
        path = opened_path(file) or (None if call.package != "airflow" or ".cursor" in call.name else file)
        is_upload = bool(re.search(r"(?i)\bFROM\s+STDIN\b", str(sql)))
        if path and is_upload:
            yield Load(File(path))
        yield Query(server, sql)
        if path and not is_upload:
            yield Save(File(path))
    elif is_query(call) and "job_config" not in call.kwargs:
        sql = call.argument(0, "sql", "query", "statement", "operation")
        if server.kind == "duckdb":
            sql = _with_file_names(sql, call.argument(1, "parameters", "params"))
        yield Query(server, sql, variables if server.kind == "duckdb" else ())
    elif name == "insert_rows" and server.kind != "bigquery":
        yield Save(table)
    elif name == "bulk_load":
        yield from (Load(File(call.argument(1, "tmp_file"))), Save(table))
    elif name == "bulk_dump":
        yield from (Load(table), Save(File(call.argument(1, "tmp_file"))))
    elif name == "copy_from":
        yield Save(Table(server, call.argument(1, "table")))
    elif name == "callproc":
        yield Query(server, f"CALL {call.argument(0)}()")
    elif not is_result(call):
        yield Unseen(gap(f"calls {name} of a database's client, which was not followed", scope=()), [server])


def is_result(call: Foreign) -> bool:
    """Whether a call takes what a query has given."""
    name = call.last_name.removesuffix("()")
    return name.startswith("fetch") or name in (
        *("df", "pl", "arrow", "all", "first", "one", "one_or_none", "scalar", "scalars", "scalar_one", "mappings"),
        *("keys", "result", "to_dataframe", "to_df", "show", "write", "write_row", "read"),
    )


def _with_file_names(sql: Any, parameters: Any) -> Any:
    """DuckDB takes a file's name as a parameter too."""
    if not isinstance(sql, str) or not isinstance(parameters, list) or sql.count("?") != len(parameters):
        return sql
    *parts, last = sql.split("?")
    filled = []
    for part, value in zip(parts, parameters, strict=True):
        is_name = _FILE_PARAMETER.search(part[-100:]) and isinstance(value, str) and "'" not in value
        filled.append(f"{part}'{value}'" if is_name else f"{part}?")
    return "".join([*filled, last])


def qualified(schema: Any, table: Any) -> Any:
    if not isinstance(table, str) or has_unknown(schema) or not schema:
        return schema if has_unknown(schema) else table
    return f"{schema}.{table}"
