"""Operations that make one frame of several: constructors, `concat` and joins."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from contrail.capture.frames import traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.pandas.selecting import kept, with_index
from contrail.capture.frames.pandas.shapes import (
    Shape,
    along_columns,
    give,
    give_items,
    is_label,
    kind_of,
    listed,
    shape_of,
    subject_of,
)
from contrail.capture.frames.traces import JOIN, NOTHING, Trace, derived, merged
from contrail.capture.reports import Origins

# Constructors


def frame_made(op: Operation) -> None:
    frame, data = op.subject, op.get("data")
    labels = frame.columns
    given = traces.of(data)
    if kind_of(data) == "frame":
        trace = kept(shape_of(data), frame, missing=NOTHING)
    elif isinstance(data, dict):
        trace = _of_columns(op, [data.get(label) for label in labels], frame.index)
    elif given and len(given.columns) == len(labels):
        trace = given if kind_of(data) == "series" else Trace(given.columns, given.rows)
    elif type(data) in (list, tuple):
        trace = _of_rows(op, data, labels)
    elif given:
        raise NotFollowed
    else:
        trace = Trace((op.origins(data),) * len(labels))
    give(frame, _with_given_index(op, trace._replace(items=None), frame.index))


def _of_columns(op: Operation, values: Sequence[Any], index: Any) -> Trace:
    shapes = [shape_of(value) for value in values if kind_of(value) == "series"]
    arrays = [trace for value in values if kind_of(value) in ("array", "index") and (trace := traces.of(value))]
    together = _side_by_side(shapes, index) if shapes else Trace((), NOTHING, (NOTHING,) * index.nlevels)
    rows = merged(together.rows, *(trace.rows for trace in arrays))
    return Trace(tuple(_own_origins(op, value) for value in values), rows, together.levels)


def _own_origins(op: Operation, value: Any) -> Origins:
    kind = kind_of(value)
    trace = shape_of(value).trace if kind == "series" else traces.of(value) if kind != "other" else None
    return merged(*trace.columns) if trace else op.origins(value)


def _of_rows(op: Operation, rows: Sequence[Any], labels: Any) -> Trace:
    columns = [NOTHING] * len(labels)
    for row in rows:
        trace = traces.of(row)
        if type(row) is dict:
            cells = [op.origins(row.get(label)) for label in labels]
        elif type(row) in (list, tuple) and len(row) == len(labels):
            cells = list(map(op.origins, row))
        elif trace and trace.items is not None:
            cells = [merged(trace.items.get(label, NOTHING), trace.rows) for label in labels]
        elif len(labels) == 1:
            cells = [op.origins(row)]
        else:
            raise NotFollowed
        columns = list(map(merged, columns, cells))
    return Trace(tuple(columns))


def _with_given_index(op: Operation, trace: Trace, index: Any) -> Trace:
    labels = op.get("index")
    if labels is None:
        return trace
    given = traces.of(labels)
    return with_index(op, trace._replace(rows=merged(trace.rows, given.rows if given else NOTHING)), labels, index)


def series_made(op: Operation) -> None:
    series, data = op.subject, op.get("data")
    if isinstance(data, dict):
        keys = merged(*map(op.origins, data))
        if not keys:
            give_items(series, (op.origins(data.get(label)) for label in series.index), NOTHING)
            return
        trace = Trace((op.origins(list(data.values())),), NOTHING, (keys,) * series.index.nlevels)
    elif kind_of(data) == "series":
        trace = shape_of(data).trace
    else:
        given = traces.of(data)
        trace = Trace((_own_origins(op, data),), given.rows if given else NOTHING)
    give(series, _with_given_index(op, trace, series.index))


def values_made(op: Operation) -> None:
    """An index or an array, of one series or of several. The first argument is its class, or the new object."""
    result = op.subject if op.result is None else op.result
    data: Any = next(iter(op.others()), None) if op.function.__name__ != "array" else op.subject
    parts = data if type(data) in (list, tuple) and op.function.__name__ == "from_arrays" else [data]
    found = [traces.of(part) for part in parts]
    if not all(found):
        raise NotFollowed
    columns = tuple(origins for trace in found if trace for origins in trace.columns)
    give(result, Trace(columns, merged(*(trace.rows for trace in found if trace))))


# concat


def concatenated(op: Operation) -> None:
    given, result = op.get("objs"), op.result
    keys = op.kwargs.get("keys")
    if isinstance(given, Mapping):
        keys = list(given) if keys is None else keys
        given = [given[key] for key in keys]
    parts = [part for part in given if part is not None]
    shapes = list(map(shape_of, parts))
    if along_columns(op.get("axis")):
        give(result, _side_by_side(shapes, result.index))
        return
    if kind_of(result) == "series":
        columns = [merged(*(shape.trace.columns[0] for shape in shapes))]
    else:
        each = [_under(shape, part, result.columns) for shape, part in zip(shapes, parts, strict=True)]
        columns = [merged(*origins) for origins in zip(*each, strict=True)]
    levels: tuple[Origins, ...] = (NOTHING,)
    if not op.kwargs.get("ignore_index"):
        levels = _common_levels(shapes)
        levels = (op.origins(keys),) * (result.index.nlevels - len(levels)) + levels
    give(result, Trace(tuple(columns), merged(*(shape.trace.rows for shape in shapes)), levels))


def _under(shape: Shape, part: Any, labels: Any) -> tuple[Origins, ...]:
    if shape.labels is not None:
        return shape.under(labels, missing=NOTHING)
    name = part.name if part.name in labels else 0
    return tuple(shape.trace.columns[0] if label == name else NOTHING for label in labels)


def _common_levels(shapes: Sequence[Shape]) -> tuple[Origins, ...]:
    every = [shape.trace.levels for shape in shapes]
    if len(set(map(len, every))) > 1:
        return (merged(*(origins for levels in every for origins in levels)),)
    return tuple(merged(*origins) for origins in zip(*every, strict=True))


def _side_by_side(shapes: Sequence[Shape], index: Any) -> Trace:
    columns = tuple(origins for shape in shapes for origins in shape.trace.columns)
    trace = Trace(columns, merged(*(shape.trace.rows for shape in shapes)), _common_levels(shapes))
    if len({shape.trace.levels for shape in shapes}) > 1:
        trace = trace.with_rows_from(merged(*trace.levels), JOIN)
    return trace


# Joins


class _Side(NamedTuple):
    shape: Shape
    columns: dict[Hashable, Origins]
    keys: list[Any]
    """Labels or arrays. Empty where it is joined on its index."""
    suffix: str

    def key_origins(self, op: Operation) -> list[Origins]:
        if not self.keys:
            return list(self.shape.trace.levels)
        return [self.named(key) if is_label(key) else op.origins(key) for key in self.keys]

    def named(self, label: Hashable) -> Origins:
        return self.columns[label] if label in self.columns else self.shape.level(label)


def _side(value: Any, keys: Any, suffix: str | None) -> _Side:
    shape = shape_of(value)
    columns = {value.name: shape.trace.columns[0]} if shape.labels is None else shape.by_label()
    several = keys if type(keys) in (list, tuple) else [] if keys is None else [keys]
    return _Side(shape, columns, list(several), suffix or "")


def joined_on_keys(op: Operation) -> None:
    """`merge`, `merge_asof` and `merge_ordered`."""
    first, second = op.subject, op.get("right")
    how = op.get("how", {"merge_asof": "left", "merge_ordered": "outer"}.get(op.function.__name__, "inner"))
    on = op.get("on")
    suffixes = op.get("suffixes", ("_x", "_y"))
    left = _side(first, op.get("left_on") if on is None else on, suffixes[0])
    right = _side(second, op.get("right_on") if on is None else on, suffixes[1])
    if not (left.keys or right.keys or op.get("left_index") or op.get("right_index") or how == "cross"):
        shared = [label for label in left.columns if label in right.columns]
        left, right = left._replace(keys=shared), right._replace(keys=shared)
    groups = [listed(op.get("by")) + listed(op.get(name)) for name in ("left_by", "right_by")]
    if op.function.__name__ == "merge_ordered":
        groups = [groups[0] + groups[1]] * 2
    _give_joined(op, left, right, how, groups)


def joined_on_index(op: Operation) -> None:
    """`DataFrame.join`"""
    other = op.get("other")
    if kind_of(other) == "other":
        give(op.result, _side_by_side([subject_of(op), *map(shape_of, other)], op.result.index))
        return
    left, right = _side(op.subject, op.get("on"), op.get("lsuffix")), _side(other, None, op.get("rsuffix"))
    _give_joined(op, left, right, op.get("how", "left"), [[], []])


def _give_joined(op: Operation, left: _Side, right: _Side, how: str, groups: list[list[Any]]) -> None:
    result = op.result
    pairs = [] if how == "cross" else list(zip(left.key_origins(op), right.key_origins(op), strict=False))
    names = list(zip(left.keys or [None] * len(pairs), right.keys or [None] * len(pairs), strict=False))
    for one, other in zip(*groups, strict=True):
        pairs.append((left.named(one), right.named(other) if other in right.columns else NOTHING))
        names.append((one, other))
    keys = merged(*(origins for pair in pairs for origins in pair))

    def from_both(pair: tuple[Origins, Origins]) -> Origins:
        return merged(*pair) if how == "outer" else pair[how.startswith("right")]

    columns: dict[Hashable, Origins] = {}
    for side, opposite in ((right, left), (left, right)):
        for label, origins in side.columns.items():
            columns[f"{label}{side.suffix}" if side.suffix and label in opposite.columns else label] = origins
    for (one, other), pair in zip(names, pairs, strict=True):
        if is_label(one) and is_label(other) and (one == other or one is None or other is None):
            label = other if one is None else one
            is_one_sided = one != other and how in ("inner", "left" if other is None else "right")
            columns[label] = pair[one is None] if is_one_sided else from_both(pair)
    if indicator := op.get("indicator"):
        columns["_merge" if indicator is True else indicator] = derived(keys, traces.CONDITIONAL)
    if not all(label in columns for label in result.columns):
        raise NotFollowed

    if how == "cross" or (left.keys and right.keys):
        levels = tuple(NOTHING if name is None else columns[name] for name in result.index.names)
    elif left.keys or right.keys:
        levels = (left if left.keys or op.function.__name__ == "merge_asof" else right).shape.trace.levels
    else:
        levels = tuple(map(from_both, pairs))
    rows = merged(left.shape.trace.rows, right.shape.trace.rows)
    trace = Trace(tuple(columns[label] for label in result.columns), rows, levels)
    give(result, trace.with_rows_from(keys, JOIN))
