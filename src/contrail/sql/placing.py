"""Keep what is known of a write whose columns cannot be matched without a schema. See `model/slots.py`."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from contrail.model.lineage import ColumnEdge
from contrail.model.slots import STAR, Layout, Slot
from contrail.sql.relations import Field, ImpliedName, Item, Star
from contrail.sql.text.cursor import UNKNOWN_NAME
from contrail.sql.types import SqlNode


class Placement(NamedTuple):
    target: SqlNode
    items: list[Item]
    layout: Layout

    def edges(self, *, takes_values: bool) -> Iterator[ColumnEdge[SqlNode]]:
        layout = self.layout._replace(is_traced=self.layout.is_traced and not takes_values)
        for position, item in enumerate(self.items, 1):
            if isinstance(item, Star):
                yield from self._from_star(item, Slot(layout, position, tuple(sorted(item.excluded))))
            elif not layout.by_name:
                yield from self._from_field(item, Slot(layout, position).column, inferred=False)
        if not layout.by_name and not layout.columns:
            for item in _with_own_names(self.items):
                yield from self._from_field(item, item.name, inferred=True)

    def _from_star(self, star: Star, slot: Slot) -> Iterator[ColumnEdge[SqlNode]]:
        for source in star.tables:
            if star.is_in_order or self.layout.by_name:
                yield ColumnEdge(source, STAR, self.target, slot.column)
            if self.layout.by_name:
                yield ColumnEdge(source, STAR, self.target, STAR)

    def _from_field(self, item: Field, column: str, *, inferred: bool) -> Iterator[ColumnEdge[SqlNode]]:
        for node, source, how in item.lineage:
            yield ColumnEdge(node, source, self.target, column, how.type, how.subtype, how.masking, inferred)


def layout_of(items: list[Item]) -> Layout:
    stars = tuple(position for position, item in enumerate(items, 1) if isinstance(item, Star))
    return Layout(len(items), stars)


def _with_own_names(items: list[Item]) -> list[Field]:
    """The items that the target is likely to have a column for. Of two with one name, either may be meant."""
    fields = [item for item in items if isinstance(item, Field) and _is_column_name(item.name)]
    counts = Counter(item.name.lower() for item in fields)
    return [item for item in fields if counts[item.name.lower()] == 1]


def _is_column_name(name: str) -> bool:
    if isinstance(name, ImpliedName) or UNKNOWN_NAME in name.lower():
        return False
    return bool(name) and not name.startswith("$")
