"""A BI tool's connections, and the databases that they lead to."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from contrail.capture.databases.base import Database
from contrail.capture.databases.remote import Remote
from contrail.model import systems
from contrail.scan.sources.database.target import Target
from contrail.support.errors import ContrailError


@dataclass(frozen=True)
class Connection:
    name: str
    """As the tool calls it."""
    scheme: str | None = None
    database: Database | None = None
    """It names tables as capture does. None where the tool does not tell the address."""
    is_stated: bool = False
    """Whether the user has given the address."""
    prefix: tuple[str | None, str | None] = (None, None)
    """The catalog and the schema that a query has chosen in place of the connection's own."""

    @classmethod
    def to(cls, name: str, database: Database, *, is_stated: bool = False) -> "Connection":
        return cls(name, database.namespace.partition(":")[0], database, is_stated)

    @property
    def dialect(self) -> str | None:
        return systems.of_scheme(self.scheme).dialect if self.scheme else None

    def within(self, catalog: str | None, schema: str | None) -> "Connection":
        if self.scheme in ("duckdb", "databricks") and schema and "." in schema:  # their drivers list schemas so
            catalog, _, schema = schema.partition(".")
        return replace(self, prefix=(catalog or None, schema or None))


def database_at(url: str) -> Database:
    """From a URL as SQLAlchemy takes it. Nothing connects to it."""
    parts = Target.at(url).url
    return Remote.at(parts.drivername, parts.host, parts.port, parts.database, None, parts.query)


class Stated:
    """The addresses that the user has given with `--connection NAME=URL`."""

    def __init__(self, options: Iterable[str] = ()) -> None:
        self._connections: dict[str, Connection] = {}
        self._met: set[str] = set()
        for option in options:
            name, _, url = (part.strip() for part in option.partition("="))
            if not name or "://" in name or "://" not in url:
                raise ContrailError("--connection takes NAME=URL, as in warehouse=postgresql://HOST/DATABASE")
            if name.casefold() in self._connections:
                raise ContrailError(f"--connection names {name!r} twice")
            self._connections[name.casefold()] = Connection.to(name, database_at(url), is_stated=True)

    def get(self, name: str) -> Connection | None:
        self._met.add(name.casefold())
        return self._connections.get(name.casefold())

    def unmet(self) -> list[str]:
        return [connection.name for key, connection in self._connections.items() if key not in self._met]
