"""Read the `symlinks` facet, which says where a table lies."""

from collections.abc import Iterator
from typing import NamedTuple

from contrail.model import facet_types as f
from contrail.model.events import Facets
from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files
from contrail.store.database import ids
from contrail.store.parse.naming import Naming


class Location(NamedTuple):
    table: DatasetId
    folder: DatasetId
    is_written: bool = False

    @property
    def key(self) -> tuple[int, int]:
        return ids.name_id(*self.table), ids.name_id(*self.folder)


def locations(name: DatasetId, facets: Facets | None, naming: Naming) -> Iterator[Location]:
    symlinks = f.SYMLINKS.read(facets)
    for identifier in symlinks.identifiers if symlinks else ():
        found = naming.refer(identifier.namespace, identifier.name)
        if found is None or found.dataset == name:
            continue
        # Producers send either end as the symlink. What can move is a table, from one folder to another.
        points_at_files = identifier.type == "LOCATION" or holds_files(found.dataset.namespace)
        if points_at_files and not holds_files(name.namespace):
            yield Location(table=name, folder=found.dataset)
        else:
            yield Location(table=found.dataset, folder=name)


def name_meant(name: DatasetId, facets: Facets | None, naming: Naming) -> DatasetId:
    """A folder that is sent with its table's name stands for that table, whoever has the folder later."""
    if not facets or f.SYMLINKS.name not in facets or not holds_files(name.namespace) or name in naming.apart:
        return name
    tables = (table for table, _, _ in locations(name, facets, naming) if table not in naming.apart)
    return next((table for table in tables if not holds_files(table.namespace)), name)
