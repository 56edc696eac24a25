"""Read what an output derives from: either layout of the `columnLineage` facet, or the `lineage` facet."""

import functools
from collections.abc import Iterable, Iterator, Mapping

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from contrail.model import facet_types as f
from contrail.model.facets import INFERRED
from contrail.model.lineage import DatasetId
from contrail.model.slots import Layout, Slot
from contrail.store.database.documents import (
    CONSTANT,
    ESCAPED,
    FOLLOWED,
    NO_SOURCE,
    SLOT,
    TARGET,
    UNKNOWN,
    Document,
    MappedColumn,
)
from contrail.store.parse.memo import Memo
from contrail.store.parse.naming import Naming

_ROW_SELECTING = frozenset({"FILTER", "JOIN", "GROUP_BY", "SORT"})
_UNSTATED = [f.Transformation()]


class Derivation(Struct, gc=False):
    sources: dict[int, DatasetId]
    is_complete: bool
    """Whether the producer says that the output has no other source."""
    mapping: Document | None
    has_slots: bool = False


@functools.lru_cache(maxsize=2)
def reader(naming: Naming) -> Memo[Derivation | None]:
    def read(text: bytes) -> Derivation | None:
        lineage = f.COLUMN_LINEAGE.parse(text)
        return derive(lineage, naming) if lineage else None

    return Memo(read)


def derive(lineage: f.Lineage, naming: Naming) -> Derivation:
    sources: dict[int, DatasetId] = {}

    def edges_from(listed: list[f.Source] | None, target: str | None, legacy: str | None) -> Iterator[MappedColumn]:
        for source in listed or ():
            if source.type == "JOB":
                continue
            name = naming.refer(source.namespace, source.name)
            if not name:
                continue
            sources[name.id] = name.dataset
            if source.field is not None:
                for step in source.transformations or _UNSTATED:
                    yield _edge(name.id, source.field, target, step, legacy)

    fields = lineage.fields or {}
    edges = set(edges_from([*(lineage.dataset or ()), *(lineage.inputs or ())], None, None))
    for target, field in fields.items():
        edges.update(edges_from(field.input_fields or field.inputs, target, field.transformation_type))
    slots: set[MappedColumn] = set()
    for slot, listed in _slots(lineage.positions or ()):
        slots.update(edge._replace(type=SLOT) for edge in edges_from(listed, slot.column, None))
    origins = lineage.origins or f.Origins()
    followed = set(_followed(origins, naming))
    mapping = None
    if edges or slots or followed:
        mapping = _mapping({*_hoist(edges, len(fields)), *slots, *_marks(origins), *followed})
    return Derivation(sources, lineage.inputs is not None, mapping, has_slots=bool(slots))


def with_target(mapping: Document, name_id: int) -> Document:
    target = MappedColumn(name_id, "", None, TARGET, None, masking=False, inferred=False)
    return joined(mapping.body, _mapping([target]).body)


def renamed(derivation: Derivation, new_ids: Mapping[int, int], names: Mapping[int, DatasetId]) -> Derivation:
    """With other names for some of its sources."""
    if not new_ids or new_ids.keys().isdisjoint(derivation.sources):
        return derivation
    sources = {key: name for key, name in derivation.sources.items() if key not in new_ids}
    sources |= {new_ids[key]: names[new_ids[key]] for key in derivation.sources if key in new_ids}
    mapping = derivation.mapping
    if mapping:
        edges = msgspec.json.decode(mapping.body, type=list[MappedColumn])
        mapping = _mapping({edge._replace(source_name_id=new_ids.get(edge[0], edge[0])) for edge in edges})
    return replace(derivation, sources=sources, mapping=mapping)


def joined(*mappings: bytes) -> Document:
    """Several partitions of one dataset may each bring a mapping. A source is followed only if it is in each."""
    parts = [set(msgspec.json.decode(each, type=list[MappedColumn])) for each in mappings]
    in_each = set.intersection(*parts)
    return _mapping({row for part in parts for row in part if row.subtype != FOLLOWED or row in in_each})


def _edge(source_id: int, column: str, target: str | None, step: f.Transformation, legacy: str | None) -> MappedColumn:
    kind = "INDIRECT" if target is None or step.type == "INDIRECT" else "DIRECT"
    subtype = step.subtype or None
    if not subtype and legacy == "IDENTITY":
        subtype = "IDENTITY"
    masking = bool(step.masking) or legacy == "MASKED"
    return MappedColumn(source_id, column, target, kind, subtype, masking, step.description == INFERRED)


def _slots(select_lists: Iterable[f.SelectList]) -> Iterator[tuple[Slot, list[f.Source]]]:
    for each in select_lists:
        layout = Layout(*(getattr(each, name) for name in Layout._fields))
        for item in each.items:
            if 1 <= item.position <= each.width and (item.position in each.stars or not each.by_name):
                yield Slot(layout, item.position, item.left_out), item.input_fields


def _marks(origins: f.Origins) -> Iterator[MappedColumn]:
    unknown: list[str | None] = [*(origins.unknown or ())]
    if origins.unknown_rows:
        unknown.append(None)
    for subtype, columns in ((UNKNOWN, unknown), (CONSTANT, origins.constant)):
        for column in columns or ():
            yield MappedColumn(NO_SOURCE, "", column, "DIRECT", subtype, masking=False, inferred=False)


def _followed(origins: f.Origins, naming: Naming) -> Iterator[MappedColumn]:
    for subtype, sources in ((FOLLOWED, origins.followed), (ESCAPED, origins.escaped)):
        for source in sources or ():
            name = naming.refer(source.namespace, source.name)
            if not name:
                continue
            for step in source.transformations or _UNSTATED:
                kind = "INDIRECT" if step.type == "INDIRECT" else "DIRECT"
                yield MappedColumn(name.id, source.field or "", None, kind, subtype, bool(step.masking), inferred=False)


def _hoist(edges: set[MappedColumn], field_count: int) -> set[MappedColumn]:
    """The older layout repeats a filter or a join key under every field. Make it one edge to the whole dataset."""
    repeats: dict[MappedColumn, list[MappedColumn]] = {}
    for edge in edges:
        if edge.type == "INDIRECT" and edge.target_column is not None and edge.subtype in _ROW_SELECTING:
            repeats.setdefault(edge._replace(target_column=None), []).append(edge)
    for whole, under_fields in repeats.items():
        if len(under_fields) == field_count:
            edges.difference_update(under_fields)
            edges.add(whole)
    return edges


def _mapping(edges: Iterable[MappedColumn]) -> Document:
    return Document.of([Raw(edge) for edge in sorted(map(msgspec.json.encode, edges))])
