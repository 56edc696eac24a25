"""What an argument adds to each column of a result."""

from typing import Any, NamedTuple

from contrail.capture.frames import traces
from contrail.capture.frames.operations import Operation
from contrail.capture.frames.pandas.shapes import Shape, kind_of, resolved, shape_of
from contrail.capture.frames.traces import NOTHING, derived, merged
from contrail.capture.reports import Origins


class Operand(NamedTuple):
    columns: tuple[Origins, ...]
    rows: Origins = NOTHING
    """What decided its own rows, and how they are matched to the other operand's."""
    levels: tuple[Origins, ...] = ()
    """Of its index, where its rows are matched by that."""

    def in_columns(self, own_rows: Origins) -> tuple[Origins, ...]:
        """For an assignment, which leaves the frame's rows as they are."""
        beside = self.rows - own_rows
        return tuple(merged(origins, beside) for origins in self.columns) if beside else self.columns


def operand(op: Operation, value: Any, subject: Shape, labels: Any, *, by_column: bool = False) -> Operand:
    """For the columns that have `labels`, or for a series if that is None.

    With `by_column`, a series or a dict has one item for each column, and not for each row.
    """
    value = resolved(value)
    kind = kind_of(value)
    width = 1 if labels is None else len(labels)
    if kind in ("frame", "series"):
        shape = shape_of(value)
        trace = shape.trace
        if labels is not None and kind == "series" and by_column and trace.items is not None:
            return Operand(tuple(merged(trace.items.get(label, NOTHING), trace.rows) for label in labels))
        if labels is not None and kind == "series" and by_column:
            return Operand((trace.values(),) * width)
        rows = merged(trace.rows, alignment(subject, shape))
        if labels is not None and kind == "frame":
            return Operand(shape.under(labels, missing=NOTHING), rows, trace.levels)
        return Operand((merged(*trace.columns),) * width, rows, trace.levels)
    if labels is not None and by_column and type(value) is dict and any(label in value for label in labels):
        return Operand(tuple(op.origins(value.get(label)) for label in labels))
    found = traces.of(value) if kind != "other" else None
    if found is None:
        return Operand((op.origins(value),) * width)
    if len(found.columns) == width:
        return Operand(found.columns, found.rows)
    return Operand((merged(*found.columns),) * width, found.rows)


def alignment(first: Shape, second: Shape) -> Origins:
    """pandas matches rows by their index, which is a join unless the two have the same one."""
    if first.trace.levels == second.trace.levels:
        return NOTHING
    return derived(merged(first.index_origins(), second.index_origins()), traces.JOIN)


def row_choice(op: Operation, key: Any, subject: Shape, *, by_label: bool) -> Origins:
    """What a key that picks rows depends on."""
    key = resolved(key)
    if isinstance(key, slice):
        if key.start is None and key.stop is None:
            return NOTHING
        ends = [end for end in (key.start, key.stop) if by_label or traces.is_traced(end)]
        return merged(subject.index_origins() if by_label else NOTHING, *map(op.origins, ends))
    is_mask = str(getattr(key, "dtype", "")).startswith("bool")
    if by_label and not is_mask:
        return merged(subject.index_origins(), op.origins(key))
    return op.origins(key)
