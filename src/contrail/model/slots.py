"""Column lineage that waits for a schema: that of `INSERT INTO t SELECT a, b`, and of a `*` over an unknown table.

Each item of such a select list is a *slot*. An edge into a slot is an ordinary `ColumnEdge` whose target column spells
the slot out, so it follows its table through scratch tables and renames. The store turns slots into columns.

>>> slot = Slot(Layout(width=2), position=1)
>>> Slot.of(slot.column) == slot
True
"""

import json
from collections.abc import Callable
from typing import Final, NamedTuple

_MARK: Final = "\0"
"""No column's name has it."""

STAR: Final = f"{_MARK}*"
"""In place of a column: all of a table's. An edge from it to itself lets a later `*` see through a scratch table."""


class Layout(NamedTuple):
    """A select list, and how its items are matched to the target's columns."""

    width: int
    """The number of items, where a star is one."""
    stars: tuple[int, ...] = ()
    """Their positions, from 1."""
    by_name: bool = False
    """Each column of a star goes to the column of its own name."""
    columns: tuple[str, ...] = ()
    """The target's columns, where the statement lists them."""
    skipped: tuple[str, ...] = ()
    """The target's columns that the list passes over, as it does a partition's."""
    may_stop_early: bool = False
    """The list may be shorter than the target's columns."""
    is_traced: bool = True
    """An item with no edge is a constant. Otherwise its origin is unknown."""


class Slot(NamedTuple):
    layout: Layout
    position: int
    """From 1."""
    left_out: tuple[str, ...] = ()
    """The columns that a star does not give."""

    @property
    def column(self) -> str:
        return _MARK + json.dumps(self)

    @classmethod
    def of(cls, column: str | None) -> "Slot | None":
        """None for any other column."""
        if not column or not column.startswith(f"{_MARK}["):
            return None
        (width, stars, by_name, columns, skipped, *flags), position, left_out = json.loads(column[1:])
        layout = Layout(width, tuple(stars), by_name, tuple(columns), tuple(skipped), *flags)
        return cls(layout, position, tuple(left_out))

    def with_names(self, change: Callable[[str], str]) -> "Slot":
        columns = tuple(map(change, self.layout.columns))
        skipped = tuple(map(change, self.layout.skipped))
        layout = self.layout._replace(columns=columns, skipped=skipped)
        return Slot(layout, self.position, tuple(map(change, self.left_out)))


def is_stand_in(column: str | None) -> bool:
    """Whether it is a slot or `STAR`, and no column's name."""
    return column is not None and column.startswith(_MARK)
