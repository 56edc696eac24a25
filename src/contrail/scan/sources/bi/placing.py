"""Which dataset each of a tool's tables is. Where that is in doubt, its readers get a gap, and the user a note."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from contrail.answers.questions import tables as question
from contrail.capture.databases.base import Database
from contrail.client.backend import Backend
from contrail.client.typed import ask
from contrail.model import systems
from contrail.model.facets import WITHHELD
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.model.lineage import DatasetId
from contrail.model.names import respell, uri
from contrail.scan.facts import Note
from contrail.scan.sources.bi.connections import Connection
from contrail.scan.sources.bi.uses import Table
from contrail.sql.types import FileRef, TableName

_MOST_NAMED = 5
_ANY_DATABASE = (ANYWHERE, *(f"{system.scheme}://" for system in systems.SYSTEMS if system.kind == "database"))
"""An open gap alone counts only against the datasets that its job is known to use."""

_UNKNOWN = "the store knows no such table"
_AMBIGUOUS = "the store knows several such tables"
_SCATTERED = "the store knows this connection's tables in different databases"
_ELSEWHERE = "the store knows such a table only at another address"
_OUTSIDE = "it lies outside the database, at a place that cannot be told"
_INCOMPLETE = "the connection names no database or schema for it"


class Place(NamedTuple):
    dataset: DatasetId | None = None
    columns: Mapping[str, str] = {}
    """Those that the store knows, by their names in lower case."""
    has_all_columns: bool = False
    doubt: str | None = None
    scope: tuple[str, ...] = ()
    """The namespaces that it may be in instead."""

    def spelling(self, column: str) -> str | None:
        return self.columns.get(column.lower())


class Places:
    def __init__(self, backend: Backend, tables: Collection[Table]) -> None:
        self._namespaces: dict[str, set[str]] = defaultdict(set)
        """For each connection without an address, where the store knows those of its tables that fit only one."""
        names = {name for table in tables for name in _names_to_ask(table)}
        self._known = ask(backend, question.tables, names=sorted(names))["tables"] if names else {}
        for table in tables:
            fitting = [] if table.connection.database else self._fitting(table)
            if len(fitting) == 1:
                self._namespaces[table.connection.name].add(fitting[0]["namespace"])
        self.of = {table: self._place(table) for table in tables}

    def scheme_of(self, connection: Connection) -> str | None:
        """The kind of database that a connection without an address leads to, if the store leaves no doubt."""
        namespaces = self._namespaces[connection.name]
        return min(namespaces).partition(":")[0] if len(namespaces) == 1 else None

    def gap(self, reason: str, connection: Connection | None, scope: Iterable[str] = ()) -> Gap:
        if connection and connection.database:
            return connection.database.gap(reason, also_reaches=sorted(scope))
        return Gap(reason, "statement", None, tuple(sorted(scope)) or self._scope(connection))

    def notes(self) -> Iterator[Note]:
        doubted: dict[tuple[str, str], set[str]] = defaultdict(set)
        for table, place in self.of.items():
            if place.doubt:
                doubted[table.connection.name, place.doubt].add(label_of(table))
        for (connection, doubt), names in sorted(doubted.items()):
            message = f"The connection {connection} has a gap for {some_of(names)}: {doubt}."
            if doubt != _OUTSIDE:
                message += f' Say where it leads with --connection "{connection}=URL".'
            yield Note(message)

    def _scope(self, connection: Connection | None) -> tuple[str, ...]:
        if connection and len(self._namespaces[connection.name]) == 1:
            return tuple(self._namespaces[connection.name])
        if connection and connection.scheme:
            return (f"{connection.scheme}://",)
        return _ANY_DATABASE

    def _place(self, table: Table) -> Place:
        if not isinstance(table.node, TableName):
            return _outside(table)
        if table.connection.database:
            return self._at_address(table, table.connection.database)
        fitting = self._fitting(table)
        namespaces = self._namespaces[table.connection.name]
        if not fitting:
            return Place(doubt=_UNKNOWN)
        if len(fitting) > 1:
            return Place(doubt=_AMBIGUOUS, scope=_namespaces_of(fitting))
        if len(namespaces) > 1:
            return Place(doubt=_SCATTERED, scope=tuple(namespaces))
        return _at(fitting[0])

    def _at_address(self, table: Table, database: Database) -> Place:
        dataset = _dataset_of(table)
        if dataset is None:
            return Place()  # the database's own catalog
        # A dataset that only readers have named may be an earlier scan's own mistake.
        own = self._known[uri(*dataset)]
        own = [each for each in own if each["name"] == dataset.name or database.dialect != "postgres"]
        if own and _is_described(own[0]):
            return _at(own[0])

        written = _written(table)
        here = [each for each in self._fitting(table) if each["namespace"] == dataset.namespace]
        is_incomplete = len(dataset.name.split(".")) < _depth(table.connection)
        if is_incomplete:
            return _at(here[0]) if len(here) == 1 else Place(doubt=_INCOMPLETE)
        if len(written) == 1:
            # The search path of the tool's user may lead to another schema than the default one.
            catalog = dataset.name.split(".")[:-2]
            on_path = [each for each in here if catalog and each["name"].split(".")[:-2] == catalog]
            on_path = [each for each in on_path if each["name"].endswith(f".{dataset.name.split('.')[-1]}")]
            if on_path and not any(each["name"] == dataset.name for each in on_path):
                return _at(on_path[0]) if len(on_path) == 1 else Place(doubt=_AMBIGUOUS)

        namesakes = [each for each in self._fitting(table) if each["name"].casefold() == dataset.name.casefold()]
        elsewhere = set(_namespaces_of(namesakes)) - {dataset.namespace}
        if elsewhere and not table.connection.is_stated and not any(each in here for each in namesakes):
            return Place(dataset, doubt=_ELSEWHERE, scope=tuple(elsewhere))
        return Place(dataset)

    def _fitting(self, table: Table) -> list[question.Table]:
        """The tables that the name fits, in databases of the connection's kind."""
        if not isinstance(table.node, TableName):
            return []
        found = []
        name = ".".join(_written(table))
        for each in self._known[name]:
            if not f".{each['name']}".casefold().endswith(f".{name}".casefold()):
                continue  # the store also offers `orders` for `mart.orders`
            system = systems.of_scheme(each["namespace"].partition(":")[0])
            is_of_its_kind = table.connection.scheme in (None, system.scheme) and system.kind == "database"
            if is_of_its_kind and (_is_described(each) or not table.connection.database):
                found.append(each)
        return found


def label_of(table: Table) -> str:
    """A file's path may hold a secret or a data value."""
    return "a file" if isinstance(table.node, FileRef) else str(table.node)


def some_of(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more


def _names_to_ask(table: Table) -> Iterator[str]:
    if isinstance(table.node, TableName):
        yield ".".join(_written(table))
        dataset = _dataset_of(table)
        if dataset:
            yield uri(*dataset)


def _written(table: Table) -> tuple[str, ...]:
    """A table's name, with the catalog and the schema that its query has chosen."""
    assert isinstance(table.node, TableName)
    parts = table.node.parts
    catalog, schema = table.connection.prefix
    if schema and len(parts) == 1:
        parts = (schema, *parts)
    database = table.connection.database
    if catalog and len(parts) == 1 and database and len(database.defaults) == 2 and database.defaults[1]:
        parts = (database.defaults[1], *parts)
    if catalog and len(parts) == 2:
        parts = (catalog, *parts)
    return parts[-max(_depth(table.connection), len(table.node.parts)) :]


def _dataset_of(table: Table) -> DatasetId | None:
    database = table.connection.database
    if database is None:
        return None
    parts = _written(table)
    if table.connection.scheme == "sqlite":
        parts = parts[-1:]  # without `main`
    dataset = database.dataset(TableName(parts))
    return dataset and respell(*dataset)


def _outside(table: Table) -> Place:
    """A file, or a table on another server. A path is on a machine of the tool's, so only a URL names a dataset."""
    database = table.connection.database
    is_path = isinstance(table.node, FileRef) and "://" not in table.node.location
    dataset = database.dataset(table.node) if database and not is_path else None
    if dataset:
        return Place(dataset)
    return Place(doubt=_OUTSIDE, scope=(LOCAL_FILES,) if isinstance(table.node, FileRef) else _ANY_DATABASE)


def _depth(connection: Connection) -> int:
    return systems.of_scheme(connection.scheme or "").depth


def _is_described(table: question.Table) -> bool:
    return bool(table["columns"] or table["writers"])


def _at(table: question.Table) -> Place:
    columns = {name.lower(): name for name in table["columns"] if name != WITHHELD}
    has_all_columns = bool(columns) and WITHHELD not in table["columns"]
    return Place(DatasetId(table["namespace"], table["name"]), columns, has_all_columns)


def _namespaces_of(tables: Iterable[question.Table]) -> tuple[str, ...]:
    return tuple({table["namespace"] for table in tables})
