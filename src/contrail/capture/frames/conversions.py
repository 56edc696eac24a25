"""A frame or a column of one library that is made of another's."""

from collections.abc import Callable, Iterator
from typing import Any

from contrail.capture import recorder
from contrail.capture.frames import inspection, operations, traces
from contrail.capture.frames.operations import NotFollowed, Operation
from contrail.capture.frames.traces import NOTHING, UNKNOWN, Trace, merged
from contrail.capture.reports import Origins

_INDEX_IN_ARROW = "__index_level_{}__"
_COLUMNS = ("Series", "Array", "ChunkedArray", "Index", "Scalar")


def is_column(value: object) -> bool:
    return any(base.__name__ in _COLUMNS for base in type(value).__mro__)


def is_frame(value: object) -> bool:
    return not is_column(value) and (inspection.is_tabular(value) or type(value).__name__ == "ParquetFile")


def converted(op: Operation) -> None:
    give_same(op.subject, op.result)


def give_same(source: Any, result: Any, *, by_position: bool = False) -> None:
    """Give `result` the origins of the columns of `source` that it holds."""
    trace = traces.of(source)
    if trace is None or inspection.is_lazy(source):
        raise NotFollowed
    if not is_frame(result):
        give_column(result, Trace((merged(*trace.columns),), trace.rows))
        return
    levels, labels = inspection.labels_of(result)
    if by_position or not is_frame(source):
        if len(labels) != len(trace.columns):
            raise NotFollowed
        give_frame(result, Trace(trace.columns, trace.rows, (NOTHING,) * (len(levels) or 1)))
        return
    known = _by_name(source, trace)
    if not all(str(label) in known for label in labels):
        raise NotFollowed
    if type(getattr(source, "index", None)).__name__ == "RangeIndex":  # Arrow keeps such an index in its metadata
        traces.escape(merged(*trace.levels))
    names = [_INDEX_IN_ARROW.format(at) if name is None else str(name) for at, name in enumerate(levels)]
    index = [known.get(name, NOTHING if level is None else UNKNOWN) for name, level in zip(names, levels, strict=True)]
    give_frame(result, Trace(tuple(known[str(label)] for label in labels), trace.rows, tuple(index) or (NOTHING,)))


def _by_name(frame: Any, trace: Trace) -> dict[str, Origins]:
    levels, labels = inspection.labels_of(frame)
    if not len(set(map(str, labels))) == len(labels) == len(trace.columns):
        raise NotFollowed
    known = {}
    for at, (name, origins) in enumerate(zip(levels, trace.levels, strict=False)):
        known[_INDEX_IN_ARROW.format(at)] = known["index" if name is None else str(name)] = origins
    return known | dict(zip(map(str, labels), trace.columns, strict=True))


def give_trace(result: Any, trace: Trace) -> None:
    give_frame(result, trace) if is_frame(result) else give_column(result, trace)


def give_frame(frame: Any, trace: Trace) -> None:
    traces.attach(frame, trace)
    if hasattr(type(frame), "iloc"):
        traces.attach_to_index(frame.index, trace.levels, trace.rows)


def give_column(value: Any, trace: Trace) -> None:
    """For a series or an array of any library, or for a single value."""
    if type(value).__name__ == "ndarray":
        traces.attach_to_array(value, trace)
    elif is_column(value):
        give_frame(value, trace)
        if type(value).__name__.endswith("Scalar"):  # Arrow's, whose methods are not watched
            traces.escape(trace.values())
    else:
        traces.attach_to_scalar(value, trace.values())


def each_with(parts: Iterator[Any], give: Callable[[Any], None]) -> Iterator[Any]:
    """For the chunks or the groups of a frame."""
    while True:
        with operations.untraced():
            waiting = [next(parts, None)]
        if waiting[0] is None:
            return
        with recorder.guarded("following a frame"):
            give(waiting[0])
        yield waiting.pop()  # so that no name here holds the part
