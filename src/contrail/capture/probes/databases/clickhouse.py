"""ClickHouse's two clients. Their DB-API and SQLAlchemy layers go through the methods that are watched here."""

import sys
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from contrail.capture import reports
from contrail.capture.databases import servers
from contrail.capture.databases.fills import Given
from contrail.capture.databases.sql_catalog import Rows
from contrail.capture.databases.watch import Watch
from contrail.capture.frames.operations import Operation
from contrail.capture.patching import Call
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.databases import sessions
from contrail.capture.probes.databases.drivers import Driver, arguments_of, hooks_of, insert_into, not_followed
from contrail.capture.probes.databases.sessions import Habits, SqlOf, given_sql
from contrail.capture.probes.frames import sql as frame_sql
from contrail.capture.recording import Recording

_PACKAGES = ["clickhouse_connect", "clickhouse_driver"]
_SCOPE = "clickhouse://"


def _watch_http(client: Any, call: Call) -> Watch:
    cls = sys.modules["clickhouse_connect.driver.httpclient"].HttpClient
    given = arguments_of(cls, call)
    settings = {key: value for key, value in (given.get("settings") or {}).items() if key != "session_id"}
    given |= {"session_id": None, "settings": settings}

    def ask(query: str) -> Rows:
        with closing(cls(**given)) as own:
            rows: Rows = own.query(query, query_formats={"String": "string"}).result_rows
            return rows

    url = urlsplit(client.url)
    return Watch(servers.at("clickhouse", str(url.hostname), url.port, client.database, None, given["username"], ask))


def _in_clients_database(sql_of: SqlOf) -> SqlOf:
    """The client names its database in each request, and the task may assign another."""

    def sql(call: Call) -> object:
        client = call.args[0]
        session = sessions.find(client)
        if session and client.database and session.watch.database.defaults != (client.database,):
            session.watch.renamed_defaults(client.database)
        return sql_of(call)

    return sql


def _data_insert(call: Call) -> str:
    context = call.argument(1, "context")
    was_empty = call.result is not None and not call.result.summary
    return "" if was_empty else insert_into(context.table, context.column_names)


def _raw_insert(call: Call) -> str | None:
    table = call.argument(1, "table")
    return insert_into(table, call.argument(2, "column_names")) if table else None


def _watch_native(client: Any, call: Call) -> Watch:
    cls = sys.modules["clickhouse_driver.client"].Client
    args, options = call.args[1:], call.kwargs | {"settings": None}

    def ask(query: str) -> Rows:
        with cls(*args, **options) as own:
            rows: Rows = own.execute(query)
            return rows

    connection = client.connection
    host, port = connection.hosts[0]
    return Watch(servers.at("clickhouse", host, port, connection.database or None, None, connection.user, ask))


def _used_frames(recording: Recording, call: Call) -> None:
    recording.add(reports.UsedFrames())


def _given(parameter: str, op: Operation) -> Given | None:
    """`column_names` gives a frame's columns other names."""
    return None if op.get("column_names") else frame_sql.given_whole(op.get(parameter), None)


_HTTP_CLIENT = "clickhouse_connect.driver.client:Client"
_NATIVE_CLIENT = "clickhouse_driver.client:Client"
_FRAME_READERS = (f"{_HTTP_CLIENT}.query_df", f"{_HTTP_CLIENT}.query_arrow", f"{_NATIVE_CLIENT}.query_dataframe")
_FRAME_WRITERS = {
    f"{_HTTP_CLIENT}.insert_df": "df",
    f"{_HTTP_CLIENT}.insert_arrow": "arrow_table",
    f"{_NATIVE_CLIENT}.insert_dataframe": "dataframe",
}
_FRAME_METHODS = (f"{_HTTP_CLIENT}.query_df_stream", f"{_NATIVE_CLIENT}.query_arrow")
_HTTP_STATEMENTS: dict[str, SqlOf] = {
    "_query_with_context": lambda call: call.argument(1, "context").query,
    "command": lambda call: call.argument(1, "cmd"),
    "raw_query": given_sql,
    "raw_stream": given_sql,
    "data_insert": _data_insert,
    "raw_insert": _raw_insert,
}
_NATIVE_STATEMENTS = (
    *("execute", "execute_with_progress", "execute_iter"),
    *("query_dataframe", "insert_dataframe", "query_arrow", "query_arrow_stream"),
)
DRIVERS = [
    Driver(
        "clickhouse_connect.driver.httpclient",
        opener="clickhouse_connect.driver.httpclient:HttpClient.__init__",
        watch_for=_watch_http,
        classes=["HttpClient"],
        habits=Habits(
            connection_statements={name: _in_clients_database(sql_of) for name, sql_of in _HTTP_STATEMENTS.items()},
            rows_in_result=lambda result: getattr(result, "written_rows", None),
            scope=_SCOPE,
        ),
    ),
    Driver(
        "clickhouse_driver",
        opener="clickhouse_driver.client:Client.__init__",
        watch_for=_watch_native,
        classes=["Client"],
        habits=Habits(
            connection_statements=dict.fromkeys(_NATIVE_STATEMENTS, given_sql),
            rows_in_result=lambda result: result,
            scope=_SCOPE,
        ),
    ),
]

PROBE = Probe(
    hooks=[
        *(hook for driver in DRIVERS for hook in hooks_of(driver)),
        *(frame_sql.reads_query(target, optional=True) for target in _FRAME_READERS),
        *(
            wrap(target, frame_sql.writing_table(partial(_given, parameter), 2), optional=True)
            for target, parameter in _FRAME_WRITERS.items()
        ),
        *(observe(target, _used_frames, optional=True) for target in _FRAME_METHODS),
        not_followed("clickhouse_connect.driver.asyncclient:AsyncClient.__init__", "the asynchronous client", _SCOPE),
    ],
    connections=_PACKAGES,
    drivers=_PACKAGES,
    native_packages=[*_PACKAGES, "lz4", "clickhouse_cityhash"],
)
