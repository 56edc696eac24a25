"""A database's catalog as it was read in one go. SQL analysis consults it, and the database is asked no more."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from contrail.capture.databases.base import Database, Table
from contrail.model.lineage import DatasetId
from contrail.scan.sources.database.server import Name, Server
from contrail.sql.types import SqlNode, TableInfo, TableName


class Listing(Database):
    def __init__(self, server: Server, tables: Iterable[Table]) -> None:
        naming = server.naming
        super().__init__(naming.namespace, naming.dialect, naming.defaults)
        self.views_search_their_schema = server.views_search_their_schema
        self.search_path: Sequence[Name] = ()
        """Where a bare name is looked up. Without one, it is in the default schema."""
        self.listed = {table.parts: table for table in tables}
        self.namesakes: dict[str, list[Table]] = defaultdict(list)
        """By the last part of their names, in lower case."""
        for table in self.listed.values():
            self.namesakes[table.parts[-1].lower()].append(table)
        self._naming = naming
        self._datasets: dict[SqlNode, DatasetId | None] = {}
        self._routines: dict[str, list[tuple[Name, str | None]]] = defaultdict(list)
        for name, source in server.routines():
            self._routines[name[-1].lower()].append((name, source))

    def find_table(self, parts: Name) -> Table | None:
        for name in self._full_names(parts):
            if name in self.listed:
                return self.listed[name]
            # PostgreSQL tells `orders` from "Orders", and analysis has folded the name as it does.
            if self.dialect != "postgres":
                for table in self.namesakes.get(name[-1].lower(), ()):
                    if _lower(table.parts) == _lower(name):
                        return table
        return None

    def _full_names(self, parts: Name) -> list[Name]:
        if not self.search_path:
            return [self._naming.complete(parts)]
        return [(*schema[: max(len(schema) + 1 - len(parts), 0)], *parts) for schema in self.search_path]

    def table(self, name: TableName) -> TableInfo | None:
        self.tables.pop(name, None)  # it may have meant another table, on another search path
        return super().table(name)

    def dataset(self, node: SqlNode) -> DatasetId | None:
        if node not in self._datasets:
            self._datasets[node] = self._naming.dataset(node)
        return self._datasets[node]

    def routine(self, name: TableName) -> str | None:
        """Of several that the name may mean, none is given."""
        sources = self._sources(name.parts)
        return sources[0] if len(sources) == 1 else None

    def is_built_in(self, function: str) -> bool:
        return not self._sources(tuple(function.split("."))) and self._naming_takes_for_built_in(function)

    def _naming_takes_for_built_in(self, function: str) -> bool:
        """BigQuery does not list its functions here, and tells a user's by its name."""
        return self.dialect != "bigquery" or self._naming.is_built_in(function)

    def _sources(self, parts: Name) -> list[str | None]:
        wanted = _lower(parts[-2:])
        return [text for name, text in self._routines.get(wanted[-1], ()) if _lower(name[-len(wanted) :]) == wanted]


def _lower(name: Name) -> Name:
    return tuple(part.lower() for part in name)
