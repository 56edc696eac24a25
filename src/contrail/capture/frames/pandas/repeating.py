"""The functions of pandas whose rules a loop runs only once. See `frames/repeats.py`."""

import sys
from collections.abc import Hashable
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import repeats, traces
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.pandas import accessors, grouping

_OF_BOTH = """isna isnull notna notnull isin astype fillna round abs clip where mask replace shift diff cumsum copy head
    tail sort_values drop_duplicates reset_index drop"""
_OF_SERIES = """__add__ __radd__ __sub__ __rsub__ __mul__ __rmul__ __truediv__ __rtruediv__ __floordiv__ __mod__ __pow__
    __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __and__ __or__ __neg__ __invert__ between"""
_OF_FRAMES = "__getitem__ rename"
_OF_GROUPS = "sum mean median min max std count nunique first last size"
_OF_TEXTS = "upper lower strip len contains startswith endswith replace slice zfill"
"""The labels of what these give do not depend on any value."""


def _labels_of(value: Any) -> Hashable:
    """An empty frame takes its rows from the first column that it gets. Any dtype may be taken for a mask."""
    kind = type(value)
    if kind.__name__ not in ("DataFrame", "Series") or not kind.__module__.startswith("pandas") or value.empty:
        raise NotFollowed
    own = tuple(value.columns.tolist()) if kind.__name__ == "DataFrame" else (value.name, value.dtype.kind)
    return own, tuple(value.index.names)


def _describe(value: Any) -> Hashable:
    if groups := grouping.groups_in(value):
        return repeats.form_of(groups.data, _PANDAS), *groups[1:], value.as_index
    owner = value.obj if type(value).__name__ == "_LocIndexer" and value.axis is None else accessors.owner_of(value)
    if owner is not None:
        return repeats.form_of(owner, _PANDAS)
    if type(value).__name__ in ("float64", "int64") and (trace := traces.of(value)):  # such as a mean
        return trace
    return repeats.form_of(value, _PANDAS)


_PANDAS = repeats.Library(_labels_of, _describe, has_indexes=True)


def _remember(owner: Any, names: str, changes: Any = None) -> None:
    for name in names.split():
        if hasattr(getattr(owner, name, None), "__wrapped__"):
            patching.wrap(owner, name, repeats.remembering(_PANDAS, changes=changes))


def _copies_on_write() -> bool:
    """Before pandas 3, a change in place may reach the frame of which this is a part."""
    return int(sys.modules["pandas"].__version__.partition(".")[0]) >= 3


def attach(pandas: Any) -> None:
    """Once the functions have their rules."""
    _remember(pandas.DataFrame, f"{_OF_BOTH} {_OF_FRAMES}")
    _remember(pandas.Series, f"{_OF_BOTH} {_OF_SERIES}")
    _remember(pandas.api.typing.SeriesGroupBy, _OF_GROUPS)
    if _copies_on_write():
        _remember(pandas.DataFrame, "__setitem__", changes=lambda frame: frame)


def attach_to_texts(module: Any, name: str) -> None:
    _remember(getattr(module, name), _OF_TEXTS)


def attach_to_indexer(module: Any, name: str) -> None:
    if _copies_on_write():
        _remember(getattr(module, name), "__setitem__", changes=lambda indexer: indexer.obj)
