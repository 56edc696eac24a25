"""Tell the names of columns from labels that hold data."""

import re
from collections.abc import Iterable

MAX_CELLS = 60_000
MAX_WORDS = 30

# A file without a header gives its first row for one.
_VALUE = re.compile(r"\w@\w|\d{6}|^[-+\d\s.,:/()]*$")
_WORD = re.compile(r"[^\W_]+")
_IDENTIFIER = re.compile(r"""'[^']*'|"([^"]+)"|(\w+)""")
_LISTS_VALUES = re.compile(r"\b(enum|set)\s*\(", re.IGNORECASE)


class Labels:
    def __init__(self) -> None:
        self._cells: set[tuple[str, ...]] = set()
        self._has_unknown_cells = False
        self._names: set[str] = set()

    def add_cells(self, labels: Iterable[str] | None) -> None:
        if labels is None or len(self._cells) >= MAX_CELLS:
            self._has_unknown_cells = True
        else:
            self._cells.update(map(_words, labels))

    def vouch_for(self, names: Iterable[str], queries: Iterable[str]) -> None:
        """The columns that data came with, and the identifiers in SQL, are names whatever the cells hold."""
        if self._cells or self._has_unknown_cells:
            spelled = ("".join(match) for sql in queries for match in _IDENTIFIER.findall(sql))
            self._names.update(name.casefold() for name in (*names, *spelled))

    def is_name(self, label: str | None) -> bool:
        if label is None:
            return True
        if _VALUE.search(label):
            return False
        return label.casefold() in self._names or not (self._has_unknown_cells or self._holds_a_cell(label))

    def _holds_a_cell(self, label: str) -> bool:
        """By words, since pivoted labels are often joined, prefixed or put in another case."""
        words = _words(label) if self._cells else ()
        return any(words[start:end] in self._cells for end in range(1, len(words) + 1) for start in range(end))


def plain_type(name: str | None) -> str | None:
    """An enumeration's full name lists its values."""
    return listing[1] if name and (listing := _LISTS_VALUES.search(name)) else name


def _words(label: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(label.casefold())[:MAX_WORDS])
