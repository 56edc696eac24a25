"""Wrap every public function of pandas that may be given a frame, each with its rule from `tables.py`."""

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import operations, traces, warning_levels
from contrail.capture.frames.entries import Entry, Table, members_of
from contrail.capture.frames.operations import Rule, any_traced, not_followed
from contrail.capture.frames.pandas import (
    accessors,
    assigning,
    combining,
    computing,
    expressions,
    grouping,
    repeating,
    tables,
)
from contrail.capture.frames.pandas.shapes import note_subject
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, wrap
from contrail.capture.weak_map import key_of

_CHECK_FOR_CHAINS = "__setitem__ update fillna ffill bfill replace interpolate clip where mask"
_CHECKING_MODULES = "frame series generic common"
_INDEXES = "Index RangeIndex MultiIndex DatetimeIndex TimedeltaIndex PeriodIndex CategoricalIndex IntervalIndex"

wrapped: dict[Any, set[str]] = {}
"""The names that have a wrapper, by their class or module."""


def _wrap_all(
    owner: Any,
    table: Table,
    default: Entry = Entry(not_followed),  # noqa: B008
    takes_part: Callable[[Any], bool] = any_traced,
) -> None:
    inherited = [wrapped[base] for base in getattr(owner, "__mro__", ())[1:] if base in wrapped]
    own = wrapped.setdefault(owner, set())
    for name, member in list(members_of(owner, table)):
        entry = table.get(name, default)
        if entry is None or (any(name in names for names in inherited) and _is_wrapper(member)):
            continue
        before = entry.before or (_note_if_in_place if _takes_inplace(member) else None)
        otherwise = entry.otherwise or default.otherwise or not_followed
        make_wrapper = operations.tracing(entry.rule, before, otherwise=otherwise, takes_part=takes_part)
        operations.wrap_member(owner, name, make_wrapper)
        own.add(name)
        if inspect.isfunction(member) and "axis" in member.__code__.co_varnames:
            # `apply("sum", axis=1)` looks for this parameter, and not behind a wrapper.
            vars(owner)[name].__signature__ = inspect.signature(member, follow_wrapped=False)


def _is_wrapper(member: Any) -> bool:
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    return inspect.isfunction(function) and function.__code__.co_filename.endswith(patching.WRAPPER_SUFFIX)


def _takes_inplace(member: Any) -> bool:
    return inspect.isfunction(member) and "inplace" in inspect.unwrap(member).__code__.co_varnames


def _note_if_in_place(op: operations.Operation) -> None:
    if op.kwargs.get("inplace"):
        note_subject(op)


def _attach(pandas: Any, _: str) -> None:
    _wrap_all(pandas.DataFrame, tables.FRAME)
    _wrap_all(pandas.Series, tables.SERIES)
    for name in _INDEXES.split():
        _wrap_all(getattr(pandas, name), tables.INDEX)
    _wrap_all(pandas, tables.FUNCTIONS)
    operations.wrap_member(pandas.Categorical, "__init__", operations.tracing(combining.values_made))
    operations.wrap_member(pandas.api.types, "union_categoricals", operations.tracing(not_followed))
    of_groups = Entry(grouping.not_followed, None, grouping.not_followed)
    for name, holder in vars(pandas.api.typing).items():
        if name.endswith(("GroupBy", "Resampler", "ResamplerGroupby")):
            _wrap_all(holder, tables.GROUPS, of_groups)
        elif name.startswith(("Rolling", "Expanding", "Exponential", "Window")):
            _wrap_all(holder, tables.WINDOW, of_groups)

    repeating.attach(pandas)
    for name in ("query", "eval"):
        patching.wrap(pandas.DataFrame, name, expressions.seeing_callers_variables)
    patching.wrap(pandas, "concat", functools.partial(_listing, 0, "objs"))
    patching.wrap(pandas.DataFrame, "__init__", functools.partial(_listing, 1, "data"))
    patching.wrap(pandas.Series, "__getitem__", _quick_for_rows)
    for owner in (pandas.DataFrame, pandas.Series):
        for name in _CHECK_FOR_CHAINS.split():
            patching.wrap(owner, name, _counting_references)


def _listing(position: int, name: str, function: Function) -> Function:
    """pandas makes a list of an iterator too. Here that is done first, so that the frames in it are seen."""

    def call_with_list(*args: Any, **kwargs: Any) -> Any:
        given: Any = args[position] if len(args) > position else kwargs.get(name)
        if type(given) is list or not _is_one_by_one(given):
            return function(*args, **kwargs)
        if name in kwargs:
            return function(*args, **kwargs | {name: list(given)})
        return function(*args[:position], list(given), *args[position + 1 :], **kwargs)

    return patching.unseen_by_warnings(call_with_list)


def _is_one_by_one(given: object) -> bool:
    is_view = type(given).__name__ in ("dict_values", "odict_values", "deque")
    return is_view or (isinstance(given, Iterator) and not hasattr(given, "__array__"))


def _quick_for_rows(traced: Function) -> Function:
    """A loop over rows asks each of them for its items."""
    original = inspect.unwrap(traced)
    entries = traces.entries

    def get_item(series: Any, key: Any, /) -> Any:
        if type(key) is str and key_of(series) not in entries:
            return original(series, key)
        return traced(series, key)

    return patching.unseen_by_warnings(get_item)


# pandas warns of `frame["a"][0] = 1` if nothing else holds the series. A wrapper does, so it counts for pandas.

_counted = threading.local()


def _counting_references(function: Function) -> Function:
    def call_counted(*args: Any, **kwargs: Any) -> Any:
        if args:
            _counted.latest = (key_of(args[0]), sys.getrefcount(args[0]))
        return function(*args, **kwargs)

    return patching.unseen_by_warnings(call_counted)


class _Sys(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(sys, name)

    @staticmethod
    def _getframe(depth: int = 0) -> FrameType:
        """pandas also looks whether a variable of its caller holds the series."""
        frame = sys._getframe(1)
        while depth and frame.f_back:
            frame = frame.f_back
            depth -= not frame.f_code.co_filename.endswith(patching.WRAPPER_SUFFIX)
        return frame

    @staticmethod
    def getrefcount(value: object) -> int:
        key, count = getattr(_counted, "latest", (0, 0))
        return int(count) if key == key_of(value) else sys.getrefcount(value)


def _give_own_sys(module: Any, name: str) -> None:
    setattr(module, name, _Sys("sys"))


def _holds_traced(args: Any) -> bool:
    return traces.is_traced(args[0].obj) or any_traced(args[1:])


def _attach_indexer(module: Any, name: str) -> None:
    for method, entry in tables.INDEXER.items():
        if entry:
            make_wrapper = operations.tracing(
                entry.rule, entry.before, otherwise=assigning.located_not_followed, takes_part=_holds_traced
            )
            patching.wrap(getattr(module, name), method, make_wrapper)


def _attaching(table: Table, default: Rule, otherwise: Rule = not_followed) -> Callable[[Any, str], None]:
    return lambda module, name: _wrap_all(getattr(module, name), table, Entry(default, None, otherwise))


def _class_hooks(targets: Mapping[str, str], attach: Callable[[Any, str], None]) -> Iterable[Hook]:
    for module, names in targets.items():
        for name in names.split():
            yield Hook(f"pandas.core.{module}:{name}", attach, in_place=True)


_ACCESSORS = {
    "strings.accessor": "StringMethods",
    "indexes.accessors": "DatetimeProperties TimedeltaProperties PeriodProperties ArrowTemporalProperties",
    "arrays.categorical": "CategoricalAccessor",
    "arrays.arrow.accessors": "ListAccessor StructAccessor",
}

HOOKS = [
    Hook("pandas:concat", _attach),
    wrap("pandas.core.util.hashing:hash_pandas_object", operations.tracing(computing.hashed)),
    # All the private names that tracing needs follow.
    Hook("pandas:Series._set_axis", lambda owner, name: None),
    *_class_hooks({"indexing": "_LocIndexer _iLocIndexer _AtIndexer _iAtIndexer"}, _attach_indexer),
    *_class_hooks(_ACCESSORS, _attaching(tables.ACCESSOR, accessors.computed)),
    *_class_hooks({"groupby.indexing": "GroupByNthSelector"}, _attaching(tables.NTH_SELECTOR, grouping.not_followed)),
    Hook("pandas.core.indexing:_LocIndexer", repeating.attach_to_indexer, in_place=True),
    Hook("pandas.core.strings.accessor:StringMethods", repeating.attach_to_texts, in_place=True),
    wrap("pandas.core.col:Expression._eval_expression", expressions.traced_as_it_runs, optional=True),
    Hook("pandas.util._exceptions:find_stack_level", warning_levels.count_past_wrappers),
    *(Hook(f"pandas.core.{name}:sys", _give_own_sys, optional=True) for name in _CHECKING_MODULES.split()),
]
