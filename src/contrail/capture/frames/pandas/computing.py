"""Operations that make new values: item by item, over a whole column, or by a function of the user's."""

import re
import sys
from typing import Any

from contrail.capture.frames import functions, operations, traces
from contrail.capture.frames.function_values import Record, Value, flat
from contrail.capture.frames.operations import NotFollowed, Operation, Rule
from contrail.capture.frames.pandas.operands import operand
from contrail.capture.frames.pandas.selecting import kept
from contrail.capture.frames.pandas.shapes import (
    Shape,
    along_columns,
    give,
    give_changed,
    give_items,
    kind_of,
    result_of,
    shape_of,
    subject_of,
)
from contrail.capture.frames.traces import (
    AGGREGATION,
    CONDITIONAL,
    NOTHING,
    TRANSFORMATION,
    Trace,
    derived,
    merged,
)
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation

COUNTS = ("count", "nunique")
_OPTIONS = ("axis", "level", "inplace", "method", "limit", "regex", "errors", "na_action", "dtype", "copy")
_UNITING = re.compile(
    r"r?(?:add|sub|mul|(?:true|floor)?div|mod|pow|divmod|and|or|xor)|eq|ne|[lg][te]|combine_first|array_ufunc"
)


def item_by_item(how: Derivation = TRANSFORMATION, condition: str = "") -> Rule:
    """Each value is made of the same cell of each operand. The argument named `condition` only chooses among them."""

    def rule(op: Operation) -> None:
        values = op.others(*_OPTIONS, condition) if op.kwargs or condition else op.args[1:]
        combine(op, subject_of(op), values, [op.get(condition)] if condition else (), how)

    return rule


def combine(op: Operation, shape: Shape, values: Any, conditions: Any, how: Derivation = TRANSFORMATION) -> None:
    result = result_of(op)
    if (
        shape.labels is None
        and (frame := next((each for each in values if kind_of(each) == "frame"), None)) is not None
    ):
        values = [op.subject, *(each for each in values if each is not frame)]
        shape = shape_of(frame)
    labels = result.columns if kind_of(result) == "frame" else None
    trace = shape.trace
    if labels is not None and shape.labels is not None:
        columns = shape.under(labels, missing=NOTHING)
    else:
        columns = (merged(*trace.columns),) * (1 if labels is None else len(labels))
    rows, levels = trace.rows, trace.levels
    by_column = labels is not None and op.get("axis") not in (0, "index")
    for value in values:
        added = operand(op, value, shape, labels, by_column=by_column)
        columns, rows = tuple(map(merged, columns, added.columns)), merged(rows, added.rows)
        if added.levels and added.levels != levels and _unites_indexes(op):
            levels = _united_levels(shape._replace(trace=trace._replace(levels=levels)), shape_of(value), result)
    columns = tuple([derived(origins, how) for origins in columns])
    for value in conditions:
        chosen = operand(op, value, shape, labels).in_columns(rows)
        columns = tuple(map(merged, columns, (derived(origins, CONDITIONAL) for origins in chosen)))
    changed = Trace(columns, rows, levels, trace.items and _items(op, trace, (*values, *conditions), how))
    for each in result if type(result) is tuple else [result]:
        (give_changed if each is op.subject else give)(each, changed)


def _unites_indexes(op: Operation) -> bool:
    """Whether the result has the labels of both operands, and not only those of the first."""
    name = op.function.__name__.strip("_")
    return bool(_UNITING.fullmatch(name))


def _united_levels(first: Shape, second: Shape, result: Any) -> tuple[Origins, ...]:
    if first.axis.nlevels == second.axis.nlevels == 1:
        return (merged(first.index_origins(), second.index_origins()),)
    index = (result[0] if type(result) is tuple else result).index
    if first.axis.names == second.axis.names:
        return tuple(map(merged, first.trace.levels, second.trace.levels))
    if None in index.names:
        raise NotFollowed
    both = (first, second)
    return tuple(merged(*(each.level(name) for each in both if name in each.axis.names)) for name in index.names)


def _items(op: Operation, trace: Trace, others: Any, how: Derivation) -> dict[Any, Origins]:
    items = dict(trace.items or {})
    for other in others:
        given = traces.of(other)
        for label, own in items.items():
            added = given.items.get(label, NOTHING) if given and given.items is not None else op.origins(other)
            items[label] = merged(own, added)
    return {label: derived(origins, how) for label, origins in items.items()}


def some_columns_computed(op: Operation) -> None:
    """Such as `fillna` and `astype`, which leave alone the columns that a dict does not name."""
    shape, given = subject_of(op), op.others()
    mapping = given[0] if given else None
    if shape.labels is None or type(mapping) is not dict or not any(label in mapping for label in shape.labels):
        combine(op, shape, op.others(*_OPTIONS), ())
        return
    is_type = op.function.__name__ == "astype"
    further = merged(*map(op.origins, given[1:]))
    columns = [
        derived(merged(origins, NOTHING if is_type else op.origins(mapping[label]), further), TRANSFORMATION)
        if label in mapping
        else origins
        for label, origins in zip(shape.labels, shape.trace.columns, strict=True)
    ]
    give_changed(result_of(op), shape.trace.with_columns(columns))


def along_rows(how: Derivation) -> Rule:
    """Such as `cumsum` and `shift`, which mix the rows of each column."""

    def rule(op: Operation) -> None:
        if along_columns(op.get("axis")):
            raise NotFollowed
        combine(op, subject_of(op), [op.get("fill_value")], (), how)

    return rule


def ufunc(op: Operation) -> None:
    """`numpy.log(series)` and the like."""
    _, function, method, *inputs = op.args
    if method != "__call__" or "out" in op.kwargs or function.signature:
        raise NotFollowed
    combine(op, subject_of(op), [each for each in inputs if each is not op.subject], ())


def converted(op: Operation) -> None:
    """A function such as `to_datetime` or `cut`, whose first argument may be anything."""
    if kind_of(op.subject) in ("series", "index") or (kind_of(op.subject) == "frame" and op.result is not None):
        combine(op, shape_of(op.subject), list(operations.traced_among(op.others())), ())
    elif type(op.result) is tuple:
        raise NotFollowed
    else:
        give(op.result, Trace((derived(op.origins(op.subject), TRANSFORMATION),)))


def hashed(op: Operation) -> None:
    shape = shape_of(op.subject)
    levels = shape.index_origins() if op.get("index", True) else NOTHING
    give(op.result, shape.trace.with_columns([derived(merged(*shape.trace.columns, levels), traces.HASH)]))


def cases(op: Operation) -> None:
    pairs = op.get("caselist")
    combine(op, subject_of(op), [value for _, value in pairs], [condition for condition, _ in pairs])


def duplicated(op: Operation) -> None:
    shape = subject_of(op)
    subset = op.get("subset")
    keys = merged(*shape.trace.columns) if subset is None else shape.columns(subset)
    give(op.result, shape.trace.with_columns([derived(keys, TRANSFORMATION)]))


def reduced(op: Operation) -> None:
    """To one value for each column, or for each row."""
    name = op.function.__name__
    _give_reduced(op, subject_of(op), traces.COUNT if name in COUNTS else AGGREGATION)


def _give_reduced(op: Operation, shape: Shape, how: Derivation) -> None:
    trace, result = shape.trace, op.result
    further = merged(*map(op.origins, operations.traced_among(op.others())))
    kind = kind_of(result)
    if shape.labels is None or kind == "other":
        levels = (NOTHING,) * (result.index.nlevels if kind in ("frame", "series") else 1)
        give(result, Trace((derived(merged(*trace.columns, further), how),), trace.rows, levels))
    elif along_columns(op.get("axis")):
        used = trace.columns
        if op.get("numeric_only"):
            used = shape.under(op.subject.iloc[:0].select_dtypes(["number", "bool"]).columns)
        across = TRANSFORMATION if how is AGGREGATION else how
        give(result, trace.with_columns([derived(merged(*used), across)]))
    elif kind == "series":
        give_items(result, (derived(each, how) for each in shape.under(result.index)), trace.rows)
    else:
        columns = tuple(derived(each, how) for each in shape.under(result.columns))
        give(result, Trace(columns, trace.rows, (NOTHING,) * result.index.nlevels))


def position_of_extreme(op: Operation) -> None:
    """`idxmax` and its relatives give a label, which the values choose."""
    shape = subject_of(op)
    if shape.labels is not None:
        raise NotFollowed
    chosen = derived(shape.trace.columns[0], traces.SORT)
    give(op.result, shape.trace.with_columns([merged(shape.index_origins(), chosen)]))


def distinct(op: Operation) -> None:
    trace = shape_of(op.subject).trace
    give(op.result, trace.with_rows_from(merged(*trace.columns), traces.GROUP_BY))


def as_array(op: Operation) -> None:
    trace = subject_of(op).trace
    give(op.result, trace)
    flags = getattr(op.result, "flags", None)
    is_view = flags is not None and flags.writeable and op.result.base is not None
    if is_view and op.function.__name__ != "__array__" and kind_of(op.subject) != "index":  # before pandas 3
        give_changed(op.subject, trace.with_columns(merged(each, traces.UNKNOWN) for each in trace.columns))


# Functions of the user's


def read_function(op: Operation) -> None:
    """Before `map`, `apply`, `transform` and `agg`: note what the function makes of each column, or of a row."""
    shape = shape_of(op.subject)
    function = op.get("func", op.get("arg", op.get("mapper")))
    if not callable(function):
        if any(map(operations.is_users_function, nested(function))):
            operations.inside.set(False)  # so that whatever those functions use is seen
        return
    more = [functions.argument(op, each) for each in op.get("args") or ()]
    known = operations.parameter_names(op.function)
    further = merged(*(op.origins(each) for name, each in op.kwargs.items() if name not in known))
    if shape.labels is not None and along_columns(op.get("axis")):
        row = Record(shape.by_label(), sys.modules["pandas"].Series, shape.index_origins())
        outcome = functions.follow(op, function, row, *more, keywords=_keywords(op, known))
        op.noted, op.is_understood = outcome
        return
    made = {each: functions.follow_one(op, function, each, *more) for each in set(shape.trace.columns)}
    op.noted = {each: merged(result, further) for each, (result, _) in made.items()}
    op.is_understood = all(is_understood for _, is_understood in made.values())


def _keywords(op: Operation, known: Any) -> dict[str, Value]:
    return {name: functions.argument(op, value) for name, value in op.kwargs.items() if name not in known}


def nested(given: Any) -> list[Any]:
    """The names and functions in what `agg` was given."""
    if isinstance(given, dict):
        given = list(given.values())
    if isinstance(given, list | tuple):
        return [each for item in given for each in nested(item)]
    return [getattr(given, "aggfunc", given)]


def applied(op: Operation) -> None:
    shape, result = shape_of(op.subject), op.result
    function = op.get("func", op.get("arg", op.get("mapper")))
    if not callable(function):
        _applied_by_name(op, shape, function)
    elif shape.labels is not None and along_columns(op.get("axis")):
        _applied_to_rows(op, shape)
    elif shape.labels is None:
        made = op.noted[shape.trace.columns[0]] if len(shape.trace.columns) == 1 else merged(*op.noted.values())
        if kind_of(result) == "frame":  # the function gave a series for each value
            give(result, shape.trace.with_columns([made] * len(result.columns)))
        else:
            give(result, shape.trace.with_columns([made]))
    elif kind_of(result) == "series":
        give_items(
            result, (derived(op.noted[each], AGGREGATION) for each in shape.under(result.index)), shape.trace.rows
        )
    elif result.index.equals(shape.axis):
        give(result, shape.trace.with_columns(op.noted[each] for each in shape.under(result.columns)))
    else:
        raise NotFollowed


def _applied_to_rows(op: Operation, shape: Shape) -> None:
    made, result = op.noted, op.result
    if kind_of(result) == "series":
        give(result, shape.trace.with_columns([flat(made)]))
    elif isinstance(made, Record) and all(label in made.fields for label in result.columns):
        give(result, shape.trace.with_columns(made.fields[label] for label in result.columns))
    else:
        traces.escape(flat(made))
        give(result, shape.trace.with_columns([traces.UNKNOWN] * len(result.columns)))


def _applied_by_name(op: Operation, shape: Shape, given: Any) -> None:
    if op.function.__name__ == "map":
        _mapped(op, shape, given)
        return
    names = nested(given if given is not None else op.kwargs)
    if not all(isinstance(name, str) for name in names):
        raise NotFollowed
    if along_columns(op.get("axis")) and not isinstance(given, str):
        raise NotFollowed
    is_same_size = kind_of(op.result) in ("frame", "series") and op.result.index.equals(shape.axis)
    if is_same_size and not along_columns(op.get("axis")):
        trace = kept(shape, op.result)
        give(op.result, trace.with_columns(derived(each, TRANSFORMATION) for each in trace.columns))
    else:
        _give_reduced(op, shape, traces.COUNT if set(names) <= set(COUNTS) else AGGREGATION)


def _mapped(op: Operation, shape: Shape, table: Any) -> None:
    key = merged(*shape.trace.columns)
    if kind_of(table) == "series":
        other = shape_of(table)
        matched = derived(merged(key, other.index_origins()), traces.JOIN)
        made = merged(other.trace.values(), matched)
        if other.trace.columns[0] >= traces.UNKNOWN:  # which may be a constant
            traces.escape(key)
    else:
        made = functions.looked_up(op.origins(table), key)
    give(op.result, shape.trace.with_columns([made]))
