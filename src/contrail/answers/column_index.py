"""Find the columns that overlap another, without comparing it with each of them."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

EVERY_COLUMN = "*"

Item = TypeVar("Item")


def overlap(one: str, other: str) -> bool:
    """Whether two names are of one column, or one is a field inside the other."""
    return bool(ColumnIndex.of_names([one]).overlapping(other))


class ColumnIndex(Generic[Item]):
    """Items that each belong to a column. Letter case does not count.

    >>> ColumnIndex.of_names(["id", "Address.city", "address", "addresses"]).overlapping("address")
    ['Address.city', 'address']
    """

    __slots__ = ("_fields", "_items", "_lengths", "_positions")

    def __init__(self, items: Sequence[Item], columns: Iterable[str]) -> None:
        """`columns` has a name for each item."""
        self._items = items
        self._positions: dict[str, list[int]] = {}
        for position, column in enumerate(map(str.casefold, columns)):
            self._positions.setdefault(column, []).append(position)
        self._fields = sorted(column for column in self._positions if "." in column)
        self._lengths: set[int] | None = None

    @staticmethod
    def of_names(names: Sequence[str]) -> "ColumnIndex[str]":
        return ColumnIndex(names, names)

    def named(self, column: str) -> list[Item]:
        return [self._items[position] for position in self._positions.get(column.casefold(), ())]

    def overlapping(self, column: str) -> Sequence[Item]:
        """In their order: those of the column, of the fields in it, of the columns that hold it, and of a star."""
        if column == EVERY_COLUMN:
            return self._items
        column = column.casefold()
        positions = self._positions.get(column, [])
        if self._fields or "." in column or EVERY_COLUMN in self._positions:
            names = [column, EVERY_COLUMN, *self._fields_in(column), *self._columns_around(column)]
            positions = sorted(position for name in names for position in self._positions.get(name, ()))
        return [self._items[position] for position in positions]

    def _fields_in(self, column: str) -> list[str]:
        # A slash is the character after the dot.
        return self._fields[bisect_left(self._fields, f"{column}.") : bisect_left(self._fields, f"{column}/")]

    def _columns_around(self, column: str) -> Iterator[str]:
        # Cutting a name at each of very many dots would take quadratic time.
        if self._lengths is None:
            self._lengths = set(map(len, self._positions))
        end = column.find(".")
        while end >= 0:
            if end in self._lengths and column[:end] != EVERY_COLUMN:
                yield column[:end]
            end = column.find(".", end + 1)
