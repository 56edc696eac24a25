"""SQLAlchemy's engines. Each connection that one hands out is watched, unless its driver has a probe of its own."""

from typing import Any

from contrail.capture import callers, recorder
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, wrap
from contrail.capture.probes.databases import connections, dbapi, sessions


def _handing_out(raw_connection: Function) -> Function:
    def raw_connection_watched(engine: Any, *args: Any, **kwargs: Any) -> Any:
        with callers.understood():
            pooled = raw_connection(engine, *args, **kwargs)
        is_the_tasks = not recorder.is_paused()
        with recorder.guarded("watching SQLAlchemy"):
            if is_the_tasks:
                _watch(engine, pooled)
            else:  # Airflow's own engine may have connected before the probes were attached
                connections.unwatched[pooled.dbapi_connection] = True
                connections.unwatched[pooled.driver_connection] = True
        return pooled

    return raw_connection_watched


def _watch(engine: Any, pooled: Any) -> None:
    connection, dialect = pooled.dbapi_connection, engine.dialect
    if not sessions.is_watched(connection) and not sessions.is_watched(pooled.driver_connection):
        url = engine.url
        database = Remote.at(dialect.name, url.host, url.port, url.database, dialect.default_schema_name, url.query)
        dbapi.watch(connection, Watch(database))
    level = engine.get_execution_options().get("isolation_level")
    _note_isolation(connection, level or getattr(dialect, "_on_connect_isolation_level", None))
    sessions.note_handed_out(connection)


def _setting_options(set_options: Function) -> Function:
    def set_options_watched(connection: Any, **options: Any) -> Any:
        result = set_options(connection, **options)
        if "isolation_level" in options:
            with recorder.guarded("watching SQLAlchemy"):
                _note_isolation(connection.connection.dbapi_connection, options["isolation_level"])
        return result

    return set_options_watched


def _note_isolation(connection: Any, level: str | None) -> None:
    if session := sessions.find(connection):
        session.holds_writes = level != "AUTOCOMMIT"


PROBE = Probe(
    hooks=[
        wrap("sqlalchemy.engine:Engine.raw_connection", _handing_out),
        wrap("sqlalchemy.engine:Connection.execution_options", _setting_options),
    ],
    connections=["sqlalchemy.ext.asyncio"],  # whose drivers connect outside the call that asked them to
)
