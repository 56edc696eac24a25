"""A query's result as a frame, and a frame into a table. The SQL itself is seen by the drivers' probes."""

import sys
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any

from contrail.capture import patching, recorder, reports
from contrail.capture.databases import fills, passed_rows, watch
from contrail.capture.databases.fills import Given
from contrail.capture.frames import conversions, inspection, loads, operations, results, traces
from contrail.capture.frames.operations import Operation
from contrail.capture.frames.results import Fetched
from contrail.capture.frames.traces import NOTHING, Trace
from contrail.capture.labels import headers
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, wrap
from contrail.capture.recording import Recording


def give(recording: Recording, frame: Any, fetched: Fetched | None) -> None:
    """Trace a frame of any library that holds a query's result. If it has other columns, the result escapes."""
    recording.add(reports.UsedFrames())
    trace = None
    if inspection.is_tabular(frame):
        recording.add(reports.LabelsFromSql(_names_in(frame)))
        trace = fetched and _trace_of(frame, fetched)
    if trace:
        conversions.give_frame(frame, trace)
    elif fetched:
        fetched.escape()


def _trace_of(frame: Any, fetched: Fetched) -> Trace | None:
    """Some of the result's columns may have become a pandas index."""
    if type(frame).__name__ == "RecordBatchReader" or inspection.is_lazy(frame):
        return None
    levels, labels = inspection.labels_of(frame)
    names, columns = list(fetched.names), list(fetched.trace.columns)
    index = []
    for level in levels:
        places = [at for at, name in enumerate(names) if name.casefold() == str(level).casefold()]
        if level is None:
            index.append(NOTHING)
        elif len(places) == 1:
            del names[places[0]]
            index.append(columns.pop(places[0]))
        else:
            return None
    if not fetched._replace(names=tuple(names)).has_labels(labels):
        return None
    return Trace(tuple(columns), fetched.trace.rows, tuple(index) or (NOTHING,))


def _names_in(frame: Any) -> list[str]:
    return sorted(headers.of_schema(inspection.columns_of(frame)).names)


def give_each(result: Any, fetched: Fetched | None) -> Any:
    """For a frame, or a generator of chunks. Returns what the caller gets in its place."""
    if type(result) is GeneratorType:
        chunks = _traced_chunks(result, fetched)
        chunks.__name__, chunks.__qualname__ = result.__name__, result.__qualname__  # type: ignore[attr-defined]
        return chunks
    if recording := recorder.active():
        with recorder.guarded("watching a query's frame"):
            give(recording, result, fetched)
    return result


def _traced_chunks(chunks: Generator[Any, None, None], fetched: Fetched | None) -> Generator[Any, None, None]:
    try:
        while True:
            with operations.untraced():
                waiting = [next(chunks, None)]
            if waiting[0] is None:
                return
            yield give_each(waiting.pop(), fetched)  # so that no name here holds the chunk
    finally:
        chunks.close()


def reads_query(target: str, *, optional: bool = False) -> Hook:
    """For a function that runs a query, and gives its result as a frame or in chunks."""

    def make_wrapper(read: Function) -> Function:
        def read_watched(*args: Any, **kwargs: Any) -> Any:
            if recorder.active() is None or results.taker.get():
                return read(*args, **kwargs)
            with recorder.guarded(f"watching {target}"):
                operations.not_followed(Operation(read, args, kwargs, sys._getframe(1)))  # a series as parameters
                watch.forget_all_repeats()
            with results.taking() as taker, operations.untraced():
                result = read(*args, **kwargs)
            return give_each(result, taker.take())

        return patching.unseen_by_warnings(read_watched)

    return wrap(target, make_wrapper, optional=optional)


def fetching_frame(fetch: Function) -> Function:
    """For a function that gives the result of an earlier query as a frame."""

    def fetch_watched(*args: Any, **kwargs: Any) -> Any:
        if operations.inside.get():
            return fetch(*args, **kwargs)
        with operations.untraced():
            frame = fetch(*args, **kwargs)
        if recording := recorder.active():
            with recorder.guarded("watching a query's frame"):
                names = inspection.labels_of(frame)[1] if inspection.is_tabular(frame) else []
                give(recording, frame, passed_rows.take_result(recording, names))
        return frame

    return patching.unseen_by_warnings(fetch_watched)


def made_of_rows(make: Function) -> Function:
    """For the constructor of a frame, which may be given the rows that a cursor has fetched."""

    def make_watched(frame: Any, /, *args: Any, **kwargs: Any) -> None:
        make(frame, *args, **kwargs)
        recording = recorder.current
        if recording and recording.fetched_rows and not operations.inside.get() and not recorder.is_paused():
            with recorder.guarded("watching a query's frame"):
                _give_rows(recording, frame, Call(args, kwargs, None))

    return patching.unseen_by_warnings(make_watched)


def _give_rows(recording: Recording, frame: Any, call: Call) -> None:
    rows = call.argument(0, "data")
    trace = passed_rows.trace_of(recording, rows)
    if trace is None or frame.shape != (len(rows), len(trace.columns)):
        return
    if hasattr(type(frame), "iloc"):
        is_plain = call.argument(1, "index") is None
    else:  # polars may take each row for a column
        is_plain = call.kwargs.get("orient") == "row"
    if is_plain:
        conversions.give_frame(frame, trace)


def given_whole(frame: Any, table: str | None, *, with_index: bool = False) -> Given | None:
    """For a frame whose columns go to those of the same names."""
    trace = traces.of(frame)
    if trace is None or not inspection.is_tabular(frame):
        return None
    levels, labels = inspection.labels_of(frame)
    if len(labels) != len(trace.columns):
        return None
    return Given(loads.written(list(map(str, labels)), trace, levels if with_index else ()), table=table)


def writing_table(given_of: Callable[[Operation], Given | None], position: int = 0) -> Callable[[Function], Function]:
    """For a function that writes the frame at a `position` among its arguments to a table, through a driver."""

    def make_wrapper(write: Function) -> Function:
        write_untraced = operations.tracing(operations.without_effect)(write)

        def write_watched(*args: Any, **kwargs: Any) -> Any:
            recording = recorder.active()
            if recording is None or fills.given.get():
                return write(*args, **kwargs)
            op = Operation(write, args, kwargs, sys._getframe(1))
            given = None
            with recorder.guarded("watching a frame's write"):
                recording.add(reports.UsedFrames())
                recording.add(reports.LabelsToSql(_names_in(op.get(list(operations.parameter_names(write))[position]))))
                watch.forget_all_repeats()
                given = given_of(op)
                if given is None:
                    operations.not_followed(op)
            with fills.giving(given):
                return write_untraced(*args, **kwargs)

        return patching.unseen_by_warnings(write_watched)

    return make_wrapper
