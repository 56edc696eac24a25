"""A pandas object together with its trace: find columns by their labels, and give a result its trace."""

import sys
from collections.abc import Hashable, Iterable
from typing import Any, Literal, NamedTuple

from contrail.capture.frames import operations, traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.traces import NOTHING, UNKNOWN, Trace, merged
from contrail.capture.reports import Origins

Kind = Literal["frame", "series", "index", "array", "other"]

_KINDS: dict[str, Kind] = {
    "DataFrame": "frame",
    "Series": "series",
    "Index": "index",
    "ndarray": "array",
    "ExtensionArray": "array",
}
MAX_CLASSES = 1_000

_kinds_of_classes: dict[type, Kind] = {}


def kind_of(value: object) -> Kind:
    cls = type(value)
    kind = _kinds_of_classes.get(cls)
    if kind is None:
        own = (base.__name__ for base in cls.__mro__ if base.__module__.startswith(("pandas", "numpy")))
        kind = next((_KINDS[name] for name in own if name in _KINDS), "other")
        if len(_kinds_of_classes) < MAX_CLASSES:
            _kinds_of_classes[cls] = kind
    return kind


def is_label(key: object) -> bool:
    return isinstance(key, str | int | tuple) or sys.modules["pandas"].api.types.is_scalar(key)


def listed(labels: Any) -> list[Any]:
    """For an argument that is one label or several."""
    if labels is None:
        return []
    return [labels] if is_label(labels) else list(labels)


def along_columns(axis: object) -> bool:
    return axis in (1, "columns")


class Shape(NamedTuple):
    """It stays as it is when its object is changed in place."""

    trace: Trace
    labels: Any
    """None unless it is a frame."""
    axis: Any
    """Its index."""

    def positions(self, label: Hashable) -> list[int]:
        """Several for a label that repeats, and for the top of a label with levels."""
        found = self.labels.get_loc(label)
        if isinstance(found, int):
            return [found]
        if isinstance(found, slice):
            return list(range(len(self.labels))[found])
        return list(found.nonzero()[0] if found.dtype == bool else found)

    def column(self, label: Hashable) -> Origins:
        """Or a level of the index, as `by` and `on` may name one."""
        if self.labels is not None and label in self.labels:
            return merged(*(self.trace.columns[at] for at in self.positions(label)))
        return self.level(label)

    def columns(self, labels: Any) -> Origins:
        return merged(*map(self.column, listed(labels)))

    def level(self, name: Hashable) -> Origins:
        names = list(self.axis.names)
        if name in names:
            return self.trace.levels[names.index(name)]
        if isinstance(name, int):
            return self.trace.levels[name]
        raise NotFollowed

    def index_origins(self) -> Origins:
        return merged(*self.trace.levels)

    def by_label(self) -> dict[Hashable, Origins]:
        """A label that stands for columns of different origins is left out."""
        found: dict[Hashable, Origins] = {}
        unclear = set()
        for label, origins in zip(self.labels.tolist(), self.trace.columns, strict=True):
            if found.setdefault(label, origins) != origins:
                unclear.add(label)
        return {label: origins for label, origins in found.items() if label not in unclear} if unclear else found

    def under(self, labels: Any, missing: Origins | None = None) -> tuple[Origins, ...]:
        """The columns that have these labels."""
        if labels is self.labels or labels.is_(self.labels):
            return self.trace.columns
        wanted = labels.tolist()
        if len(wanted) == len(self.labels) and wanted == self.labels.tolist():
            return self.trace.columns
        own = self.by_label()
        if any(missing is None or label in self.labels for label in wanted if label not in own):
            raise NotFollowed
        return tuple(own.get(label, missing or NOTHING) for label in wanted)

    def levels_in(self, index: Any) -> tuple[Origins, ...]:
        """For an index that was made of this one."""
        levels = self.trace.levels
        if len(levels) == index.nlevels and (len(levels) == 1 or index.names == self.axis.names):
            return levels
        if not any(levels):
            return (NOTHING,) * len(index.names)
        if None in index.names:
            raise NotFollowed
        return tuple(map(self.level, index.names))


def shape_of(value: Any) -> Shape:
    """Of a frame, a series or an index, traced or not."""
    kind = kind_of(value)
    labels = value.columns if kind == "frame" else None
    axis = value if kind == "index" else value.index
    width = len(labels) if labels is not None else axis.nlevels if kind == "index" else 1
    trace = traces.of(value)
    if trace is None or len(trace.columns) != width or len(trace.levels) != axis.nlevels:
        if trace:  # it was changed where that could not be seen
            traces.escape(trace.everything())
        trace = _untraced(width, axis)
    return Shape(trace, labels, axis)


def _untraced(width: int, axis: Any) -> Trace:
    if not len(axis):
        return Trace((NOTHING,) * width, NOTHING, (NOTHING,) * axis.nlevels)
    level = NOTHING if type(axis).__name__ == "RangeIndex" else UNKNOWN
    return Trace((UNKNOWN,) * width, UNKNOWN, (level,) * axis.nlevels)


def subject_of(op: Operation) -> Shape:
    """As it was before the call."""
    noted = op.noted
    return noted if type(noted) is Shape else shape_of(op.subject)


def note_subject(op: Operation) -> None:
    """Before a call that may change its subject."""
    op.noted = shape_of(op.subject)


def result_of(op: Operation) -> Any:
    """With `inplace`, that is the subject."""
    return op.subject if op.result is None else op.result


def resolved(value: Any) -> Any:
    """What an argument came to that was given as a function of the frame, or as an expression."""
    latest = operations.latest_results.get(value)
    return latest[0] if latest else value


def give(result: Any, trace: Trace) -> None:
    kind = kind_of(result)
    if kind == "frame" or kind == "series":
        index = result.index
        width = len(result.columns) if kind == "frame" else 1
        if len(trace.columns) != width or len(trace.levels) != index.nlevels:
            raise NotFollowed
        traces.attach(result, trace)
        if trace.items is None:
            traces.attach_to_index(index, trace.levels, trace.rows)
    elif kind == "index":
        levels = trace.columns if len(trace.columns) == result.nlevels else (merged(*trace.columns),) * result.nlevels
        traces.attach_to_index(result, levels, trace.rows)
    elif kind == "array":
        traces.attach_to_array(result, trace)
    else:
        traces.attach_to_scalar(result, trace.values())


def give_items(result: Any, items: Iterable[Origins], rows: Origins) -> None:
    """To a series that has one item for each label of its index."""
    by_label: dict[Hashable, Origins] = {}
    for label, origins in zip(result.index.tolist(), items, strict=True):
        by_label[label] = merged(by_label.get(label, NOTHING), origins)
    give(result, Trace((merged(*by_label.values()),), rows, (NOTHING,) * result.index.nlevels, by_label))


def give_changed(changed: Any, trace: Trace) -> None:
    """After a change in place. Before pandas 3, that may reach the frame of which this is a part."""
    give(changed, trace)
    label, parent = vars(changed).get("_cacher") or (None, vars(changed).get("_is_copy"))
    frame = parent() if callable(parent) else None
    if frame is None or kind_of(frame) != "frame":
        return
    whole = shape_of(frame)
    if kind_of(changed) == "frame":
        added = Shape(trace, changed.columns, changed.index).under(whole.labels, missing=NOTHING)
    else:
        name = changed.name if label is None else label
        added = tuple(trace.columns[0] if each == name else NOTHING for each in whole.labels)
    give(frame, whole.trace.with_columns(map(merged, whole.trace.columns, added)))
