"""Collect the datasets of one event, with their schemas, column lineage and symlinks, under canonical names."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from contrail.model import facet_types as f
from contrail.model.events import Dataset, Facets, InvalidEventError
from contrail.model.facets import INFERRED
from contrail.model.lineage import DatasetId
from contrail.model.names import holds_files
from contrail.store import ids
from contrail.store.documents import flatten
from contrail.store.naming import Naming
from contrail.store.pieces import Mention

LOCATION = f.Facet("\0location", int)
"""The name that a symlink points at, kept like a facet of the symlink, so that the latest one counts."""

_ROW_SELECTING = frozenset({"FILTER", "JOIN", "GROUP_BY", "SORT"})
_UNSTATED = [f.Transformation()]
_Edge = tuple[int, str, str | None, str, str | None, bool, bool]  # a plain `documents.MappedColumn`
_encode = msgspec.json.encode


class Mentions:
    def __init__(self, naming: Naming) -> None:
        self.naming = naming
        self.names: dict[int, DatasetId] = {}
        self.roots: set[int] = set()
        self.reads: dict[int, Mention] = {}
        self.writes: dict[int, Mention] = {}
        self.implied: set[int] = set()
        self.symlinks: set[int] = set()
        self.facets: dict[int, Facets] = {}
        self.documents: dict[int, bytes] = {}
        self._edges: dict[int, set[_Edge]] = {}

    def add_input(self, dataset: Dataset) -> int:
        return self._add(dataset, dataset.input_facets, self.reads)

    def add_output(self, dataset: Dataset) -> int:
        name_id = self._add(dataset, dataset.output_facets, self.writes)
        if not dataset.facets:
            return name_id
        if lineage := f.DATASET_LINEAGE.read(dataset.facets) or f.COLUMN_LINEAGE.read(dataset.facets):
            self._add_lineage(name_id, lineage)
        if (change := f.LIFECYCLE.read(dataset.facets)) and (previous := change.previous_identifier):
            self.implied.update({self._refer(previous.namespace, previous.name) or name_id} - {name_id})
        return name_id

    def add_stated_lineage(self, stated: f.JobLineage) -> None:
        for entry in stated.entries:
            if entry.type == "DATASET" and (name_id := self._refer(entry.namespace, entry.name)):
                self.writes.setdefault(name_id, Mention())
                self._add_lineage(name_id, entry)

    def add_document(self, content: Any) -> int:
        body = _encode(content)
        self.documents[document_id := ids.digest(body)] = body
        return document_id

    def _add(self, dataset: Dataset, own_facets: Facets | None, side: dict[int, Mention]) -> int:
        name_id, self.names[name_id], _, is_root = self.naming.resolve(dataset.namespace, dataset.name)
        mention = side.get(name_id) or side.setdefault(name_id, Mention())
        if own_facets and (access := f.ACCESS.read(own_facets)):
            mention.evidence = access.evidence
            is_root = access.root
        if is_root:
            mention.is_root = True
            self.roots.add(name_id)
        if facets := dataset.facets:
            self.facets.setdefault(name_id, {}).update(facets)
            if (schema := f.SCHEMA.read(facets)) and schema.fields:
                mention.schema_id = self.add_document(list(flatten(schema.fields)))
            if symlinks := f.SYMLINKS.read(facets):
                for identifier in symlinks.identifiers:
                    self._add_symlink(name_id, identifier)
        return name_id

    def _refer(self, namespace: str | None, name: str | None) -> int | None:
        """The id of a name inside a facet. One that could not be a dataset's spoils only that part of the facet."""
        try:
            name_id, self.names[name_id], _, _ = self.naming.resolve(namespace or "", name or "")
        except InvalidEventError:
            return None
        return name_id

    def _add_symlink(self, name_id: int, identifier: f.Identifier) -> None:
        link, location = self._refer(identifier.namespace, identifier.name), name_id
        if link is None or link == location:
            return
        # Producers send either end as the symlink. What can move is a table, from one folder to another.
        points_at_files = identifier.type == "LOCATION" or holds_files(self.names[link].namespace)
        if points_at_files and not holds_files(self.names[location].namespace):
            link, location = location, link
        self.symlinks.update((link, location))
        self.facets.setdefault(link, {})[LOCATION.name] = Raw(_encode(location))

    def _add_lineage(self, name_id: int, lineage: f.Lineage) -> None:
        edges = set(self._column_edges([*(lineage.dataset or ()), *(lineage.inputs or ())], None, None))
        for target, field in (lineage.fields or {}).items():
            edges.update(self._column_edges(field.input_fields or field.inputs, target, field.transformation_type))
        mention = self.writes[name_id]
        sources = {edge[0] for edge in edges}
        if lineage.inputs is not None:
            named = (self._refer(each.namespace, each.name) for each in lineage.inputs if each.type != "JOB")
            mention.sources = sorted(sources.union(filter(None, named), mention.sources or ()))
            self.implied.update(mention.sources)
        self.implied.update(sources - {name_id})
        if edges:
            # Several partitions of one dataset may each bring a mapping.
            edges = self._edges[name_id] = _hoist(edges, lineage.fields or {}).union(self._edges.get(name_id, ()))
            mention.mapping_id = self.add_document([Raw(edge) for edge in sorted(map(_encode, edges))])

    def _column_edges(self, sources: list[f.Source] | None, target: str | None, legacy: str | None) -> Iterator[_Edge]:
        for source in sources or ():
            if source.field is None or (source_id := self._refer(source.namespace, source.name)) is None:
                continue
            for step in source.transformations or _UNSTATED:
                kind = "INDIRECT" if target is None or step.type == "INDIRECT" else "DIRECT"
                subtype = step.subtype or ("IDENTITY" if legacy == "IDENTITY" else None)
                masking = bool(step.masking) or legacy == "MASKED"
                yield source_id, source.field, target, kind, subtype, masking, step.description == INFERRED


def _hoist(edges: set[_Edge], fields: dict[str, f.FieldLineage]) -> set[_Edge]:
    """The older layout repeats a filter or a join key under every field. Make it one edge to the whole dataset."""
    repeats: dict[_Edge, list[_Edge]] = {}
    for edge in edges:
        if edge[3] == "INDIRECT" and edge[2] is not None and edge[4] in _ROW_SELECTING:
            repeats.setdefault((edge[0], edge[1], None, *edge[3:]), []).append(edge)
    for whole, under_fields in repeats.items():
        if len(under_fields) == len(fields):
            edges.difference_update(under_fields)
            edges.add(whole)
    return edges
