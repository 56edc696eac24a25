"""The functions of polars whose rules a loop runs only once. See `frames/repeats.py`."""

from collections.abc import Hashable
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import repeats
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.polars.arguments import Data, Input, classes, step_of

_OF_FRAMES = """__getitem__ get_column select with_columns drop rename filter sort head tail unique drop_nulls fill_null
    clone"""
_OF_TEXTS = "to_uppercase to_lowercase strip_chars len_chars contains starts_with ends_with replace slice"
_MAX_DEPTH = 10


def _labels_of(value: Any) -> Hashable:
    kind = type(value)
    if kind is classes().eager:
        return tuple(value.columns)
    if kind is classes().series:
        return str(value.name)
    if kind.__name__ != "StringNameSpace":
        raise NotFollowed
    return None


def _describe(value: Any, depth: int = _MAX_DEPTH) -> Any:
    """Also for the arguments of a step. A selector has no description, since it may choose by type."""
    kind = type(value)
    if value is None or kind in (str, int, float) or isinstance(value, classes().data_type):
        return kind, value
    if kind is list:
        return tuple(_describe(each, depth) for each in value)
    if kind is Data and value.value.__hash__ and not repeats.has_structs([value.origins]):
        return kind, *value
    if kind is Input and not repeats.has_structs(value.table.columns.values()):
        return kind, *value.table.columns.items(), value.table.rows
    step = step_of(value)
    if step and depth and kind is not classes().lazy:
        given = [*step.args, *step.kwargs.values()]
        return step.function, *step.kwargs, _describe(given, depth - 1)
    if kind is classes().expression and (meta := value.meta).is_column():
        return kind, meta.output_name()
    return repeats.form_of(value, _POLARS)


_POLARS = repeats.Library(_labels_of, _describe)


def _remember(owner: type, names: str) -> None:
    for name in names.split():
        patching.wrap(owner, name, repeats.remembering(_POLARS), optional=True)


def attach(polars: Any, of_texts: type) -> None:
    """Once the functions have their rules."""
    _remember(polars.DataFrame, _OF_FRAMES)
    _remember(polars.dataframe.group_by.GroupBy, "agg")
    _remember(of_texts, _OF_TEXTS)
    columns = polars.DataFrame.columns

    def set_columns(frame: Any, names: Any) -> None:
        repeats.forget_form(frame)
        columns.fset(frame, names)

    polars.DataFrame.columns = columns.setter(set_columns)
