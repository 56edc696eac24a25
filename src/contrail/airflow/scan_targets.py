"""What scans need of Airflow's connections: the database to open, or the names of its tables."""

import contextlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy.engine import URL

from contrail.capture.databases.remote import Remote
from contrail.model import systems
from contrail.scan.sources.database.target import SECRET_OPTION, Target
from contrail.support.errors import ContrailError

_SCHEMES = {"google_cloud_platform": "bigquery"}
"""The types of connection that serve more than a database."""
_SEARCH_PATH = re.compile(r"search_path[=\s]+([^\s]+)")


def target_of(conn_id: str) -> Target:
    if importlib.util.find_spec("airflow") is None:
        raise ContrailError("--conn-id needs Airflow in this Python environment: give a URL instead")
    connection = _connection(conn_id)
    if connection is None:
        raise ContrailError(f"the Airflow connection {conn_id!r} does not exist")

    scheme = _SCHEMES.get(connection.conn_type) or systems.of_client(connection.conn_type or "").scheme
    if systems.of_scheme(scheme).address == "path":  # it is opened read-only, as no hook would
        return Target(URL.create(scheme, database=connection.host or connection.schema))
    url = URL.create(scheme, connection.login, connection.password, connection.host, connection.port, connection.schema)
    target = Target(url, more_secrets=list(_secrets_in(connection.extra_dejson)))
    with contextlib.suppress(Exception):  # without its provider, the connection's fields serve as a URL
        if scheme == "bigquery":
            target.hook = importlib.import_module("airflow.providers.google.cloud.hooks.bigquery").BigQueryHook(conn_id)
        else:
            target.hook = connection.get_hook()
    if target.hook is None and (connection.extra_dejson or scheme == "bigquery"):
        raise ContrailError(
            f"the Airflow connection {conn_id!r} needs the provider for its type, {connection.conn_type}"
        )
    return target


def _secrets_in(extra: object, is_secret: bool = False) -> Iterator[str]:
    if isinstance(extra, dict):
        for key, value in extra.items():
            yield from _secrets_in(value, is_secret or bool(SECRET_OPTION.search(key)))
    elif is_secret and isinstance(extra, str):
        yield extra


def _connection(conn_id: str) -> Any:
    """From Airflow's secrets backends, its environment variables and its database. None where none has it."""
    from contrail.airflow.compat import runtime, xcom

    if not xcom.is_in_task():
        xcom.act_as_airflow_command()
    try:
        return runtime.connection(conn_id)
    except Exception as error:  # its class differs with Airflow's version, and its text may hold the connection's
        if "NotFound" in type(error).__name__:
            return None
        raise ContrailError(f"the Airflow connection {conn_id!r} cannot be read ({type(error).__name__})") from None


class AirflowConnections:
    """For `scan dags`. It makes no hook, since some log in to tell their address."""

    def __init__(self) -> None:
        self.missing: set[str] = set()
        self.problems: list[str] = []
        self._found: dict[str, Any] = {}

    def fields(self, conn_id: str) -> Mapping[str, Any] | None:
        connection = self._find(conn_id)
        if connection is None:
            return None
        return {name: getattr(connection, name) for name in ("conn_id", "conn_type", "host", "port", "schema")}

    def database(self, conn_id: str, kind: str, database: str | None, schema: str | None) -> Remote | None:
        """`kind` is that of the hook, which takes a connection of any type for its own.

        A PostgreSQL connection that sets a search path has all of that as its default schema, with commas.
        """
        from contrail.airflow.task.hooks import database_at

        found = self._find(conn_id)
        if found is None:
            return None
        connection = _Fields(found, kind)
        extra = connection.extra_dejson
        system = systems.of_client(connection.conn_type)
        if system is systems.SNOWFLAKE:
            account = ".".join(str(extra[key]) for key in ("account", "region") if extra.get(key))
            defaults = (database or extra.get("database"), schema or connection.schema)
            return Remote(system, f"snowflake://{account}", *defaults) if account else None
        if system.scheme == "bigquery":
            return Remote(system, "bigquery", database or extra.get("project"), schema)
        if system.address == "path":
            # Without a host, the URI's first slash is no part of the `schema`. A relative path is the worker's own.
            connection.host = connection.host or f"/{(connection.schema or '').lstrip('/')}"
            return database_at(connection, None, schema) if os.path.isabs(connection.host) else None
        if system is systems.POSTGRES:
            database = database or connection.schema or extra.get("dbname") or connection.login
            path = _SEARCH_PATH.search(str(extra.get("options", "")))
            if path and not schema:
                schema = path[1]
        if system.kind != "database" or not connection.host:
            return None
        if system.database_options and database:
            extra[system.database_options[0]], database = database, None
        return database_at(connection, database, schema)

    def _find(self, conn_id: str) -> Any:
        if conn_id not in self._found:
            self._found[conn_id] = None
            if importlib.util.find_spec("airflow"):
                try:
                    with contextlib.redirect_stdout(sys.stderr):  # Airflow logs there, where only the report belongs
                        self._found[conn_id] = _connection(conn_id)
                except ContrailError as error:
                    self.problems.append(str(error))
            if self._found[conn_id] is None:
                self.missing.add(conn_id)
        return self._found[conn_id]


class _Fields:
    """A connection as its hook reads it."""

    def __init__(self, connection: Any, kind: str) -> None:
        own_type = _SCHEMES.get(connection.conn_type, connection.conn_type or "")
        self.conn_type = own_type if kind in ("", "jdbc") else kind
        self.host, self.port = connection.host, connection.port
        self.schema, self.login = connection.schema, connection.login
        # Older connections have names such as `extra__snowflake__account`.
        self.extra_dejson = {key.rpartition("__")[2]: value for key, value in connection.extra_dejson.items()}
