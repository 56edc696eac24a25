"""Name the databases, tables and files of a task's code as a run would. What cannot be named raises `Unnamed`."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol
from urllib.parse import unquote

from contrail.answers.questions.tables import tables
from contrail.capture import file_names, locations, stated_tables
from contrail.capture.databases.base import Table as Described
from contrail.capture.databases.remote import Remote
from contrail.client.backend import Backend
from contrail.client.typed import ask
from contrail.code.dags.databases import kind_of_connection, with_kind
from contrail.code.dags.operations import SCRATCH, ConnectionFields, Server, gap
from contrail.code.unknowns import UNKNOWN_PART, has_unknown
from contrail.code.walk.objects import with_sample_moments
from contrail.model import systems
from contrail.model.endpoints import is_endpoint
from contrail.model.facets import WITHHELD
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.model.lineage import Column, DatasetId
from contrail.model.names import canonical, standard_namespace, table_at

ANY_DATABASE = (ANYWHERE, *(f"{each.scheme}://" for each in systems.SYSTEMS if each.kind == "database"))
ANY_FILE = (LOCAL_FILES, *(f"{each.scheme}://" for each in systems.SYSTEMS if each.kind == "bucket"))
ANY_SYSTEM = (ANYWHERE, LOCAL_FILES, *(f"{each.scheme}://" for each in systems.SYSTEMS))
IN_MEMORY = ":memory:"

_URL = re.compile(
    r"(?P<scheme>[A-Za-z][\w+]*)://(?:.*@)?(?P<host>\[[^/?]*\]|[^/?:]*)(?::(?P<port>\d{1,5}))?(?:/(?P<path>[^?]*))?(?:\?(?P<query>.*))?"
)
_NAMES_AT_ONCE = 2000
_IGNORE_CASE = ("sqlite", "duckdb")


class Connections(ConnectionFields, Protocol):
    missing: set[str]
    problems: list[str]

    def database(self, conn_id: str, kind: str, database: str | None, schema: str | None) -> Remote | None: ...


class Unnamed(Exception):
    def __init__(self, reason: str, scope: Iterable[str]) -> None:
        self.gap: Gap = gap(reason, "connection", None, tuple(scope))


def database_of(server: Server, connections: Connections) -> Remote:
    """A new one each time, which has been asked nothing."""
    scope = [f"{systems.of_client(server.kind).scheme}://"] if server.kind not in ("", "odbc", "jdbc") else ANY_DATABASE
    if not all(each is None or isinstance(each, str) for each in server):
        raise Unnamed("uses a database that its code does not name", scope)
    if server.url:
        return _database_at(server, scope)
    if not server.conn_id or has_unknown(server.conn_id):
        raise Unnamed("uses a database that its code does not name", scope)
    fields = connections.fields(server.conn_id) or {}
    kind = None if server.kind else kind_of_connection(fields.get("conn_type") or "")
    if kind:
        server = with_kind(server, kind)
    known = [None if has_unknown(each) else each for each in (server.database, server.schema)]
    found = connections.database(server.conn_id, server.kind, *known)
    if found is None:
        raise Unnamed(f"uses the connection {server.conn_id[:100]!r}, which leads to no known database", scope)
    return _without_unknown_defaults(found, server)


def _database_at(server: Server, scope: Collection[str]) -> Remote:
    known = [None if has_unknown(each) else each for each in (server.database, server.schema)]
    if server.url == "bigquery://":
        return Remote(systems.of_scheme("bigquery"), "bigquery", *known)
    url = _URL.fullmatch(server.url)
    client = url["scheme"] if url else server.kind
    if systems.of_client(client).address == "path":
        path = (url["path"] or IN_MEMORY) if url else server.url.removeprefix("file:").partition("?")[0]
        if path.startswith((SCRATCH, IN_MEMORY)) or not path:
            path = IN_MEMORY
        if has_unknown(path) or not (os.path.isabs(path) or path == IN_MEMORY):
            raise Unnamed("opens a database file that only a run can name", [f"{systems.of_client(client).scheme}://"])
        return Remote.at(client, None, None, path, None)
    # With an `@` after the `?`, what looks like the host may be a part of a password.
    if (
        url is None
        or not url["host"]
        or "@" in server.url.partition("?")[2]
        or has_unknown([url["host"], url["path"] or ""])
    ):
        is_known = url is not None and systems.of_client(client) in systems.SYSTEMS
        raise Unnamed(
            "uses a database that its code does not name",
            [f"{systems.of_client(client).scheme}://"] if is_known else scope,
        )
    options = dict(pair.partition("=")[::2] for pair in unquote(url["query"] or "").split("&"))
    port = int(url["port"]) if url["port"] else None
    found = Remote.at(client, url["host"], port, known[0] or url["path"], known[1], options)
    if "search_path" in options.get("options", ""):
        found.defaults = (*found.defaults[:-1], None)
    return _without_unknown_defaults(found, server)


def _without_unknown_defaults(database: Remote, server: Server) -> Remote:
    """A table that needs such a default is then not named in full."""
    defaults = list(database.defaults)
    if defaults and has_unknown(server.database):
        defaults[0] = None
    if defaults and has_unknown(server.schema):
        defaults[-1] = None
    database.defaults = tuple(defaults)
    return database


def system_of(database: Remote) -> systems.System:
    return systems.of_scheme(database.namespace.partition(":")[0])


def file_at(path: Any) -> DatasetId | None:
    """None for what is no lasting data."""
    if not isinstance(path, str) or not path:
        raise Unnamed("uses a file that its code does not name", ANY_FILE)
    if path.startswith(SCRATCH):
        return None
    one, other = (_file_at(with_sample_moments(path, other=each)) for each in (False, True))
    if one != other:
        raise Unnamed("uses a file whose name is made at run time", _scope_of(path))
    return one


def _file_at(path: str) -> DatasetId | None:
    if has_unknown(path):
        if file_names.is_never_data(path) or (file_names.may_be_code(path) and "://" not in path):
            return None
        raise Unnamed("uses a file whose name is made at run time", _scope_of(path))
    if "://" not in path and not os.path.isabs(path):
        if file_names.is_never_data(path):
            return None
        raise Unnamed("uses a file in the worker's own folder, which a scan cannot know", [LOCAL_FILES])
    found = locations.locate(path)
    if found is None or (found.is_local and file_names.is_never_data(found.name)):
        return None
    if is_endpoint(found):
        return DatasetId(*found)
    return canonical(*found).dataset


def _scope_of(path: str) -> Collection[str]:
    known_start = UNKNOWN_PART.split(path)[0]
    url = re.match(r"([A-Za-z]\w*)://(?:(?:[^/]*@)?([\w.-]+)/)?", known_start)
    if url is None:
        return [LOCAL_FILES] if "/" in known_start else ANY_FILE
    system = systems.of_client(url[1])
    if system is systems.FILE:
        return [LOCAL_FILES]
    if url[2] and system.address == "host":
        return [standard_namespace(f"{system.scheme}://{url[2]}")]
    return [f"{system.scheme}://"]


def asset_at(uri: Any) -> DatasetId | None:
    """An Asset that is only a name is a signal, and no data."""
    if not isinstance(uri, str) or (has_unknown(uri) and ":" not in UNKNOWN_PART.sub("", uri) and "/" not in uri):
        raise Unnamed("has an inlet or an outlet that only a run can name", [ANYWHERE])
    if "://" not in uri and not uri.startswith("/") and not has_unknown(uri):
        return None
    scheme = uri.partition("://")[0]
    is_table = "://" in uri and systems.of_client(scheme).kind in ("database", "broker")
    if not is_table:
        return file_at(uri)
    if has_unknown(uri):
        raise Unnamed("has an inlet or an outlet that only a run can name", _scope_of(uri))
    found = stated_tables.dataset_at(uri, ()) if stated_tables.is_in_a_file(uri) else table_at(uri)
    return found and canonical(*found).dataset


class Schemas:
    """The tables that the store knows. It notes those that it is asked for, and `load` then fetches them together."""

    def __init__(self) -> None:
        self._known: dict[DatasetId, tuple[str, list[str]]] = {}
        self.asked: set[DatasetId] = set()

    def find(self, dataset: DatasetId, parts: tuple[str, ...]) -> Described | None:
        self.asked.add(_key(dataset))
        if _key(dataset) not in self._known:
            return None
        name, columns = self._known[_key(dataset)]
        if dataset.namespace.startswith(_IGNORE_CASE):
            parts = tuple(name.split("."))
        return Described(parts, tuple(map(Column, columns)))

    def knows_any(self, datasets: Iterable[DatasetId]) -> bool:
        return any(dataset in self._known for dataset in datasets)

    def load(self, backend: Backend, datasets: Iterable[DatasetId]) -> None:
        names = sorted({dataset.name for dataset in datasets if "/" not in dataset.name})
        for start in range(0, len(names), _NAMES_AT_ONCE):
            reply: Mapping[str, Any] = ask(backend, tables, names=names[start : start + _NAMES_AT_ONCE])["tables"]
            for table in (table for found in reply.values() for table in found):
                if not table["columns"] or WITHHELD in table["columns"]:
                    continue  # A part of its columns would pass for all of them.
                self._known[_key(DatasetId(table["namespace"], table["name"]))] = (table["name"], table["columns"])


def _key(dataset: DatasetId) -> DatasetId:
    dataset = canonical(*dataset).dataset
    if dataset.namespace.startswith(_IGNORE_CASE):
        return DatasetId(dataset.namespace, dataset.name.lower())
    return dataset
