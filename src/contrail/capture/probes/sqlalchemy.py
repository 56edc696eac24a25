"""SQLAlchemy engines whose driver has no probe of its own, such as Snowflake's, Trino's or pyodbc."""

from typing import Any

from contrail.capture import recorder
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import wrap

_PROBED_DRIVERS = frozenset(
    {"psycopg2", "psycopg", "psycopg_async", "asyncpg", "pysqlite", "aiosqlite", "pymysql", "mysqldb", "duckdb_engine"}
)
_KEY = "contrail_watch"


def attach(sqlalchemy: Any) -> None:
    def listening(initialise: Any) -> Any:
        def initialise_watched(engine: Any, *args: Any, **kwargs: Any) -> None:
            initialise(engine, *args, **kwargs)
            if recorder.is_paused() or engine.dialect.driver in _PROBED_DRIVERS or engine.dialect.name == "duckdb":
                return
            with recorder.guarded("watching SQLAlchemy"):
                sqlalchemy.event.listen(engine, "after_cursor_execute", _executed)
                sqlalchemy.event.listen(engine, "commit", lambda connection: _end(connection, commits=True))
                sqlalchemy.event.listen(engine, "rollback", lambda connection: _end(connection, commits=False))
                sqlalchemy.event.listen(engine.pool, "checkin", lambda _, record: _end(record, commits=False))

        return initialise_watched

    wrap(sqlalchemy.engine.Engine, "__init__", listening)


def _executed(connection: Any, cursor: Any, sql: str, parameters: Any, context: Any, many: bool) -> None:
    watch, rows, transactional = None, None, False
    if recorder.active():
        with recorder.guarded("watching SQLAlchemy"):
            url, rows = connection.engine.url, cursor.rowcount
            if _KEY not in connection.info:
                kind, schema = connection.dialect.name, connection.dialect.default_schema_name
                connection.info[_KEY] = Watch(Remote.at(kind, url.host, url.port, url.database, schema))
            watch = connection.info[_KEY]
            level = connection.get_execution_options().get("isolation_level")
            level = level or getattr(connection.dialect, "_on_connect_isolation_level", None)
            transactional = watch.database.has_transactions and level != "AUTOCOMMIT"
    if watch:
        watch.executed(sql, rows, transactional, parameters)


def _end(connection: Any, *, commits: bool) -> None:
    # Asking an invalidated connection for its `info` would make it reconnect.
    if not getattr(connection, "invalidated", False) and (watch := connection.info.get(_KEY)):
        watch.committed() if commits else watch.rolled_back()
