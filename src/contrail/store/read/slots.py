"""Turn the slots of a column mapping into columns, by the schemas that the store has now. See `model/slots.py`.

It is done as a mapping is read, so the order in which runs and schemas arrived cannot matter.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlalchemy import select

from contrail.model.facets import WITHHELD
from contrail.model.slots import Layout, Slot
from contrail.store.database import documents
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.database.documents import CONSTANT, NO_SOURCE, SLOT, TARGET, UNKNOWN, MappedColumn

_EVERY_COLUMN = "*"
_DIRECT = (None, "IDENTITY", "TRANSFORMATION", "AGGREGATION")
_COLUMNS = (
    select(t.names.c.id, t.columns.c.name)
    .join_from(t.names, t.columns, t.columns.c.dataset_id == t.names.c.dataset_id)
    .where(among(t.names.c.id))
    .order_by(t.columns.c.position)
)

_Columns = Mapping[int, list[str]]
"""By the id of a name. A dataset whose columns are not all known is missing."""
_SlotEdges = list[tuple[Slot, MappedColumn]]


def mappings_with_marks(db: Db, keys: Collection[int]) -> dict[int, list[MappedColumn]]:
    mappings = documents.mappings_as_stored(db, keys)
    waiting = {key: rows for key, rows in mappings.items() if any(row.type == TARGET for row in rows)}
    if not waiting:
        return mappings
    name_ids = {row.source_name_id for rows in waiting.values() for row in rows if row.type in (SLOT, TARGET)}
    columns = _columns(db, name_ids)
    return mappings | {key: _filled(rows, columns) for key, rows in waiting.items()}


def mappings(db: Db, keys: Collection[int]) -> dict[int, list[MappedColumn]]:
    found = mappings_with_marks(db, keys)
    return {key: [edge for edge in rows if not documents.is_mark(edge)] for key, rows in found.items()}


def _columns(db: Db, name_ids: Collection[int]) -> _Columns:
    listed: dict[int, list[str]] = defaultdict(list)
    for name_id, name in db.lookup(_COLUMNS, name_ids):
        outer = listed[name_id]
        is_nested = bool(outer) and name.startswith(f"{outer[-1]}.")
        if not is_nested:
            outer.append(name)
    return {name_id: names for name_id, names in listed.items() if WITHHELD not in names}


def _filled(rows: Sequence[MappedColumn], columns: _Columns) -> list[MappedColumn]:
    target_id = next(row.source_name_id for row in rows if row.type == TARGET)
    by_layout: dict[Layout, _SlotEdges] = defaultdict(list)
    for row in rows:
        slot = Slot.of(row.target_column) if row.type == SLOT else None
        if slot:
            kind = "DIRECT" if row.subtype in _DIRECT else "INDIRECT"
            by_layout[slot.layout].append((slot, row._replace(type=kind)))

    kept = [row for row in rows if row.type not in (SLOT, TARGET)]
    made: list[MappedColumn] = []
    is_open = False
    for layout, edges in by_layout.items():
        if layout.by_name:
            exact = _by_name(layout, edges, columns)
        else:
            exact = _by_position(layout, edges, columns, columns.get(target_id))
        if exact is None:
            is_open = True
            made += _without_schema(layout, edges)
        else:
            made += exact
            kept = _without_stand_ins(kept, layout, exact)
    if is_open:
        made.append(_mark(_EVERY_COLUMN, UNKNOWN))
        kept = [row for row in kept if row.subtype != documents.FOLLOWED]
    return list(dict.fromkeys([*kept, *made]))


def _by_name(layout: Layout, edges: _SlotEdges, columns: _Columns) -> list[MappedColumn] | None:
    starred = _starred(layout, edges, columns)
    if starred is None:
        return None
    for lists in starred.values():
        if len({tuple(name.casefold() for name in names) for names in lists}) > 1:
            return None  # The branches of a UNION take the names of the first, which the edges do not tell.
    return [
        edge._replace(source_column=name, target_column=name)
        for slot, edge in edges
        for name in _given(slot, columns[edge.source_name_id])
    ]


def _by_position(
    layout: Layout, edges: _SlotEdges, columns: _Columns, of_target: list[str] | None
) -> list[MappedColumn] | None:
    """None unless the values and the columns are equally many, which a partial or outdated schema rarely gives."""
    starred = _starred(layout, edges, columns)
    if starred is None:
        return None
    skipped = {name.casefold() for name in layout.skipped}
    targets = list(layout.columns) or [name for name in of_target or () if name.casefold() not in skipped]

    starts = {}
    count = 0
    for position in range(1, layout.width + 1):
        widths = {len(names) for names in starred[position]} if position in starred else {1}
        if len(widths) > 1:
            return None
        starts[position] = count
        count += widths.pop()
    if count > len(targets) or (count < len(targets) and not layout.may_stop_early):
        return None

    exact = []
    for slot, edge in edges:
        sources = [edge.source_column]
        if slot.position in starred:
            sources = _given(slot, columns[edge.source_name_id])
        for index, source in enumerate(sources, starts[slot.position]):
            exact.append(edge._replace(source_column=source, target_column=targets[index]))
    filled = {edge.target_column for edge in exact}
    origin = CONSTANT if layout.is_traced else UNKNOWN
    return [*exact, *(_mark(name, origin) for name in targets[:count] if name not in filled)]


def _starred(layout: Layout, edges: _SlotEdges, columns: _Columns) -> dict[int, list[list[str]]] | None:
    """For each star's position, the columns that each of its tables gives. None if any are not known."""
    starred: dict[int, list[list[str]]] = {position: [] for position in layout.stars}
    for slot, edge in edges:
        if slot.position not in starred:
            continue
        if edge.source_name_id not in columns or WITHHELD in slot.left_out:
            return None
        starred[slot.position].append(_given(slot, columns[edge.source_name_id]))
    return starred if all(starred.values()) else None


def _given(slot: Slot, names: list[str]) -> list[str]:
    left_out = {name.casefold() for name in slot.left_out}
    return [name for name in names if name.casefold() not in left_out]


def _without_schema(layout: Layout, edges: _SlotEdges) -> Iterator[MappedColumn]:
    """A star most likely passes each column on under its own name. The event has the other guesses itself."""
    for slot, edge in edges:
        if slot.position in layout.stars and not layout.columns:
            is_certain = layout.by_name and not slot.left_out
            yield edge._replace(source_column=_EVERY_COLUMN, target_column=_EVERY_COLUMN, inferred=not is_certain)


def _without_stand_ins(rows: list[MappedColumn], layout: Layout, exact: list[MappedColumn]) -> list[MappedColumn]:
    """Without the guesses and the marks that the event gave for want of these edges."""
    sources = {(edge.source_name_id, edge.source_column) for edge in exact if edge.source_name_id != NO_SOURCE}
    marks = {_mark(name, UNKNOWN) for name in layout.columns}
    if layout.is_traced:
        marks.update(_mark(name, UNKNOWN) for name in layout.skipped)
    return [
        row
        for row in rows
        if row not in marks and not (row.inferred and (row.source_name_id, row.source_column) in sources)
    ]


def _mark(column: str, origin: str) -> MappedColumn:
    return MappedColumn(NO_SOURCE, "", column, "DIRECT", origin, masking=False, inferred=False)
