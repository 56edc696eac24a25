"""Wrap every public function of polars that makes an expression or may be given a frame."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from contrail.capture import patching
from contrail.capture.frames import entries, operations, traces, warning_levels
from contrail.capture.frames.entries import Entry
from contrail.capture.frames.named import stacked
from contrail.capture.frames.operations import NotFollowed, Operation, inside
from contrail.capture.frames.polars import eager, expressions, plans, repeating, sql, steps, tables
from contrail.capture.frames.polars.arguments import KEY, Callback, Renaming, Step, classes, standing_in
from contrail.capture.frames.traces import Trace, merged
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, wrap

_SUBJECT = "_contrail_subject"
_NOT_KNOWN = Entry(plans.not_followed, None, plans.not_followed)
_WRITERS = re.compile(r"(?:write|sink)_(?:avro|csv|database|delta|excel|ipc|ipc_stream|json|ndjson|parquet)")
"""These have their own probes."""
_TAKE_ITERATORS = ("concat", "union", "fold", "reduce", "hstack")


def _making_expression(rule: expressions.Rule, *, in_namespace: bool = False) -> Callable[[Function], Function]:
    """It needs no recording, since an expression may be made long before it is used."""

    def make_wrapper(function: Function) -> Function:
        def note(op: Operation) -> None:
            if in_namespace:
                op.args = (vars(op.args[0])[_SUBJECT], *op.args[1:])
            _note_expression(rule, op)

        def make(*args: Any, **kwargs: Any) -> Any:
            if inside.get():
                return function(*args, **kwargs)
            op = Operation(function, args, kwargs, sys._getframe(1))
            token = inside.set(True)
            try:
                op.result = function(*op.args, **op.kwargs)
                operations.apply(note, op, operations.not_followed)
                return op.result
            finally:
                inside.reset(token)

        return _listing_iterators(patching.unseen_by_warnings(make), function)

    return make_wrapper


def _note_expression(rule: expressions.Rule, op: Operation) -> None:
    result = op.result
    if result is NotImplemented or (op.args and result is op.args[0]):
        return
    if not type(result).__module__.startswith("polars.") or isinstance(result, classes().series):
        raise NotFollowed  # it was asked to be eager
    vars(result)[KEY] = Step(rule, op)
    given = (*op.args, *op.kwargs.values())
    if operations.any_traced(given):  # so that its data escapes wherever the expression is not followed
        traces.attach(result, Trace((merged(*map(op.origins, operations.traced_among(given))),)))


def _listing_iterators(wrapper: Function, function: Function) -> Function:
    """polars makes a list of an iterator too. Here that is done first, so that what is in it is seen."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or not (code.co_flags & inspect.CO_VARARGS or function.__name__ in _TAKE_ITERATORS):
        return wrapper

    def call_with_lists(*args: Any, **kwargs: Any) -> Any:
        if inside.get():
            return function(*args, **kwargs)
        if not kwargs:
            return wrapper(*map(_listed, args))
        return wrapper(*map(_listed, args), **{name: _listed(each) for name, each in kwargs.items()})

    return patching.unseen_by_warnings(call_with_lists)


def _listed(given: Any) -> Any:
    return list(given) if _is_one_by_one(type(given)) else given  # type: ignore[arg-type]


@functools.lru_cache(maxsize=256)
def _is_one_by_one(kind: type) -> bool:
    is_view = kind.__name__ in ("dict_keys", "dict_values", "odict_keys", "odict_values", "deque")
    return is_view or (issubclass(kind, Iterator) and not kind.__module__.startswith("polars"))


def _holding_subject(get: Function) -> Function:
    def get_namespace(expression: Any) -> Any:
        namespace = get(expression)
        setattr(namespace, _SUBJECT, expression)
        return namespace

    return get_namespace


def _wrap_expressions(owner: Any, table: tables.Rules, default: expressions.Rule, *, in_namespace: bool) -> None:
    for name, member in list(vars(owner).items()):
        rule = table.get(name, None if name.startswith("_") else default)
        if rule and inspect.isfunction(member):
            patching.wrap(owner, name, _making_expression(rule, in_namespace=in_namespace))


def _attach_to_expressions(polars: Any) -> None:
    column = polars.col("")
    namespaces = {name: type(getattr(column, name)) for name in tables.NAMESPACES if name in polars.Expr._accessors}
    _wrap_expressions(polars.Expr, tables.EXPRESSION, expressions.not_known, in_namespace=False)
    patching.wrap(polars.Expr, "__getstate__", operations.tracing(operations.not_followed))
    for name, namespace in namespaces.items():
        operations.wrap_member(polars.Expr, name, _holding_subject)
        _wrap_expressions(namespace, tables.NAMESPACES[name], expressions.computed, in_namespace=True)
    for branch in ("When", "Then", "ChainedWhen", "ChainedThen"):
        owner = getattr(polars.expr.whenthen, branch)
        _wrap_expressions(owner, tables.BRANCHES, expressions.not_known, in_namespace=False)
    for name, rule in tables.EXPRESSION_FUNCTIONS.items():
        if rule and name in vars(polars):
            patching.wrap(polars, name, _making_expression(rule))


def _tracing(entry: Entry) -> Callable[[Function], Function]:
    make_wrapper = operations.tracing(entry.rule, entry.before, otherwise=entry.otherwise or plans.not_followed)
    return lambda function: _listing_iterators(make_wrapper(function), function)


def _wrap_all(owner: Any, table: entries.Table, default: Entry = _NOT_KNOWN) -> None:
    for name, _ in list(entries.members_of(owner, table)):
        entry = table.get(name, default)
        if entry and not _WRITERS.fullmatch(name):
            operations.wrap_member(owner, name, _tracing(entry))


def _concatenated(op: Operation) -> None:
    if isinstance(op.result, classes().series):
        both = stacked([eager.as_table(each) for each in op.subject])
        traces.attach(op.result, Trace((both.column(""),), both.rows))
    else:
        plans.stepped(op)


def _concatenating(function: Function) -> Function:
    """It takes expressions as well as frames and series."""
    of_values = _tracing(Entry(_concatenated, plans.noting(steps.concatenated)))(function)
    of_expressions = _making_expression(expressions.appended)(function)

    def concatenate(items: Any, *args: Any, **kwargs: Any) -> Any:
        items = _listed(items)
        is_expression = type(items) in (list, tuple) and items and isinstance(items[0], classes().expression)
        return (of_expressions if is_expression else of_values)(items, *args, **kwargs)

    return patching.unseen_by_warnings(concatenate)


def _outside(run: Function) -> Function:
    """A query calls the user's functions, and what those do with other frames must not go unseen."""
    return patching.unseen_by_warnings(lambda *args, **kwargs: operations.call_outside(run, *args, **kwargs))


def _attach(polars: Any, _: str) -> None:
    series = polars.Series([0])
    namespaces = {name: type(getattr(series, name)) for name in tables.NAMESPACES if name in polars.Series._accessors}
    _attach_to_expressions(polars)
    patching.wrap(polars.LazyFrame, "collect", _outside)
    patching.wrap(polars.LazyFrame, "_collect_eager", _outside, optional=True)
    _wrap_all(polars.DataFrame, tables.EAGER)
    _wrap_all(polars.LazyFrame, tables.LAZY)
    _wrap_all(polars.Series, tables.SERIES)
    computed = Entry(eager.as_expression, eager.noting_for_series(expressions.computed))
    for name, namespace in namespaces.items():
        own = entries.table_of(("unnest", eager.spread), ("fields schema", None)) if name == "struct" else {}
        _wrap_all(namespace, tables.for_series(tables.NAMESPACES[name]) | own, computed)
    for name in ("GroupBy", "RollingGroupBy", "DynamicGroupBy"):
        _wrap_all(getattr(polars.dataframe.group_by, name), tables.GROUPS)
    _wrap_all(polars.lazyframe.group_by.LazyGroupBy, tables.GROUPS)
    for name, entry in tables.FUNCTIONS.items():
        if entry and name in vars(polars):
            patching.wrap(polars, name, _tracing(entry))
    for name in {"concat", "union"} & vars(polars).keys():
        patching.wrap(polars, name, _concatenating)
    repeating.attach(polars, namespaces["str"])
    warning_levels.count_past_wrappers(sys.modules[polars._utils.various.find_stacklevel.__module__], "find_stacklevel")


_TAKE_FUNCTIONS = (
    *("Expr.map_batches", "LazyFrame.map_batches", "lazyframe.group_by.LazyGroupBy.map_groups"),
    *("map_batches", "map_groups"),
)

HOOKS = [
    Hook("polars:concat", _attach),
    wrap("polars:SQLContext.register", _tracing(Entry(sql.registered))),
    wrap("polars:SQLContext.execute", _tracing(Entry(sql.executed))),
    *(wrap(f"polars:{name}", standing_in(Callback, "function")) for name in _TAKE_FUNCTIONS),
    wrap("polars:defer", standing_in(Callback, "function"), optional=True),
    wrap("polars.io.plugins:register_io_source", standing_in(Callback, "io_source"), optional=True),
    wrap("polars:expr.name.ExprNameNameSpace.map", standing_in(Renaming, "function")),
    wrap("polars:DataFrame.rename", standing_in(Renaming, "mapping")),
    wrap("polars:LazyFrame.rename", standing_in(Renaming, "mapping")),
    wrap("polars.plugins:register_plugin_function", _making_expression(expressions.not_known)),
]
