"""Operations that choose, order or rename rows and columns, and leave the values as they are."""

from collections.abc import Iterator
from typing import Any

from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.pandas.operands import row_choice
from contrail.capture.frames.pandas.shapes import (
    Shape,
    along_columns,
    give,
    give_changed,
    give_items,
    is_label,
    kind_of,
    listed,
    resolved,
    result_of,
    shape_of,
    subject_of,
)
from contrail.capture.frames.traces import FILTER, NOTHING, SORT, TRANSFORMATION, Trace, derived, merged
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation

_ALL = slice(None)


def kept(shape: Shape, result: Any, missing: Origins | None = None) -> Trace:
    """The trace of a frame or a series that has some of the subject's rows and columns."""
    trace = shape.trace
    if shape.labels is None:
        columns = trace.columns
    elif kind_of(result) == "frame":
        columns = shape.under(result.columns, missing)
    else:
        raise NotFollowed
    levels = trace.levels if kind_of(result) in ("index", "array", "other") else shape.levels_in(result.index)
    return Trace(columns, trace.rows, levels, trace.items)


def give_rows(op: Operation, shape: Shape, keys: Origins, *hows: Derivation) -> None:
    result = result_of(op)
    if op.kwargs.get("ignore_index"):
        shape = shape._replace(trace=shape.trace._replace(levels=(NOTHING,), items=None))
    trace = kept(shape, result)
    for how in hows if keys else ():
        trace = trace.with_rows_from(keys, how)
    give(result, trace)


def same(op: Operation) -> None:
    """Such as `copy` and `head`. An argument counts only if it is traced, as the weights of `sample` may be."""
    shape = subject_of(op)
    keys = merged(*map(op.origins, operations.traced_among(op.others())))
    if type(op.kwargs.get("weights")) is str:
        keys = merged(keys, shape.column(op.kwargs["weights"]))
    give_rows(op, shape, keys, FILTER)


def by_index(op: Operation) -> None:
    """Rows that are chosen by their labels, unless it is columns that are chosen."""
    shape = subject_of(op)
    labels = op.get("index", op.get("labels"))
    is_of_columns = along_columns(op.get("axis")) or ("columns" in op.kwargs and labels is None)
    if is_of_columns or (op.function.__name__ == "filter" and op.get("axis") is None and shape.labels is not None):
        keys = NOTHING
    else:
        keys = merged(shape.index_origins(), *map(op.origins, op.others("columns", "axis", "level", "errors")))
    give_rows(op, shape, keys, FILTER)


def reindexed(op: Operation) -> None:
    shape, result = subject_of(op), op.result
    trace = kept(shape, result, missing=NOTHING)
    filled = op.origins(op.kwargs.get("fill_value"))
    trace = trace.with_columns(merged(origins, filled) for origins in trace.columns)
    labels = op.get("other", op.get("index", op.get("labels")))
    if labels is not None and not along_columns(op.kwargs.get("axis")):
        given = op.origins(labels.index if op.function.__name__ == "reindex_like" else labels)
        trace = trace.with_rows_from(merged(shape.index_origins(), given), traces.JOIN)
        trace = trace._replace(levels=(given,) * len(trace.levels))
    give(result, trace)


def sorted_by_values(op: Operation) -> None:
    shape = subject_of(op)
    if along_columns(op.kwargs.get("axis")):
        raise NotFollowed
    give_rows(op, shape, _keys(shape, op.get("by")), SORT)


def sorted_by_index(op: Operation) -> None:
    shape = subject_of(op)
    give_rows(op, shape, NOTHING if along_columns(op.kwargs.get("axis")) else shape.index_origins(), SORT)


def extremes(op: Operation) -> None:
    shape = subject_of(op)
    give_rows(op, shape, _keys(shape, op.get("columns")), SORT, FILTER)


def filtered_by_values(op: Operation) -> None:
    """`dropna` and `drop_duplicates`."""
    shape = subject_of(op)
    keys = NOTHING if along_columns(op.kwargs.get("axis")) else _keys(shape, op.get("subset"))
    give_rows(op, shape, keys, FILTER)


def _keys(shape: Shape, labels: Any) -> Origins:
    if labels is None or shape.labels is None:
        return merged(*shape.trace.columns)
    return shape.columns(labels)


def relabelled(op: Operation) -> None:
    """Columns keep their places. The index may get other labels, from a mapping or in place of its own."""
    shape, result = subject_of(op), result_of(op)
    trace = shape.trace._replace(items=None)
    given = op.get("index", op.get("mapper", op.get("labels")))
    is_name = op.function.__name__ == "rename" and shape.labels is None and is_label(given)
    if given is not None and not is_name and not along_columns(op.get("axis")):
        if op.function.__name__ == "set_axis":
            trace = with_index(op, trace, given, result.index)
        elif op.function.__name__ == "rename":
            mapping = op.origins(given)
            trace = trace._replace(
                levels=tuple(derived(merged(each, mapping), TRANSFORMATION) for each in trace.levels)
            )
    give(result, trace)


def with_index(op: Operation, trace: Trace, labels: Any, index: Any) -> Trace:
    given = traces.of(labels)
    if given and len(given.columns) == index.nlevels:
        beside = given.rows - trace.rows
        levels = tuple(merged(origins, beside) for origins in given.columns)
    else:
        levels = (NOTHING if isinstance(labels, range) else op.origins(labels),) * index.nlevels
    return Trace(trace.columns, trace.rows, levels)


def index_computed(op: Operation) -> None:
    """Such as `tz_convert`."""
    trace = subject_of(op).trace
    give(op.result, trace._replace(levels=tuple(derived(origins, TRANSFORMATION) for origins in trace.levels)))


def as_frame(op: Operation) -> None:
    """Of a series or an index, and the other way round for `squeeze`."""
    trace = subject_of(op).trace
    if op.function.__name__ == "squeeze" and len(trace.columns) != 1:
        raise NotFollowed
    if op.get("index") is False:
        trace = trace._replace(levels=(NOTHING,))
    give(op.result, trace._replace(items=None))


def level_values(op: Operation) -> None:
    shape = subject_of(op)
    give(op.result, shape.trace.with_columns([shape.level(op.get("level"))]))


def frame_item(op: Operation) -> None:
    """`frame[key]`, `get` and `pop`."""
    shape, result = subject_of(op), op.result
    key = resolved(op.args[1] if len(op.args) > 1 else op.get("key", op.get("item")))
    trace = shape.trace
    if is_label(key):
        if key not in shape.labels:  # so `get` has given its default
            return
        give(result, Trace(tuple([trace.columns[at] for at in shape.positions(key)]), trace.rows, trace.levels))
    elif kind_of(key) == "frame":
        conditions = shape_of(key).under(shape.labels, missing=NOTHING)
        give(result, trace.with_columns(map(_conditional, trace.columns, conditions)))
    elif isinstance(key, slice) or is_mask(key):
        by_label = isinstance(key, slice) and not isinstance(key.start or key.stop, int)
        give_rows(op, shape, row_choice(op, key, shape, by_label=by_label), FILTER)
    else:
        give(result, kept(shape, result))


def _conditional(origins: Origins, condition: Origins) -> Origins:
    return merged(origins, derived(condition, traces.CONDITIONAL))


def is_mask(key: Any) -> bool:
    if type(key) is list:
        return bool(key) and type(key[0]).__name__.startswith("bool")
    return str(getattr(key, "dtype", "")).startswith("bool") or (
        kind_of(key) == "series" and key.dtype == object and is_mask(list(key[:1]))
    )


def series_item(op: Operation) -> None:
    """Also for an index."""
    key = op.args[1] if len(op.args) > 1 else op.get("key")
    shape = subject_of(op)
    by_label = kind_of(op.subject) == "series" and not (
        isinstance(key, slice) and isinstance(key.start or key.stop, int)
    )
    _give_part(op, shape, resolved(key), by_label=by_label)


def _give_part(op: Operation, shape: Shape, key: Any, *, by_label: bool) -> None:
    trace = shape.trace
    if trace.items is not None and is_label(key):
        label = key if by_label else shape.axis[key]
        if label not in trace.items:
            raise NotFollowed
        give(op.result, Trace((trace.items[label],), trace.rows))
    else:
        give_rows(op, shape, row_choice(op, key, shape, by_label=by_label), FILTER)


def split_key(indexer: Any, shape: Shape, key: Any) -> tuple[Any, Any]:
    """Of `loc` and its relatives: what picks rows, and what picks columns."""
    key = resolved(key)
    axis = getattr(indexer, "axis", None)
    if along_columns(axis):
        return _ALL, key
    if shape.labels is None or type(key) is not tuple or len(key) != 2 or axis is not None:
        return key, _ALL
    rows, columns = map(resolved, key)
    if shape.axis.nlevels > 1 and is_by_label(indexer) and is_label(rows) and is_label(columns) and key in shape.axis:
        return key, _ALL
    return rows, columns


def trace_keys(op: Operation) -> None:
    """Before the call. Each part of a key may be a function of the frame."""
    key = op.args[1]
    if type(key) is tuple and any(map(callable, key)):
        op.args = (op.args[0], tuple(map(operations.traced_callback, key)), *op.args[2:])


def is_by_label(indexer: Any) -> bool:
    return indexer.name in ("loc", "at")


def located(op: Operation) -> None:
    indexer, result = op.subject, op.result
    shape = shape_of(indexer.obj)
    rows, columns = split_key(indexer, shape, op.args[1])
    by_label = is_by_label(indexer)
    if shape.labels is None:
        _give_part(op, shape, rows, by_label=by_label)
        return
    trace = shape.trace.with_rows_from(row_choice(op, rows, shape, by_label=by_label), FILTER)
    kind = kind_of(result)
    if is_label(columns):
        positions = shape.positions(columns) if by_label else [columns]
        levels = shape.levels_in(result.index) if kind in ("frame", "series") else trace.levels
        give(result, Trace(tuple([trace.columns[at] for at in positions]), trace.rows, levels))
    elif kind == "series":
        give_items(result, shape.under(result.index), trace.rows)
    else:
        give(result, kept(shape._replace(trace=trace), result))


def popped(op: Operation) -> None:
    shape = subject_of(op)
    (series_item if shape.labels is None else frame_item)(op)
    deleted(op)


def deleted(op: Operation) -> None:
    give_changed(op.subject, kept(subject_of(op), op.subject))


def each_column(op: Operation) -> None:
    trace = subject_of(op).trace
    op.result = _traced_columns(op.result, trace)


def _traced_columns(pairs: Iterator[tuple[Any, Any]], trace: Trace) -> Iterator[tuple[Any, Any]]:
    for origins, (label, series) in zip(trace.columns, pairs, strict=False):
        traces.attach(series, trace.with_columns([origins]))
        yield label, series


def each_row(op: Operation) -> None:
    """The rows escape. Making them needs no tracing, which would only slow the loop."""
    operations.not_followed(op)
    op.result = _untraced_rows(op.result)


def _untraced_rows(rows: Iterator[Any]) -> Iterator[Any]:
    inside = operations.inside
    while True:
        token = inside.set(True)
        try:
            row = next(rows, None)
        finally:
            inside.reset(token)
        if row is None:
            return
        yield row


def index_set(op: Operation) -> None:
    shape, result = subject_of(op), result_of(op)
    keys = op.get("keys")
    given = keys if type(keys) is list else [keys]
    levels = list(shape.trace.levels) if op.kwargs.get("append") else []
    for key in given:
        if kind_of(key) == "index":
            levels += shape_of(key).trace.columns
        else:
            levels.append(shape.column(key) if is_label(key) else op.origins(key) - shape.trace.rows)
    give(result, Trace(shape.under(result.columns), shape.trace.rows, tuple(levels)))


def index_reset(op: Operation) -> None:
    shape, result = subject_of(op), result_of(op)
    names = list(shape.axis.names)
    chosen = [names.index(each) if each in names else each % len(names) for each in listed(op.get("level"))]
    moved = sorted(chosen or range(len(names)))
    trace = shape.trace
    left = tuple(origins for at, origins in enumerate(trace.levels) if at not in moved) or (NOTHING,)
    front = () if op.get("drop") else tuple(trace.levels[at] for at in moved)
    give(result, Trace(front + trace.columns, trace.rows, left))
