"""Operations that put values into a frame or a series."""

from typing import Any

from contrail.capture.frames import repeats, traces
from contrail.capture.frames.operations import NotFollowed, Operation, not_followed
from contrail.capture.frames.pandas.operands import operand, row_choice
from contrail.capture.frames.pandas.selecting import is_by_label, is_mask, split_key, trace_keys, with_index
from contrail.capture.frames.pandas.shapes import (
    Shape,
    give_changed,
    is_label,
    kind_of,
    resolved,
    shape_of,
    subject_of,
)
from contrail.capture.frames.traces import CONDITIONAL, NOTHING, UNKNOWN, Trace, derived, merged
from contrail.capture.reports import Origins


def column_set(op: Operation) -> None:
    """`frame[key] = value`"""
    frame, key, value = op.args
    key, shape = resolved(key), subject_of(op)
    if isinstance(key, slice) or is_mask(key):
        _set_cells(op, frame, shape, key, slice(None), value, by_label=False)
    elif kind_of(key) == "frame":
        conditions = shape_of(key).under(shape.labels, missing=NOTHING)
        values = operand(op, value, shape, shape.labels).in_columns(shape.trace.rows)
        columns = map(merged, shape.trace.columns, values, (derived(each, CONDITIONAL) for each in conditions))
        give_changed(frame, shape.trace.with_columns(columns))
    else:
        _replace_columns(op, frame, shape, [key] if is_label(key) else list(key), value)


def _replace_columns(op: Operation, frame: Any, shape: Shape, labels: list[Any], value: Any) -> None:
    trace = _with_first_rows(op, frame, shape, value)
    shape = Shape(trace, frame.columns, frame.index)
    positions = [at for label in labels for at in shape.positions(label)]
    columns = [*trace.columns, *[NOTHING] * (len(frame.columns) - len(trace.columns))]
    for at, origins in zip(positions, _by_position(op, value, shape, len(positions)), strict=True):
        columns[at] = origins
    give_changed(frame, trace.with_columns(columns))


def _with_first_rows(op: Operation, frame: Any, shape: Shape, value: Any) -> Trace:
    """An empty frame takes its rows from the first column that it gets."""
    if len(shape.axis) or not len(frame.index):
        return shape.trace
    if kind_of(value) in ("frame", "series"):
        return shape_of(value).trace._replace(columns=shape.trace.columns, items=None)
    given = traces.of(value)
    return shape.trace._replace(rows=given.rows if given else op.origins(value))


def _by_position(op: Operation, value: Any, shape: Shape, width: int) -> tuple[Origins, ...]:
    if kind_of(value) == "frame":
        return operand(op, value, shape, value.columns).in_columns(shape.trace.rows)
    if width == 1:
        return operand(op, value, shape, None).in_columns(shape.trace.rows)
    if type(value) in (list, tuple) and len(value) == width:
        return tuple(map(op.origins, value))
    given = traces.of(value)
    if given and len(given.columns) != width:  # it is not known which part went where
        raise NotFollowed
    return operand(op, value, shape, range(width)).in_columns(shape.trace.rows)


def inserted(op: Operation) -> None:
    frame, value, at = op.subject, op.get("value"), op.get("loc")
    shape = subject_of(op)
    trace = _with_first_rows(op, frame, shape, value)
    new = _by_position(op, value, Shape(trace, shape.labels, frame.index), 1)
    give_changed(frame, trace.with_columns(trace.columns[:at] + new + trace.columns[at:]))


def series_set(op: Operation) -> None:
    series, key, value = op.args
    _set_cells(op, series, subject_of(op), resolved(key), None, value, by_label=not isinstance(key, slice))


def note_located(op: Operation) -> None:
    op.noted = shape_of(op.subject.obj)
    trace_keys(op)


def located_set(op: Operation) -> None:
    indexer, key, value = op.args
    rows, columns = split_key(indexer, op.noted, key)
    _set_cells(op, indexer.obj, op.noted, rows, columns, value, by_label=is_by_label(indexer))


def located_not_followed(op: Operation) -> None:
    traces.escape_all_of(op.subject.obj)
    not_followed(op)
    if op.function.__name__ == "__setitem__":
        traces.detach(op.subject.obj)


def _set_cells(
    op: Operation, target: Any, shape: Shape, rows: Any, columns: Any, value: Any, *, by_label: bool
) -> None:
    trace = shape.trace
    condition = derived(row_choice(op, rows, shape, by_label=by_label) - trace.rows, CONDITIONAL)
    if shape.labels is None:
        (given,) = operand(op, value, shape, None).in_columns(trace.rows)
        items = trace.items and is_label(rows) and by_label and {**trace.items, rows: given}
        changed = Trace((merged(trace.columns[0], given, condition),), trace.rows, trace.levels, items or None)
    else:
        now = Shape(trace, target.columns, target.index)
        positions = _positions(now, columns, by_label=by_label)
        values = _cell_values(op, value, now, positions, is_one_row=is_label(rows), by_label=by_label)
        is_whole = isinstance(rows, slice) and rows == slice(None)
        result = [*trace.columns, *[NOTHING] * (len(now.labels) - len(trace.columns))]
        for at, origins in zip(positions, values, strict=True):
            result[at] = origins if is_whole else merged(result[at], origins, condition)
        changed = trace.with_columns(result)
    if len(target.index) > len(shape.axis):  # a row was added, under this label
        changed = changed._replace(levels=tuple(merged(each, op.origins(rows)) for each in changed.levels))
    give_changed(target, changed)


def _positions(shape: Shape, key: Any, *, by_label: bool) -> list[int]:
    everything = range(len(shape.labels))
    if isinstance(key, slice):
        return list(everything[shape.labels.slice_indexer(key.start, key.stop, key.step) if by_label else key])
    if is_mask(key):
        return [at for at, is_chosen in zip(everything, key, strict=True) if is_chosen]
    keys = [key] if is_label(key) else list(key)
    return [at for each in keys for at in shape.positions(each)] if by_label else [everything[at] for at in keys]


def _cell_values(
    op: Operation, value: Any, shape: Shape, positions: list[int], *, is_one_row: bool, by_label: bool
) -> tuple[Origins, ...]:
    kind = kind_of(value)
    is_by_column = is_one_row and len(positions) > 1 and (kind == "series" or type(value) is dict)
    if by_label and (kind == "frame" or is_by_column):
        labels = shape.labels[positions]
        return operand(op, value, shape, labels, by_column=is_by_column).in_columns(shape.trace.rows)
    if kind == "series" and not is_one_row:
        return operand(op, value, shape, positions).in_columns(shape.trace.rows)
    return _by_position(op, value, shape, len(positions))


def updated(op: Operation) -> None:
    shape, other = subject_of(op), op.get("other")
    if kind_of(other) == "series" and shape.labels is not None:
        other = other.to_frame()
        traces.attach(other, shape_of(op.get("other")).trace)
    values = operand(op, other, shape, shape.labels, by_column=type(other) is dict)
    beside = values.rows - shape.trace.rows
    columns = (
        merged(own, new, beside) if new else own for own, new in zip(shape.trace.columns, values.columns, strict=True)
    )
    give_changed(op.subject, shape.trace.with_columns(columns))


def axis_set(op: Operation) -> None:
    """`frame.index = labels` and `frame.columns = labels`. A frame's columns are its first axis here."""
    repeats.forget_form(op.subject)
    target, axis, labels = op.args
    shape = subject_of(op)
    if shape.labels is not None and axis == 0:
        traces.escape(op.origins(labels) - UNKNOWN)
    else:
        give_changed(target, with_index(op, shape.trace, labels, target.index))
