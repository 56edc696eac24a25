"""What a task would do with data, in the words of its code. Any text here may have unknown parts."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, Protocol

from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap, GapKind
from contrail.model.lineage import Side

SCRATCH = "/contrail-scratch"
"""Stands for a temporary folder."""
OPEN_SCOPE = (ANYWHERE, LOCAL_FILES)


class Server(NamedTuple):
    """A database. With neither a connection nor a URL, the code does not tell which."""

    kind: str = ""
    """As a driver or a type of connection names it."""
    conn_id: Any = None
    url: Any = None
    database: Any = None
    schema: Any = None
    operators_database: Any = None
    """The `database` of a generic operator, whose meaning depends on the connection's type."""


class File(NamedTuple):
    path: Any
    """Or a URL."""


class Table(NamedTuple):
    server: Server
    name: Any
    is_exact: bool = False
    """Whether its letter case counts, as that of a name in quotes does."""


class XCom(NamedTuple):
    dag_id: str
    task_id: str
    key: str = "return_value"


class Asset(NamedTuple):
    uri: Any


class Named(NamedTuple):
    """A dataset by its names in OpenLineage."""

    namespace: Any
    name: Any


Place = File | Table | XCom | Asset | Named


class Load(NamedTuple):
    """The task's code gets data."""

    place: Place


class Save(NamedTuple):
    """The task's code writes, out of all that it has loaded."""

    place: Place


class Copy(NamedTuple):
    source: Place
    target: Place


class Remove(NamedTuple):
    place: File


class Query(NamedTuple):
    server: Server
    sql: Any
    variables: Collection[str] = ()
    """For DuckDB, which takes the name of a frame for a table's."""
    into: File | None = None
    """The file that gets its result as it is."""


class Request(NamedTuple):
    method: Any
    url: Any
    sends_data: bool = False


class Declared(NamedTuple):
    side: Side
    place: Place


class Unseen(NamedTuple):
    """A gap whose scope takes in some databases."""

    gap: Gap
    servers: Collection[Server]


class NextInstance(NamedTuple):
    """A mapped task starts again, with nothing loaded."""

    marker: Literal[True] = True


Operation = Load | Save | Copy | Remove | Query | Request | Declared | Unseen | Gap | NextInstance


class ConnectionFields(Protocol):
    def fields(self, conn_id: str) -> Mapping[str, Any] | None:
        """Its `conn_type`, `host`, `port` and `schema`, and never a secret. None where it cannot be resolved."""


def gap(reason: str, kind: GapKind = "library", subject: str | None = None, scope: Collection[str] = OPEN_SCOPE) -> Gap:
    return Gap(reason, kind, subject, tuple(scope))
