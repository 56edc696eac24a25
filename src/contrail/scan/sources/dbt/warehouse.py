"""A project's warehouse: it names tables as capture does, and tells SQL analysis the columns found so far."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from sqlalchemy.engine import make_url

from contrail.capture import locations
from contrail.capture.databases.base import Database, Table
from contrail.capture.databases.remote import Remote
from contrail.code.dbt.project import Node
from contrail.model import systems
from contrail.model.lineage import Column, DatasetId
from contrail.scan.sources.database.target import Target
from contrail.scan.sources.dbt.profiles import Output
from contrail.sql import Session
from contrail.sql.dialects import find_dialect
from contrail.sql.types import SqlNode, TableName
from contrail.support.errors import ContrailError

_SCHEMES: Final = {"fabric": "fabric-warehouse", "synapse": "mssql", "watsonx_presto": "presto"}
"""Where an adapter's name is not one of its system's."""
_DIALECTS: Final = {"fabric-warehouse": "tsql", "spark": "spark"}
_PORTS: Final = {"fabric-warehouse": 1433, "spark": 443}
_SPARK_THRIFT_PORT: Final = 10001


class Warehouse(Database):
    def __init__(self, naming: Remote, folder: Path, files: dict[str, str] | None = None) -> None:
        """`files` has DuckDB's attached databases, by their aliases."""
        super().__init__(naming.namespace, _DIALECTS.get(naming.dialect, naming.dialect), naming.defaults)
        self.spelling = find_dialect(self.dialect)
        self._naming = naming
        self._folder = folder
        self._files = files or {}
        self._known: dict[tuple[str, ...], Table] = {}

    def table_of(self, node: Node) -> SqlNode | None:
        """Its name is read as SQL, so that it is folded as the names in the models are."""
        if not node.relation:
            return None
        reads = Session(self.dialect).read(f"SELECT 1 FROM {node.relation}")[0].step.reads
        return next(iter(reads)) if len(reads) == 1 else None

    def learn(self, table: SqlNode, columns: Sequence[str]) -> None:
        if isinstance(table, TableName):
            parts = self.complete(table.parts)
            self._known[self._key(parts)] = Table(parts, tuple(map(Column, columns)))
            self.forget()

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        return self._known.get(self._key(self.complete(parts)))

    def _key(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        """PostgreSQL tells `orders` from "Orders", and analysis has folded the name as it does."""
        return parts if self.dialect == "postgres" else tuple(part.casefold() for part in parts)

    def complete(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        return self._naming.complete(parts)

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        if parts[0] in self._files:
            return locations.duckdb_table(self._files[parts[0]], *parts[1:])
        return super().table_dataset(parts)

    def file_dataset(self, location: str) -> DatasetId | None:
        if self.dialect == "duckdb" and "://" not in location:
            return locations.local_file(os.path.join(self._folder, location))
        return super().file_dataset(location)


def scheme_of(adapter: str) -> str:
    return _SCHEMES.get(adapter) or systems.of_client(adapter).scheme


def of_output(output: Output, adapter: str, folder: Path, database: str | None) -> Warehouse:
    """`database` is where most of the project's tables are, for a target whose own is not known."""
    scheme = scheme_of(adapter)
    if scheme == "duckdb":
        return _duckdb(output, folder)
    database = output.as_target().get("database", database)
    if scheme == "bigquery":
        return Warehouse(Remote(systems.of_scheme(scheme), scheme, database, None), folder)

    host = output.get("host")
    if scheme == "awsathena":
        host = f"athena.{output.get('region_name')}.amazonaws.com"
    if not host or systems.of_scheme(scheme).address != "host":
        raise ContrailError(f"the target {output.name!r} names no server: pass --warehouse or --conn-id")
    host = host.rpartition("://")[2].rstrip("/")
    port = output.get("port") or str(_default_port(scheme, output))
    if not port.isdecimal():
        raise ContrailError(f"the port of the target {output.name!r} is not a number")
    # dbt sets no search path on PostgreSQL or Redshift, so a bare name is not in the target's schema there.
    schema = output.as_target().get("schema") if scheme not in ("postgres", "redshift", "mssql") else None
    return Warehouse(Remote.at(scheme, host, int(port) or None, database, schema), folder)


def at_address(address: Target, folder: Path, database: str | None) -> Warehouse:
    """`database` is where most of the project's tables are, for a URL that names none."""
    url, system = address.url, address.system
    if address.hook and system is systems.SNOWFLAKE:  # Its connection has the account among its extras.
        with address.explaining("cannot tell the address of"):
            url = make_url(address.hook.get_uri())
    if system.address == "none":
        return Warehouse(Remote(system, system.scheme, url.host or database, None), folder)
    if system.address == "host" and not url.host:
        raise ContrailError("the warehouse's address has no host")
    return Warehouse(Remote.at(url.drivername, url.host, url.port, url.database or database, None), folder)


def _default_port(scheme: str, output: Output) -> int:
    if scheme == "spark" and output.get("method") == "thrift":
        return _SPARK_THRIFT_PORT
    return _PORTS.get(scheme, 0)


def _duckdb(output: Output, folder: Path) -> Warehouse:
    def file(path: str | None) -> str:
        if not path or path.startswith((":memory:", "md:", "motherduck:")):
            raise ContrailError(f"the target {output.name!r} names no file of DuckDB's: pass --warehouse")
        return os.path.abspath(folder / os.path.expanduser(path))

    files = {}
    for entry in output.attached():
        path = output.text(entry.get("path"), "path") or ""
        if ":" not in path and entry.get("type", "duckdb") == "duckdb":
            files[output.text(entry.get("alias"), "alias") or Path(path).stem] = file(path)
    return Warehouse(Remote.at("duckdb", None, None, file(output.get("path")), None), folder, files)
