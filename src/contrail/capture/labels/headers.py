"""Tell a true header from a first row of data, which readers of CSV files and sheets take for one."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from contrail.capture.reports import Heading
from contrail.model.lineage import Column
from contrail.privacy.given_names import pivoted_labels

MAX_NESTED_NAMES = 2_000
MANY_CELLS = 30

NAME_IN_TYPE = re.compile(r"""[^\s<>(){}\[\],:='"]+""")

_NESTED = re.compile(r"(?i)\b(?:struct|\w*union)[<(]")
_MADE_UP = re.compile(r"Unnamed: \d+|__UNNAMED__\d+|(?:column_?|f|_duplicated_)\d+|")
_VALUE = re.compile(
    r"(?i)[-+$€£(]*[.,]?\d[-+\d\s.,:/()%TZe]*|\S+@\S+|\w+://.*|true|false|null|none|nan|n/?a|\\N|[-?*]+"
)
_HOLDS_NO_TEXT = re.compile(r"(?i)u?int|bigint|bool|date|time")
_HOLDS_FRACTIONS = re.compile(r"(?i)float|double|decimal")
_MARKED = re.compile(r"[\d@]")

Cells = Mapping[str, Sequence[str]]
"""Some of each column's cells, without the empty ones."""


def of_schema(columns: Sequence[Column]) -> Heading:
    return Heading(labels_of(columns), frozenset([*labels_of(columns), *nested_names(columns)]))


def of_first_row(columns: Sequence[Column], sample: Callable[[], Cells], *, stated: bool = False) -> Heading:
    """`stated` tells that the code says that there is a header. Cells are looked at only if the types leave a doubt."""
    labels = labels_of(columns)
    names = frozenset(labels) if stated else frozenset(labels) - pivoted_labels(labels)
    own = [column for column in columns if not is_made_up(column.name)]
    against = sum(bool(_VALUE.fullmatch(name.strip())) for name, _ in own)
    texts = [column for column in own if not _VALUE.fullmatch(column.name.strip())]
    if not against and any(_HOLDS_NO_TEXT.match(kind or "") for _, kind in texts):
        return Heading(labels, names)

    cells = sample()
    in_favour = 0
    for name, kind in texts:
        below = cells.get(name, ())
        # An empty column is typed as fractions too, which only its cells would show.
        holds_numbers = _HOLDS_NO_TEXT.match(kind or "") or (not cells and _HOLDS_FRACTIONS.match(kind or ""))
        if _is_like(name, below):
            against += 1
        elif holds_numbers or _stands_out(name, below):
            in_favour += 1
    if in_favour > against or (not against and (stated or _differs_in_style(texts, cells))):
        return Heading(labels, names)
    return Heading(labels, may_be_header=not against)


def labels_of(columns: Iterable[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def is_made_up(label: str) -> bool:
    """What a reader calls a column that has no label."""
    return bool(_MADE_UP.fullmatch(label))


def is_nested(kind: str | None) -> bool:
    return bool(kind and _NESTED.search(kind))


def nested_names(columns: Iterable[Column]) -> list[str]:
    """The names of the fields of structs, among the other words of their types."""
    kinds = " ".join({kind for _, kind in columns if kind and is_nested(kind)})
    return list(dict.fromkeys(NAME_IN_TYPE.findall(kinds)))[:MAX_NESTED_NAMES]


def _is_like(label: str, cells: Sequence[str]) -> bool:
    """Whether it is one of the cells, or a code of their form, as `C-17` is above `C-18`."""
    return label in cells or (bool(_MARKED.search(label)) and _form(label) in map(_form, cells))


def _stands_out(label: str, cells: Sequence[str]) -> bool:
    if not cells:
        return False
    if all(_VALUE.fullmatch(cell.strip()) for cell in cells):
        return any(_MARKED.search(cell) or cell.lower() in ("true", "false") for cell in cells)
    return len(cells) > 1 and not _MARKED.search(label) and all(map(_MARKED.search, cells))


def _differs_in_style(columns: Sequence[Column], cells: Cells) -> bool:
    """As `species,habitat` does from `Fox,Forest`, and `carrier` from a column of two-letter codes."""
    filled = {name: cells[name] for name, _ in columns if len(cells.get(name, ())) > 1}
    if any(len(below) >= MANY_CELLS and min(Counter(below).values()) > 1 for below in filled.values()):
        return True  # every value comes again, but not the label
    if not all(re.fullmatch(r"[a-z]\w*", name) for name, _ in columns):
        return False
    for name, below in filled.items():
        if all(cell[:1].isupper() or " " in cell for cell in below):
            return True
        if "_" in name and not any("_" in cell for cell in below):
            return True
        if len(below) > 2 and len(set(map(len, below))) == 1 and len(name) != len(below[0]):
            return True
    return False


def _form(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", text))
