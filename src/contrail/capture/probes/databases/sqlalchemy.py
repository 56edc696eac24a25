"""SQLAlchemy engines whose driver has no probe of its own, such as Snowflake's, Trino's or pyodbc."""

import sys
from typing import Any

from contrail.capture import recorder
from contrail.capture.databases.effects import Effect
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, attached, wrap
from contrail.capture.weak_map import WeakMap

_KEY = "contrail_watch"

_engines: WeakMap[bool] = WeakMap()


def _listening(connect: Function) -> Function:
    def connect_watched(engine: Any, *args: Any, **kwargs: Any) -> Any:
        if recorder.active() and not _engines.get(engine):
            with recorder.guarded("watching SQLAlchemy"):
                _engines[engine] = True
                if not any(engine.dialect.driver in probe.sqlalchemy_drivers for probe in attached):
                    _listen_to(engine)
        return connect(engine, *args, **kwargs)

    return connect_watched


def _listen_to(engine: Any) -> None:
    listen = sys.modules["sqlalchemy.event"].listen
    listen(engine, "after_cursor_execute", _executed)
    listen(engine, "commit", lambda connection: _end(connection, commits=True))
    listen(engine, "rollback", lambda connection: _end(connection, commits=False))
    listen(engine.pool, "checkin", lambda _, record: _end(record, commits=False))


def _executed(connection: Any, cursor: Any, sql: str, parameters: Any, context: Any, many: bool) -> None:
    watch, rows, transactional = None, None, False
    if recorder.active():
        with recorder.guarded("watching SQLAlchemy"):
            url, rows = connection.engine.url, cursor.rowcount
            if _KEY not in connection.info:
                kind, schema = connection.dialect.name, connection.dialect.default_schema_name
                connection.info[_KEY] = Watch(Remote.at(kind, url.host, url.port, url.database, schema, url.query))
            watch = connection.info[_KEY]
            level = connection.get_execution_options().get("isolation_level")
            level = level or getattr(connection.dialect, "_on_connect_isolation_level", None)
            transactional = watch.database.has_transactions and level != "AUTOCOMMIT"
    if watch:
        watch.executed(sql, rows, transactional, parameters)


def _end(connection: Any, *, commits: bool) -> None:
    watch = None
    with recorder.guarded("watching SQLAlchemy"):
        # Asking an invalidated connection for its `info` would make it reconnect.
        watch = None if getattr(connection, "invalidated", False) else connection.info.get(_KEY)
    if watch:
        watch.control(Effect("commit" if commits else "rollback"))


# Not `__init__`: create_engine reads that function's code to learn which options it takes.
PROBE = Probe([wrap("sqlalchemy.engine:Engine.connect", _listening)], connections=["sqlalchemy"])
