"""pyarrow's readers, writers and datasets, which open their files from C++."""

import os
from collections.abc import Iterator
from functools import partial

from contrail.capture import locations, reports
from contrail.capture.frames import inspection, samples
from contrail.capture.patching import Call, Observer
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.probes.frames.tabular import (
    files_of,
    observe_outermost,
    observe_records,
    report_read,
    report_written,
    stream_files,
)
from contrail.capture.recording import Recording
from contrail.model.lineage import FileId

_SOURCE = ("source", "input_file", "path", "path_or_paths", "where")
_TARGET = ("where", "dest", "output_file", "root_path", "base_dir", "sink", "source", "path")
_FILE_SYSTEMS = ("Local", "S3", "Gcs", "Azure", "Hadoop", "SubTree")


def _as_function(observer: Observer, schema: str = "schema") -> Observer:
    """Take a constructor for a function that returns the new object's schema."""
    return lambda recording, call: observer(
        recording, Call(call.args[1:], call.kwargs, getattr(call.args[0], schema, None))
    )


def _read(recording: Recording, call: Call, form: samples.Form = "schema") -> None:
    report_read(recording, files_of(call.argument(0, *_SOURCE), call), call.result, call, form)


def _dataset_opened(recording: Recording, call: Call) -> None:
    file_format = getattr(call.result, "format", None)
    if file_format is None:  # of tables in memory, or of other datasets, which vouches for no label
        recording.add(reports.UsedFrames())
    else:
        _read(recording, call, samples.form_of(file_format.default_extname))


def _written(recording: Recording, call: Call) -> None:
    data = call.argument(0, "table", "df", "data")
    files = files_of(call.argument(1, *_TARGET), call)
    columns = inspection.columns_of(getattr(data, "projected_schema", data)) or inspection.columns_of(
        call.kwargs.get("schema")
    )
    report_written(recording, files, columns, inspection.rows_of(data), call)


def _writer_opened(recording: Recording, call: Call) -> None:
    columns = inspection.columns_of(call.argument(1, "schema"))
    report_written(recording, files_of(call.argument(0, *_TARGET), call), columns, None, call)


def _mapped(recording: Recording, call: Call) -> None:
    stream, file = call.result, locations.locate(call.argument(0, "path"))
    if str(call.argument(1, "mode") or "r").startswith("r") and "size" not in call.kwargs:
        _stream_opened(recording, stream, file, written=False)
    if stream.writable():
        _stream_opened(recording, stream, file, written=True)


def _os_file_opened(recording: Recording, call: Call) -> None:
    stream = call.args[0]
    _stream_opened(recording, stream, locations.locate(call.argument(1, "path")), written=stream.writable())


def _opened_in(recording: Recording, call: Call, *, written: bool) -> None:
    file = locations.locate_in(call.args[0], os.fsdecode(call.argument(1, "path")))
    _stream_opened(recording, call.result, file, written=written)


def _stream_opened(recording: Recording, stream: object, file: FileId | None, *, written: bool) -> None:
    if file:
        stream_files[stream] = file
        recording.add(reports.Wrote(file)) if written else recording.add(reports.Read(file))


def _copied_in(recording: Recording, call: Call, *, removes: bool) -> None:
    paths = (call.argument(1, "src"), call.argument(2, "dest"))
    source, target = (locations.locate_in(call.args[0], os.fsdecode(path)) for path in paths)
    recording.add(reports.Moved(source, target)) if removes and source and target else recording.add(
        reports.Copied(source, target)
    )


def _copied_files(recording: Recording, call: Call) -> None:
    recording.gap("copied files through pyarrow")


def _file_system_hooks() -> Iterator[Hook]:
    for kind in _FILE_SYSTEMS:
        system = f"pyarrow.fs:{kind}FileSystem"
        is_optional = kind not in ("Local", "SubTree")  # a build of pyarrow may leave the others out
        for name in ("open_input_file", "open_input_stream", "open_output_stream", "open_append_stream"):
            opened = partial(_opened_in, written="input" not in name)
            yield observe_outermost(f"{system}.{name}", opened, optional=is_optional)
        yield observe_outermost(f"{system}.copy_file", partial(_copied_in, removes=False), optional=is_optional)
        yield observe_outermost(f"{system}.move", partial(_copied_in, removes=True), optional=is_optional)


_read_csv = partial(_read, form="first row")
_read_json = partial(_read, form="json")

_READERS_AND_WRITERS: dict[str, Observer] = {
    "pyarrow:OSFile": _os_file_opened,
    "pyarrow:input_stream": _read,
    "pyarrow:output_stream": _writer_opened,
    "pyarrow:memory_map": _mapped,
    "pyarrow:create_memory_map": _mapped,
    "pyarrow:ipc.open_file": _read,
    "pyarrow:ipc.open_stream": _read,
    "pyarrow:ipc.new_file": _writer_opened,
    "pyarrow:ipc.new_stream": _writer_opened,
    "pyarrow:RecordBatchFileReader": _as_function(_read),
    "pyarrow:RecordBatchStreamReader": _as_function(_read),
    "pyarrow:RecordBatchFileWriter": _as_function(_writer_opened),
    "pyarrow:RecordBatchStreamWriter": _as_function(_writer_opened),
    "pyarrow.csv:read_csv": _read_csv,
    "pyarrow.csv:open_csv": _read_csv,
    "pyarrow.csv:write_csv": _written,
    "pyarrow.csv:CSVWriter": _as_function(_writer_opened),
    "pyarrow.json:read_json": _read_json,
    "pyarrow.feather:read_table": _read,
    "pyarrow.feather:read_feather": _read,
    "pyarrow.feather:write_feather": _written,
    "pyarrow.orc:read_table": _read,
    "pyarrow.orc:write_table": _written,
    "pyarrow.orc:ORCFile": _as_function(_read),
    "pyarrow.orc:ORCWriter": _as_function(_writer_opened),
    "pyarrow.parquet:read_table": _read,
    "pyarrow.parquet:read_pandas": _read,
    "pyarrow.parquet:write_table": _written,
    "pyarrow.parquet:write_to_dataset": _written,
    "pyarrow.parquet:ParquetFile": _as_function(_read, "schema_arrow"),
    "pyarrow.parquet:ParquetDataset": _as_function(_read),
    "pyarrow.parquet:ParquetWriter": _as_function(_writer_opened),
    "pyarrow.dataset:dataset": _dataset_opened,
    "pyarrow.dataset:write_dataset": _written,
}

PROBE = Probe(
    [
        *(observe_outermost(target, observer) for target, observer in _READERS_AND_WRITERS.items()),
        observe_outermost("pyarrow.json:open_json", _read_json, optional=True),
        *_file_system_hooks(),
        observe("pyarrow.fs:copy_files", _copied_files),
        # `Table.from_pylist` is native and cannot be wrapped, but it passes its records on to this.
        observe_records("pyarrow:lib._from_pylist", 1, "mapping"),
    ]
)
