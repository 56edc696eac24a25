"""The rules of Arrow's tables, and of the datasets and readers that give tables."""

import re
from collections.abc import Iterator
from typing import Any

from contrail.capture.frames import conversions, inspection, traces
from contrail.capture.frames.named import Named, field_of, joined, named, stacked, trace_of
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.traces import FILTER, NOTHING, TRANSFORMATION, UNKNOWN, Trace, derived, merged
from contrail.capture.reports import Origins

_TEXT = re.compile(r'"(?:[^"\\]|\\.)*"')
_COUNTS = ("count", "count_distinct")


def _names(frame: Any) -> list[str]:
    return inspection.labels_of(frame)[1]


def _trace(frame: Any) -> Trace:
    return traces.of(frame) or traces.unknown(len(_names(frame)))


def _give(frame: Any, table: Named) -> None:
    traces.attach(frame, trace_of(table, _names(frame)))


def _listed(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _is_expression(value: object) -> bool:
    return type(value).__name__ == "Expression"


def used_by(expression: Any, table: Named) -> Origins:
    """An expression tells its fields only in its text. Its values may have come from data."""
    text = _TEXT.sub("", str(expression))
    if "FieldPath" in text or "FieldRef" in text or any('"' in name for name in table.columns):
        raise NotFollowed
    names = [name for name in table.columns if re.search(rf"(?<!\w){re.escape(name)}(?![\w(=])", text)]
    return merged(table.of_columns(names), UNKNOWN)


def _column_origins(op: Operation, values: Any, rows: Origins) -> Origins:
    trace = traces.of(values)
    return trace.columns[0] if trace and len(trace.columns) == 1 and trace.rows <= rows else op.origins(values) - rows


# Columns


def same(op: Operation) -> None:
    """By position, so also for new names."""
    for part in op.result if type(op.result) is list else [op.result]:
        conversions.give_same(op.subject, part, by_position=True)


def chosen(op: Operation) -> None:
    _give(op.result, named(op.subject).only(_names(op.result)))


def _give_column(op: Operation, key: str | int, column: Any) -> None:
    trace = _trace(op.subject)
    origins = named(op.subject).column(key) if isinstance(key, str) else trace.columns[key]
    traces.attach(column, trace.with_columns([origins]))


def column(op: Operation) -> None:
    (key,) = op.others()
    if isinstance(key, slice):
        bounds = merged(*map(op.origins, (key.start, key.stop, key.step)))
        traces.attach(op.result, _trace(op.subject).with_rows_from(bounds, FILTER))
    else:
        _give_column(op, key, op.result)


def all_columns(op: Operation) -> None:
    columns = list(op.result)
    for position, each in enumerate(columns):
        _give_column(op, position, each)
    if type(op.result) is not list:
        op.result = (each for each in columns)


def with_column(op: Operation) -> None:
    trace, name = _trace(op.subject), op.function.__name__
    columns, new = list(trace.columns), _column_origins(op, op.get("column"), trace.rows)
    if name == "set_column":
        columns[op.get("i")] = new
    else:
        columns.insert(len(columns) if name == "append_column" else op.get("i"), new)
    traces.attach(op.result, trace.with_columns(columns))


def cast(op: Operation) -> None:
    trace = _trace(op.subject)
    changes = zip(trace.columns, op.subject.schema.types, op.result.schema.types, strict=True)
    columns = [each if old == new else derived(each, TRANSFORMATION) for each, old, new in changes]
    traces.attach(op.result, trace.with_columns(columns))


def flattened(op: Operation) -> None:
    table = named(op.subject)
    columns: dict[str, Origins] = {}
    for field in op.subject.schema:
        origins = table.column(field.name)
        if type(field.type).__name__ == "StructType":
            columns |= {f"{field.name}.{own.name}": field_of(origins, own.name) for own in field.type}
        else:
            columns[field.name] = origins
    _give(op.result, Named(columns, table.rows))


# Rows


def picked(op: Operation) -> None:
    """By a mask, by an expression or by positions. Those that a sort has given keep that kind."""
    trace = _trace(op.subject)
    for given in op.others("null_selection_behavior", "boundscheck", "memory_pool"):
        keys = used_by(given, named(op.subject)) if _is_expression(given) else op.origins(given)
        is_sort = any(how == traces.SORT for _, _, how in keys - trace.rows)
        trace = trace.with_rows_from(keys, traces.SORT if is_sort and "take" in op.function.__name__ else FILTER)
    conversions.give_trace(op.result, trace)


def without_nulls(op: Operation) -> None:
    trace = _trace(op.subject)
    traces.attach(op.result, trace.with_rows_from(merged(*trace.columns), FILTER))


def sort_keys(table: Named, sorting: Any) -> Origins:
    return table.of_columns(each if isinstance(each, str) else each[0] for each in _listed(sorting))


def ordered(op: Operation) -> None:
    table = named(op.subject)
    _give(op.result, table.with_rows_from(sort_keys(table, op.get("sorting")), traces.SORT))


def read(op: Operation) -> None:
    """From a dataset, a file or a reader, with its choice of columns and its filter."""
    table, columns, test = named(op.subject), op.get("columns"), op.get("filter")
    if test is not None:
        table = table.with_rows_from(used_by(test, table), FILTER)
    table = table.with_rows_from(op.origins(op.get("indices")), FILTER)
    if type(columns) is dict:
        table = Named({name: _projected(each, table) for name, each in columns.items()}, table.rows)
    if isinstance(op.result, Iterator) and not conversions.is_frame(op.result):
        op.result = conversions.each_with(op.result, lambda part: _give(part, table.only(_names(part))))
    elif hasattr(type(op.result), "iloc"):
        conversions.give_same(op.subject, op.result)
    else:
        _give(op.result, table.only(_names(op.result)))


def _projected(expression: Any, table: Named) -> Origins:
    return table.columns.get(str(expression)) or derived(used_by(expression, table), TRANSFORMATION)


# Groups and joins


def grouped(op: Operation) -> None:
    """The groups stand for their table."""
    traces.attach(op.result, _trace(op.subject))


def aggregated(op: Operation) -> None:
    table, keys = named(op.subject._table), _listed(op.subject.keys)
    columns = table.only(keys).columns
    for targets, function, *_ in op.get("aggregations"):
        names = _listed(targets)
        how = traces.COUNT if function.removeprefix("hash_") in _COUNTS else traces.AGGREGATION
        columns["_".join([*names, function.removeprefix("hash_")])] = derived(table.of_columns(names), how)
    _give(op.result, Named(columns, table.rows).with_rows_from(table.of_columns(keys), traces.GROUP_BY))


def join(op: Operation) -> None:
    left, right, kind = (
        named(op.subject),
        named(op.args[1] if op.args[1:] else op.get("right_table")),
        op.get("join_type"),
    )
    left_keys = _listed(op.get("keys"))
    right_keys = _listed(op.get("right_keys")) or left_keys
    keys = merged(left.of_columns(left_keys), right.of_columns(right_keys))
    if op.get("filter_expression") is not None:
        keys = merged(keys, used_by(op.get("filter_expression"), stacked([left, right])))
    if kind in ("left semi", "left anti"):
        right = right.only(())
    elif kind in ("right semi", "right anti"):
        left = left.only(())
    elif op.get("coalesce_keys", True) and kind == "right outer":
        left = left.without(left_keys)
    elif op.get("coalesce_keys", True):
        if kind == "full outer":
            pairs = zip(left_keys, right_keys, strict=True)
            left = left.with_columns(
                {own: traces.either(left.column(own), right.column(other)) for own, other in pairs}
            )
        right = right.without(right_keys)
    _give(op.result, joined(left, right, keys, (op.get("left_suffix") or "", op.get("right_suffix") or "")))


def join_asof(op: Operation) -> None:
    left, right = named(op.subject), named(op.args[1] if op.args[1:] else op.get("right_table"))
    left_keys = [op.get("on"), *_listed(op.get("by"))]
    right_keys = [op.get("right_on") or op.get("on"), *_listed(op.get("right_by") or op.get("by"))]
    keys = merged(left.of_columns(left_keys), right.of_columns(right_keys))
    _give(op.result, joined(left, right.without(right_keys), keys, ("", "")))


# Making them


def _given(op: Operation) -> Any:
    """The first argument, also of a class method."""
    return op.args[1] if op.args and isinstance(op.args[0], type) else op.subject


def concatenated(op: Operation) -> None:
    parts = _given(op)
    if type(parts) not in (list, tuple):
        raise NotFollowed
    _give(op.result, stacked([named(each) for each in parts]))


def made(op: Operation) -> None:
    """Of another frame, or of a dict or a list of columns."""
    data, names = _given(op), _names(op.result)
    if traces.is_traced(data):
        conversions.give_same(data, op.result)
        return
    given = [data[name] for name in names] if type(data) is dict else data
    if type(given) not in (list, tuple) or len(given) != len(names) or any(map(conversions.is_frame, given)):
        raise NotFollowed
    rows = merged(*(trace.rows for trace in map(traces.of, given) if trace), NOTHING)
    traces.attach(op.result, Trace(tuple(_column_origins(op, each, rows) for each in given), rows))
