"""The functions of Arrow whose rules a loop runs only once. See `frames/repeats.py`."""

from collections.abc import Hashable
from typing import Any

from contrail.capture.frames import operations, repeats
from contrail.capture.frames.operations import NotFollowed

_OF_TABLES = "__getitem__ column select drop_columns append_column set_column rename_columns filter take slice sort_by"


def _labels_of(value: Any) -> Hashable:
    name = type(value).__name__
    if name in ("Table", "RecordBatch"):
        return tuple(value.column_names)
    if not name.endswith("Array"):
        raise NotFollowed
    return None


def _describe(value: Any) -> Hashable:
    if type(value).__name__ == "TableGroupBy":
        keys = value.keys
        return repeats.form_of(value._table, _ARROW), keys if type(keys) is str else tuple(keys)
    return repeats.form_of(value, _ARROW)


_ARROW = repeats.Library(_labels_of, _describe)


def remember(owner: Any, name: str) -> None:
    """Once it has its rule."""
    operations.wrap_member(owner, name, repeats.remembering(_ARROW))


def attach(pyarrow: Any) -> None:
    for owner in (pyarrow.Table.__base__, pyarrow.Table, pyarrow.RecordBatch):
        for name in vars(owner).keys() & _OF_TABLES.split():
            remember(owner, name)
    remember(pyarrow.TableGroupBy, "aggregate")
