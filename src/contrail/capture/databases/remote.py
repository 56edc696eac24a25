"""A database whose driver has no probe, named as OpenLineage names its kind."""

import os
from collections.abc import Mapping

from contrail.capture import locations
from contrail.capture.databases import odbc
from contrail.capture.databases.base import Database, network_namespace
from contrail.model import systems
from contrail.model.names import standard_namespace
from contrail.model.systems import System


class Remote(Database):
    seen_at_driver = False
    has_catalog = False

    def __init__(self, system: System, namespace: str, database: str | None, schema: str | None) -> None:
        namespace = standard_namespace(namespace)
        if namespace.startswith("redshift:"):  # also through PostgreSQL's driver or connection type
            system = systems.REDSHIFT
        super().__init__(namespace, system.dialect or system.scheme, _defaults(system, database, schema))
        self.has_transactions = system.has_transactions
        self.ddl_commits = system.ddl_commits

    @classmethod
    def at(
        cls,
        client: str,
        host: str | None,
        port: int | None,
        path: str | None,
        schema: str | None,
        options: Mapping[str, object] | None = None,
    ) -> "Remote":
        """From the parts of a URL or a connection. The path is a file's, or `database`, or `database/schema`."""
        system = systems.of_client(client)
        options = options or {}
        if system.scheme == "odbc" or "odbc_connect" in options:
            return cls._through_odbc(system, host, port, path, schema, options)
        if system.scheme == "mssql" and host:
            host, port = odbc.host_and_port(host, port)
        if system.address == "path":
            return _InFile(system, _absolute(path or ""), schema)
        database, _, schema_in_path = (path or "").partition("/")
        if system.address == "none":
            return cls(system, system.scheme, host, database or schema)

        namespace = network_namespace(system.scheme, host, port)
        named = (options[option] for option in system.database_options if options.get(option))
        named_apart = next(named, system.default_database)
        if named_apart and not schema_in_path:
            return cls(system, namespace, str(named_apart), schema or database or str(options.get("schema", "")))
        return cls(system, namespace, database, schema_in_path or schema)

    @classmethod
    def _through_odbc(
        cls,
        system: System,
        host: str | None,
        port: int | None,
        database: str | None,
        schema: str | None,
        options: Mapping[str, object],
    ) -> "Remote":
        """From SQLAlchemy's `odbc_connect`, or from the fields of an Airflow connection of the type `odbc`."""
        fields = {"server": host, "port": port, "database": database, **options}
        written = ";".join(f"{key}={value}" for key, value in fields.items() if value)
        address = odbc.address_of(odbc.settings_of(str(options.get("odbc_connect") or written)))
        if system.scheme == "odbc":
            system = address.system
        namespace = network_namespace(system.scheme, address.host, address.port)
        return cls(system, namespace, address.database, schema or address.schema)


class _InFile(Remote):
    def __init__(self, system: System, file: str, schema: str | None) -> None:
        super().__init__(system, f"{system.scheme}://{file}", None, schema)
        self._file = file

    def complete(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        parts = super().complete(parts)
        if self.namespace.startswith("duckdb:") and len(parts) == 2:
            return tuple(locations.duckdb_table(self._file, *parts).name.split("."))
        return parts


def _defaults(system: System, database: str | None, schema: str | None) -> list[str | None]:
    """The parts that complete a bare table name."""
    if system.depth == 1:
        return []
    parts = [database or schema] if system.depth == 2 else [database, schema or system.default_schema]
    if system.case == "upper":
        return [part and part.upper() for part in parts]
    if system.case == "lower":
        return [part and part.lower() for part in parts]
    return parts


def _absolute(file: str) -> str:
    file = file.removeprefix("file:")
    return file if file in ("", ":memory:") else os.path.abspath(file)
