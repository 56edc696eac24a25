"""pyarrow's readers, writers and datasets, which open their files from C++."""

import os
from functools import partial
from typing import Any

from contrail.capture import locations, reports
from contrail.capture.frames import inspection, loads, operations, traces
from contrail.capture.frames.arrow import attaching
from contrail.capture.labels import samples
from contrail.capture.patching import Call, Observer
from contrail.capture.probe import Probe, observe
from contrail.capture.probes.frames.tabular import (
    STORAGE,
    files_of,
    observe_outermost,
    observe_records,
    report_read,
    report_written,
    sources_of,
    stream_files,
)
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId

_SOURCE = ("source", "input_file", "path", "path_or_paths", "where")
_TARGET = ("where", "dest", "output_file", "root_path", "base_dir", "sink", "source", "path")

_targets: WeakMap[list[FileId]] = WeakMap()
"""The files of each writer."""


def _as_function(observer: Observer) -> Observer:
    """Take a constructor for a function that returns the new object's schema."""
    return lambda recording, call: observer(
        recording, Call(call.args[1:], call.kwargs, getattr(call.args[0], "schema", None))
    )


def _read(recording: Recording, call: Call, form: samples.Form = "schema") -> None:
    report_read(recording, files_of(call.argument(0, *_SOURCE), call), call.result, call, form)


def _frame_read(recording: Recording, call: Call, form: samples.Form = "schema") -> None:
    _trace_read(recording, call, call.result, form)


def _trace_read(recording: Recording, call: Call, frame: Any, form: samples.Form = "schema") -> None:
    files = sources_of(recording, call.argument(0, *_SOURCE), call)
    report_read(recording, files, call.result, call, form, is_followed=True)
    options = call.argument(1, "read_options")
    has_other_names = bool(getattr(options, "column_names", None) and options.skip_rows)
    if files:
        loads.load_into(
            recording, files, frame, are_names_known=not has_other_names, filters=call.kwargs.get("filters")
        )


def _parquet_file_opened(recording: Recording, call: Call) -> None:
    _trace_read(recording, Call(call.args[1:], call.kwargs, call.args[0].schema_arrow), call.args[0])


def _dataset_opened(recording: Recording, call: Call) -> None:
    file_format = getattr(call.result, "format", None)
    if file_format is None:  # of tables in memory, or of other datasets, which vouches for no label
        recording.add(reports.UsedFrames())
        operations.escape_all_among([call.argument(0, "source")])
    else:
        _frame_read(recording, call, samples.form_of(file_format.default_extname))


def _written(recording: Recording, call: Call) -> None:
    data = call.argument(0, "table", "df", "data")
    files = files_of(call.argument(1, *_TARGET), call)
    columns = inspection.columns_of(data) or inspection.columns_of(call.kwargs.get("schema"))
    report_written(recording, files, columns, inspection.rows_of(data), call, loads.lineage_of(data))


def _stream_made(recording: Recording, call: Call) -> None:
    report_written(recording, files_of(call.argument(0, *_TARGET), call), (), None, call)


def _writer_opened(recording: Recording, call: Call) -> None:
    """Its columns are constants until something is written."""
    files, columns = files_of(call.argument(0, *_TARGET), call), inspection.columns_of(call.argument(1, "schema"))
    lineage = reports.Lineage({column.name: traces.NOTHING for column in columns}, traces.NOTHING)
    _targets[call.result] = files
    report_written(recording, files, columns, None, call, lineage if files else None)


def _writer_made(recording: Recording, call: Call) -> None:
    _writer_opened(recording, Call(call.args[1:], call.kwargs, call.args[0]))


def _part_written(recording: Recording, call: Call) -> None:
    part = call.argument(1, "table", "batch", "table_or_batch")
    files, lineage = _targets.get(call.args[0]), loads.lineage_of(part)
    for file in files or ():
        recording.add(reports.FrameWritten(file, inspection.columns_of(part), None, append=True, lineage=lineage))
    if not files:
        loads.let_escape(lineage)


def _mapped(recording: Recording, call: Call) -> None:
    stream, file = call.result, locations.locate(call.argument(0, "path"))
    if str(call.argument(1, "mode") or "r").startswith("r") and "size" not in call.kwargs:
        _stream_opened(recording, stream, file, written=False)
    if stream.writable():
        _stream_opened(recording, stream, file, written=True)


def _os_file_opened(recording: Recording, call: Call) -> None:
    stream = call.args[0]
    _stream_opened(recording, stream, locations.locate(call.argument(1, "path")), written=stream.writable())


def _file_in(filesystem: Any, path: Any) -> FileId | None:
    """None in a file system that is written in Python, which is seen in the layer below."""
    if filesystem.type_name.startswith(("py::", "mock")):
        return None
    return locations.locate_in(filesystem, os.fsdecode(path))


def _opened_in(recording: Recording, call: Call, *, written: bool) -> None:
    _stream_opened(recording, call.result, _file_in(call.args[0], call.argument(1, "path")), written=written)


def _compressed(recording: Recording, call: Call, *, written: bool) -> None:
    for file in files_of(call.argument(1, "stream"), call):
        _stream_opened(recording, call.args[0], file, written=written)


def _stream_opened(recording: Recording, stream: object, file: FileId | None, *, written: bool) -> None:
    if file:
        stream_files[stream] = file
        recording.add(reports.Wrote(file) if written else reports.Read(file))


def _copied_in(recording: Recording, call: Call, *, removes: bool) -> None:
    source = _file_in(call.args[0], call.argument(1, "src"))
    target = _file_in(call.args[0], call.argument(2, "dest"))
    if removes and source and target:
        recording.add(reports.Moved(source, target))
    else:
        recording.add(reports.Copied(source, target))


def _deleted_in(recording: Recording, call: Call) -> None:
    if file := _file_in(call.args[0], call.argument(1, "path")):
        recording.add(reports.Removed(file))


def _copied_files(recording: Recording, call: Call) -> None:
    source = _place(call.argument(0, "source"), call.argument(2, "source_filesystem"))
    target = _place(call.argument(1, "destination"), call.argument(3, "destination_filesystem"))
    for place in filter(None, (source, target)):
        recording.add(reports.Root(place))
    recording.add(reports.Copied(source, target))


def _place(path: Any, filesystem: Any) -> FileId | None:
    if filesystem is None or isinstance(filesystem, str):
        return locations.locate(path)
    return locations.locate_in(filesystem, os.fsdecode(path))


def _fragment_made(recording: Recording, call: Call) -> None:
    given = call.argument(1, "file")
    is_path = isinstance(given, str | os.PathLike)
    if is_path and (file := _place(given, call.argument(2, "filesystem"))):
        recording.add(reports.Read(file))


def _dataset_built(recording: Recording, call: Call) -> None:
    for path in getattr(call.result, "files", ()):
        if file := _place(path, call.result.filesystem):
            recording.add(reports.Read(file))


def _plan_ran(recording: Recording, call: Call) -> None:
    recording.gap("ran a Substrait plan, which may name files", "library", "pyarrow", STORAGE)


_NATIVE_METHODS: dict[str, Observer] = {
    "pyarrow.fs:FileSystem.open_input_file": partial(_opened_in, written=False),
    "pyarrow.fs:FileSystem.open_input_stream": partial(_opened_in, written=False),
    "pyarrow.fs:FileSystem.open_output_stream": partial(_opened_in, written=True),
    "pyarrow.fs:FileSystem.open_append_stream": partial(_opened_in, written=True),
    "pyarrow.fs:FileSystem.copy_file": partial(_copied_in, removes=False),
    "pyarrow.fs:FileSystem.move": partial(_copied_in, removes=True),
    "pyarrow.fs:FileSystem.delete_file": _deleted_in,
    "pyarrow.dataset:FileFormat.make_fragment": _fragment_made,
    "pyarrow.dataset:ParquetFileFormat.make_fragment": _fragment_made,
    "pyarrow.dataset:DatasetFactory.finish": _dataset_built,
    **{f"pyarrow:lib._CRecordBatchWriter.{name}": _part_written for name in ("write", "write_table", "write_batch")},
}

_read_csv = partial(_frame_read, form="first row")
_read_json = partial(_frame_read, form="json")

_READERS_AND_WRITERS: dict[str, Observer] = {
    "pyarrow:OSFile": _os_file_opened,
    "pyarrow:CompressedInputStream": partial(_compressed, written=False),
    "pyarrow:CompressedOutputStream": partial(_compressed, written=True),
    "pyarrow.fs:copy_files": _copied_files,
    "pyarrow:input_stream": _read,
    "pyarrow:output_stream": _stream_made,
    "pyarrow:memory_map": _mapped,
    "pyarrow:create_memory_map": _mapped,
    "pyarrow:ipc.open_file": _read,
    "pyarrow:ipc.open_stream": _frame_read,
    "pyarrow:ipc.new_file": _writer_opened,
    "pyarrow:ipc.new_stream": _writer_opened,
    "pyarrow:RecordBatchFileReader": _as_function(_read),
    "pyarrow:RecordBatchStreamReader": _as_function(_read),
    "pyarrow:RecordBatchFileWriter": _writer_made,
    "pyarrow:RecordBatchStreamWriter": _writer_made,
    "pyarrow.csv:read_csv": _read_csv,
    "pyarrow.csv:open_csv": _read_csv,
    "pyarrow.csv:write_csv": _written,
    "pyarrow.csv:CSVWriter": _writer_made,
    "pyarrow.json:read_json": _read_json,
    "pyarrow.feather:read_table": _frame_read,
    "pyarrow.feather:read_feather": _frame_read,
    "pyarrow.feather:write_feather": _written,
    "pyarrow.orc:read_table": _frame_read,
    "pyarrow.orc:write_table": _written,
    "pyarrow.orc:ORCFile": _as_function(_read),
    "pyarrow.orc:ORCWriter": _writer_made,
    "pyarrow.parquet:read_table": _frame_read,
    "pyarrow.parquet:read_pandas": _frame_read,
    "pyarrow.parquet:write_table": _written,
    "pyarrow.parquet:write_to_dataset": _written,
    "pyarrow.parquet:ParquetFile": _parquet_file_opened,
    "pyarrow.parquet:ParquetDataset": _as_function(_read),
    "pyarrow.parquet:ParquetWriter": _writer_made,
    "pyarrow.parquet:ParquetWriter.write_table": _part_written,
    "pyarrow.parquet:ParquetWriter.write_batch": _part_written,
    "pyarrow.orc:ORCWriter.write": _part_written,
    "pyarrow.dataset:dataset": _dataset_opened,
    "pyarrow.dataset:write_dataset": _written,
}

PROBE = Probe(
    [
        *attaching.HOOKS,
        *(observe_outermost(target, observer) for target, observer in _READERS_AND_WRITERS.items()),
        observe_outermost("pyarrow.json:open_json", _read_json, optional=True),
        *(observe_outermost(target, observer, in_place=True) for target, observer in _NATIVE_METHODS.items()),
        observe("pyarrow.substrait:run_query", _plan_ran, optional=True),
        # `Table.from_pylist` is native and cannot be wrapped, but it passes its records on to this.
        observe_records("pyarrow:lib._from_pylist", 1, "mapping"),
    ]
)
