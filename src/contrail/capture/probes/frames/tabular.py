"""What the probes of pandas, polars and pyarrow share: report a frame that came from, or went to, some location."""

import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contrail.capture import buffers, callers, locations, patching, recorder, reports
from contrail.capture.frames import inspection, loads, operations
from contrail.capture.labels import headers, records, samples
from contrail.capture.patching import Call, Function, Observer
from contrail.capture.probe import Hook, observe, wrap
from contrail.capture.recording import Recording
from contrail.capture.reports import Heading
from contrail.capture.weak_map import WeakMap
from contrail.model.gaps import LOCAL_FILES
from contrail.model.lineage import Column, FileId

MAX_LABELS = 10_000
STORAGE = (LOCAL_FILES, "s3://", "gs://", "abfss://", "hdfs://")
"""The scope of a gap in which a frame library may have used any file or object."""

_ARROW_STREAMS = ("NativeFile", "OSFile", "MemoryMappedFile")
_CHOOSE_COLUMNS = ("columns", "usecols", "names", "new_columns")
_CHANGE_COLUMNS = ("names", "new_columns", "schema", "read_options", "converters", "filters", "skiprows", "skip_rows")
"""With these options of a reader, a column may be another than the one that was written under its name."""

stream_files: WeakMap[FileId] = WeakMap()
"""An Arrow stream does not tell its file, so that is noted when it is opened."""
_was_at_start: WeakMap[bool] = WeakMap()
"""For a buffer, when a writer was given it."""
_flat_keys: WeakMap[set[str]] = WeakMap()
"""The keys that a recording heard of last, which a loop would tell it again and again."""


def observe_outermost(target: str, observer: Observer, *, optional: bool = False, in_place: bool = False) -> Hook:
    """For a reader or a writer. The ones that it calls in turn would only repeat its report."""

    def tell(recording: Recording, call: Call) -> None:
        if not inspection.inside_library_call():
            observer(recording, call)

    observing = observe(target, tell, within=_reading_or_writing, optional=optional, in_place=in_place)

    def attach(owner: Any, name: str) -> None:
        patching.wrap(owner, name, operations.tracing(operations.without_effect, _note_empty_buffers))
        observing.attach(owner, name)

    return observing._replace(attach=attach)


def report_renamed(recording: Recording, call: Call) -> None:
    mapping = call.argument(1, "columns", "mapping", "mapper")
    if type(mapping) is dict:
        recording.add(
            reports.LabelsRenamed({new: old for old, new in mapping.items() if type(old) is type(new) is str})
        )


def observe_records(target: str, position: int, keyword: str) -> Hook:
    """For a maker of frames, whose argument may be records. Its other calls are many, and must cost little."""
    stage = f"watching {target}"

    def make_wrapper(make: Function) -> Function:
        def make_watched(*args: Any, **kwargs: Any) -> Any:
            given = args[position] if len(args) > position else kwargs.get(keyword)
            recording = recorder.active() if _may_hold_records(given) else None
            if recording:
                with recorder.guarded(stage):
                    _report_records(recording, given, by_index=kwargs.get("orient") == "index")
            return make(*args, **kwargs)

        return make_watched

    return wrap(target, make_wrapper)


def _may_hold_records(given: Any) -> bool:
    """Records are the items of a list, or the values of a dict, or the items of those."""
    if type(given) in (list, tuple):
        return bool(given) and isinstance(given[0], dict)
    if type(given) is dict:
        for value in tuple(given.values()):
            if isinstance(value, dict) or (type(value) is list and value and isinstance(value[0], dict)):
                return True
    return False


def _report_records(recording: Recording, given: Any, *, by_index: bool) -> None:
    if inspection.inside_library_call():  # a reader's labels are judged by its file
        return
    if isinstance(given, dict):
        given = given.values() if by_index else [given]
    first = next(iter(given), None)
    if not isinstance(first, dict) or first.keys() == _flat_keys.get(recording):
        return
    if keys := records.shared_keys(given):
        recording.add(reports.RecordKeys(Heading(tuple(sorted(keys & first.keys())), frozenset(keys))))
    if keys == first.keys() and not any(isinstance(value, dict | list) for value in first.values()):
        _flat_keys[recording] = keys


@contextmanager
def _reading_or_writing() -> Iterator[None]:
    with inspection.library_call(), callers.understood():
        yield


def files_of(source: object, call: Call, *, must_exist: bool = True) -> list[FileId]:
    """The files that a call's source or target stands for."""
    filesystem, options = call.kwargs.get("filesystem"), call.kwargs.get("storage_options")
    if type(source).__name__.startswith((*_ARROW_STREAMS, "Compressed")) and (file := stream_files.get(source)):
        return [file]
    found = [
        locations.locate_in(filesystem, os.fsdecode(each))
        if filesystem is not None and not isinstance(filesystem, str) and isinstance(each, str | os.PathLike)
        else locations.locate(each, options)
        for each in (source if isinstance(source, list | tuple) else [source])
    ]
    return [file for file in found if file and (not file.is_local or not must_exist or _exists(file.name))]


class _Downloaded(list[FileId]):
    """The one dataset that has reached a reader through the program."""


def sources_of(recording: Recording, source: object, call: Call) -> list[FileId]:
    """As `files_of`, for a reader, which may also be given what the program has downloaded."""
    if files := files_of(source, call):
        buffers.report_if_saved_frame(recording, files[0])
        buffers.report_if_saved_download(recording, files[0])
        return files
    if isinstance(source, str | os.PathLike):
        return []
    downloaded = buffers.source_of(recording, source)
    if downloaded is None and buffers.frame_in(recording, source) is None:
        downloaded = buffers.local_source_of(recording, source)
    return _Downloaded([downloaded]) if downloaded else []


def _exists(path: str) -> bool:
    return os.path.exists(path) or (any(sign in path for sign in "*?[") and "<" not in path and '"' not in path)


def report_read(
    recording: Recording,
    files: Sequence[FileId],
    frame: Any,
    call: Call,
    form: samples.Form = "schema",
    *,
    is_followed: bool = False,
) -> None:
    """`is_followed` promises that the caller gives a trace to each frame that comes of this (`frames/loads.py`)."""
    columns = inspection.columns_of(frame)
    heading = _heading(form, columns, frame, files, call)
    whole = all(call.kwargs.get(name) is None for name in _CHOOSE_COLUMNS)
    was_open = _has_open_file(call) and not buffers.is_content(_source_in(call))  # the program may use those too
    is_followed &= bool(files)
    rows = inspection.rows_of(frame) if len(files) <= 1 else None
    for file in _named(recording, files, call):
        recording.add(reports.FrameRead(file, columns, rows, whole, heading, is_followed, was_open))
    if not files and recording.buffered_frames:
        _trace_read_back(recording, frame, call)


def _trace_read_back(recording: Recording, frame: Any, call: Call) -> None:
    """For a reader of the buffer or the text that a frame was written to."""
    is_loaded = type(frame).__name__ in ("DataFrame", "Table") and frame is call.result
    if not is_loaded or call.args[1:] or any(call.kwargs.get(name) is not None for name in _CHANGE_COLUMNS):
        return
    written = buffers.frame_in(recording, _source_in(call))
    if written and written.lineage:
        loads.give_by_name(frame, written.lineage)


def _source_in(call: Call) -> Any:
    return call.argument(0, "source", "path_or_buf", "filepath_or_buffer", "path", "io", "input_file")


def _heading(form: samples.Form, columns: Sequence[Column], frame: Any, files: Sequence[FileId], call: Call) -> Heading:
    options = call.kwargs
    if options.get("names") is not None or options.get("new_columns") is not None:  # the code chose these
        return Heading(headers.labels_of(columns))
    source = _source_in(call)
    if files and not buffers.is_content(source if isinstance(files, _Downloaded) else None):
        source = files[0].name if files[0].is_local else None
    if options.get("orient") in ("index", "split", "table") and form == "json":
        form = "schema"
    stated = type(options.get("header")) is int or options.get("has_header") is True
    return samples.heading_of(form, columns, frame, source, stated=stated)


def report_written(
    recording: Recording,
    files: Sequence[FileId],
    columns: Sequence[Column],
    rows: int | None,
    call: Call,
    lineage: reports.Lineage | None = None,
) -> None:
    if lineage is None or not files:
        operations.escape_all_among([*call.args, *call.kwargs.values()])
        loads.let_escape(lineage)
    appends = "a" in str(call.kwargs.get("mode", "")) or any(key.startswith("partition") for key in call.kwargs)
    appends |= any(isinstance(argument, io.IOBase) for argument in call.args)
    for each in files:
        recording.opened_files.pop(each, None)
    for file in _named(recording, files, call):
        recording.add(reports.FrameWritten(file, columns, rows, appends, lineage, _has_open_file(call)))
    if not files:
        buffers.note_frame(recording, _all_written(call), reports.FrameWritten(None, columns, rows, False, lineage))


def _buffers_among(arguments: Iterable[Any]) -> list[io.BytesIO | io.StringIO]:
    return [each for each in arguments if isinstance(each, io.BytesIO | io.StringIO) and not each.closed]


def _note_empty_buffers(op: operations.Operation) -> None:
    for buffer in _buffers_among(op.others()):
        _was_at_start[buffer] = buffer.tell() == 0


def _all_written(call: Call) -> object:
    """What a writer has returned, or has put in a buffer that holds nothing else."""
    for buffer in _buffers_among([*call.args, *call.kwargs.values()]):
        is_alone = _was_at_start.get(buffer) and buffer.tell() == len(buffer.getvalue())
        _was_at_start[buffer] = False
        return buffer if is_alone else None
    return call.result


def _has_open_file(call: Call) -> bool:
    """Such as a file object, an Arrow stream or an Excel workbook, whose opening was the program's own."""
    return any(hasattr(type(each), "close") for each in (*call.args, *call.kwargs.values()))


def _named(recording: Recording, files: Sequence[FileId], call: Call) -> Sequence[FileId | None]:
    """The files, or None for a buffer."""
    for file in () if isinstance(files, _Downloaded) else files:
        recording.add(reports.Root(file))
    for stream in () if files else call.args:
        if type(stream).__name__ in _ARROW_STREAMS:
            # It was opened before the recording, and only the plainest kind may be a remote file.
            scope = STORAGE if type(stream).__name__ == "NativeFile" else [LOCAL_FILES]
            recording.gap("used an Arrow stream, which does not tell its file", "library", "pyarrow", scope)
    return files or [None]


def report_pivot(recording: Recording, call: Call) -> None:
    """For the operations that turn cells into column labels."""
    given = call.argument(0, "data")
    before = {column.name for column in inspection.columns_of(given)} if inspection.is_tabular(given) else set()
    labels = getattr(call.result, "columns", ())
    parts = {part for label in labels[:MAX_LABELS] for part in (label if isinstance(label, tuple) else [label])}
    cells = [part for part in parts - before if isinstance(part, str)]
    recording.add(reports.Pivoted([_without_prefix(cell, before) for cell in cells]))
    if len(labels) > MAX_LABELS and cells:
        recording.add(reports.Pivoted(None))


def _without_prefix(label: str, columns: set[str]) -> str:
    """A dummy is labelled by its column and its cell."""
    starts = (at + 1 for at in reversed(range(len(label) - 1)) if label[at] == "_" and label[:at] in columns)
    return label[next(starts, 0) :]
