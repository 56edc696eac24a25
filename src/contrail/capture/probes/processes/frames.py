"""Carry the traces of frames to another process of the task, as into a pool and back.

The message stays as it is. Its traces lie in the recording's folder, under its checksum.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from contrail.capture import patching, recorder, reports, wire
from contrail.capture.frames import conversions, inspection, operations, traces
from contrail.capture.frames.traces import Trace
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, Probe
from contrail.model.lineage import DatasetId

_FIELDS = {"_CallItem": ("args", "kwargs"), "_ResultItem": ("result",)}
"""Of the messages of `concurrent.futures`."""


def _frames_in(value: Any, depth: int = 6) -> Iterator[Any]:
    """In an order that the copy in the other process has too."""
    kind = type(value)
    if kind in (list, tuple, dict):
        items = list(value.values()) if kind is dict and len(value) <= operations.MAX_ITEMS else value
        is_bulk = len(items) > operations.MAX_ITEMS
        for item in () if is_bulk or not depth else items:
            yield from _frames_in(item, depth - 1)
    elif kind.__name__ in _FIELDS:
        yield from _frames_in([getattr(value, name, None) for name in _FIELDS[kind.__name__]], depth)
    elif kind.__module__.startswith(("pandas", "polars", "pyarrow")) and inspection.is_tabular(value):
        yield value


def _path(folder: str, message: Any) -> str:
    return os.path.join(folder, f"traces-{zlib.crc32(message)}-{len(message)}")


def _line_of(frame: Any) -> bytes:
    """A report holds the trace, since journals have a way to write those."""
    trace = None if inspection.is_lazy(frame) else traces.of(frame)
    if trace is None or trace.items is not None:
        return b"\n"
    parts = {str(at): frozenset(each) for at, each in enumerate((*trace.columns, *trace.levels))}
    report = reports.Filled(DatasetId("", ""), [], reports.Lineage(parts, trace.rows))
    return wire.line_of(len(trace.columns), wire.text_of(report))


def _trace_in(line: bytes) -> Trace:
    width, report = wire.read_line(line)
    if not isinstance(report, reports.Filled) or report.lineage is None:
        raise wire.UnreadableReport
    parts = tuple(report.lineage.columns.values())
    return Trace(parts[:width], report.lineage.rows, parts[width:])


def _sending(dumps: Function) -> Function:
    def dumps_watched(cls: type, value: Any, *args: Any, **kwargs: Any) -> Any:
        message = dumps(cls, value, *args, **kwargs)
        recording = recorder.active()
        if recording and recording.folder and traces.entries:
            with recorder.guarded("following a frame to another process"):
                text = b"".join(map(_line_of, _frames_in(value)))
                if text.strip():
                    _leave(_path(recording.folder, message), text)
        return message

    return dumps_watched


def _leave(path: str, text: bytes) -> None:
    """Without the file, the frames are of unknown origin. That is safe, since pickling has let them escape."""
    with suppress(OSError), open(path, "ab") as file:
        file.write(text)


def _receiving(loads: Function) -> Function:
    def loads_watched(message: Any, /, **kwargs: Any) -> Any:
        value = loads(message, **kwargs)
        recording = recorder.active()
        if recording and recording.folder:
            with recorder.guarded("following a frame from another process"):
                if frames := list(_frames_in(value)):
                    _give(frames, _path(recording.folder, message))
        return value

    return loads_watched


def _give(frames: list[Any], path: str) -> None:
    lines = []
    with suppress(OSError), open(path, "rb") as file:
        lines = file.readlines()
        os.unlink(path)
    if len(lines) == len(frames):  # there are more if two equal messages were under way
        for frame, line in zip(frames, lines, strict=True):
            if line.strip():
                conversions.give_frame(frame, _trace_in(line))


def _attach(pickler: Any, name: str) -> None:
    patching.wrap(pickler, name, _sending)
    pickler.loads = staticmethod(_receiving(pickler.loads))


PROBE = Probe([Hook("multiprocessing.reduction:ForkingPickler.dumps", _attach)])
