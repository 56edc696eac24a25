"""Collect the datasets of one event, with their schemas, column lineage and symlinks, under canonical names."""

import msgspec
from msgspec import Raw, Struct

from contrail.model import facet_types as f
from contrail.model.events import Dataset, Facets
from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files
from contrail.store import derivations, documents
from contrail.store.derivations import Derivation
from contrail.store.documents import Document
from contrail.store.memo import Memo
from contrail.store.naming import Naming
from contrail.store.pieces import Mention

LOCATION = f.Facet("\0location", int)
"""The name that a symlink points at, kept like a facet of the symlink, so that the latest one counts."""

_SCHEMAS = Memo(lambda text: documents.of_schema(f.SCHEMA.parse(text)))


class Mentions(Struct, gc=False):
    naming: Naming
    names: dict[int, DatasetId] = {}
    reads: dict[int, Mention] = {}
    writes: dict[int, Mention] = {}
    facets: dict[int, Facets] = {}
    documents: dict[int, bytes] = {}
    roots: list[int] = []
    symlinks: list[int] = []
    implied: list[int] = []
    """Names that a facet gave as a source."""

    def add_input(self, dataset: Dataset) -> int:
        return self._add(dataset, dataset.input_facets, self.reads)

    def add_output(self, dataset: Dataset) -> int:
        name_id = self._add(dataset, dataset.output_facets, self.writes)
        if not (facets := dataset.facets):
            return name_id
        for facet in (f.COLUMN_LINEAGE, f.DATASET_LINEAGE):
            if facet.name in facets and (derivation := derivations.reader(self.naming).get(facets[facet.name])):
                self._add_derivation(name_id, derivation)
        if (change := f.LIFECYCLE.read(facets)) and (previous := change.previous_identifier):
            self.implied.extend({self._refer(previous.namespace, previous.name) or name_id} - {name_id})
        return name_id

    def add_stated_lineage(self, stated: f.JobLineage) -> None:
        for entry in stated.entries:
            if entry.type == "DATASET" and (name_id := self._refer(entry.namespace, entry.name)):
                self.writes.setdefault(name_id, Mention())
                self._add_derivation(name_id, derivations.derive(entry, self.naming))

    def add_document(self, document: Document) -> int:
        self.documents[document.id] = document.body
        return document.id

    def _add(self, dataset: Dataset, own_facets: Facets | None, side: dict[int, Mention]) -> int:
        name_id, name, _, is_root = self.naming.resolve(dataset.namespace, dataset.name)
        self.names[name_id] = name
        mention = side.setdefault(name_id, Mention())
        if own_facets and (access := f.ACCESS.read(own_facets)):
            mention.evidence = access.evidence
            is_root = access.root
        if is_root:
            mention.is_root = True
            self.roots.append(name_id)
        if facets := dataset.facets:
            self.facets[name_id] = self.facets[name_id] | facets if name_id in self.facets else facets
            if f.SCHEMA.name in facets and (schema := _SCHEMAS.get(facets[f.SCHEMA.name])):
                mention.schema_id = self.add_document(schema)
            if symlinks := f.SYMLINKS.read(facets):
                for identifier in symlinks.identifiers:
                    self._add_symlink(name_id, identifier)
        return name_id

    def _refer(self, namespace: str | None, name: str | None) -> int | None:
        if found := self.naming.refer(namespace, name):
            self.names[found.id] = found.dataset
        return found.id if found else None

    def _add_symlink(self, name_id: int, identifier: f.Identifier) -> None:
        link, location = self._refer(identifier.namespace, identifier.name), name_id
        if link is None or link == location:
            return
        # Producers send either end as the symlink. What can move is a table, from one folder to another.
        points_at_files = identifier.type == "LOCATION" or holds_files(self.names[link].namespace)
        if points_at_files and not holds_files(self.names[location].namespace):
            link, location = location, link
        self.symlinks.extend((link, location))
        self.facets.setdefault(link, {})[LOCATION.name] = Raw(msgspec.json.encode(location))

    def _add_derivation(self, name_id: int, derivation: Derivation) -> None:
        mention, sources, mapping = self.writes[name_id], derivation.sources, derivation.mapping
        for source_id in sources.keys() - self.reads.keys() - {name_id}:
            self.names[source_id] = sources[source_id]
            self.implied.append(source_id)
        if derivation.is_complete:
            mention.sources = sorted({*sources, *(mention.sources or ())})
        if mapping and mention.mapping_id and mention.mapping_id != mapping.id:
            mapping = derivations.joined(self.documents[mention.mapping_id], mapping.body)
        if mapping:
            mention.mapping_id = self.add_document(mapping)
