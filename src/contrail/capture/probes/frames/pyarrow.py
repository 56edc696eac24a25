"""pyarrow's readers, writers and datasets, which open their files from C++."""

import os
from functools import partial
from typing import Any

from contrail.capture import locations
from contrail.capture.frames import inspection, samples
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, Observer, make_patchable, observe
from contrail.capture.probes.frames.tabular import (
    files_of,
    observe_outermost,
    observe_records,
    report_read,
    report_written,
    stream_files,
)

_SOURCE = ("source", "input_file", "path", "path_or_paths", "where")
_TARGET = ("where", "dest", "output_file", "root_path", "base_dir", "sink", "source", "path")
_FILE_SYSTEMS = ("Local", "S3", "Gcs", "Azure", "Hadoop", "SubTree")


def attach(pyarrow: Any) -> None:
    for name in ("open_file", "open_stream"):
        observe_outermost(pyarrow.ipc, name, _read)
    for name in ("new_file", "new_stream"):
        observe_outermost(pyarrow.ipc, name, _writer_opened)
    for reader in (pyarrow.RecordBatchFileReader, pyarrow.RecordBatchStreamReader):
        observe_outermost(reader, "__init__", _as_function(_read))
    for writer in (pyarrow.RecordBatchFileWriter, pyarrow.RecordBatchStreamWriter):
        observe_outermost(writer, "__init__", _as_function(_writer_opened))
    observe_outermost(make_patchable(pyarrow, "OSFile"), "__init__", _os_file_opened)
    observe_outermost(pyarrow, "input_stream", _read)
    observe_outermost(pyarrow, "memory_map", _mapped)
    observe_outermost(pyarrow, "create_memory_map", _mapped)
    observe_outermost(pyarrow, "output_stream", _writer_opened)
    # `Table.from_pylist` is native and cannot be wrapped, but it passes its records on to this.
    observe_records(pyarrow.lib, "_from_pylist", 1, "mapping")


def attach_file_systems(fs: Any) -> None:
    observe(fs, "copy_files", lambda ledger, call: ledger.gap("copied files through pyarrow"))
    for system in filter(None, (make_patchable(fs, f"{kind}FileSystem") for kind in _FILE_SYSTEMS)):
        for name in ("open_input_file", "open_input_stream", "open_output_stream", "open_append_stream"):
            observe_outermost(system, name, partial(_opened_in, written="input" not in name))
        observe_outermost(system, "copy_file", partial(_copied_in, removes=False))
        observe_outermost(system, "move", partial(_copied_in, removes=True))


def attach_format(module: Any) -> None:
    for name in ("read_table", "read_feather", "read_pandas", "read_csv", "open_csv", "read_json", "open_json"):
        observe_outermost(module, name, partial(_read, form=samples.form_of(name)))
    for name in ("write_table", "write_feather", "write_csv", "write_to_dataset"):
        observe_outermost(module, name, _written)


def attach_csv(csv: Any) -> None:
    attach_format(csv)
    observe_outermost(make_patchable(csv, "CSVWriter"), "__init__", _as_function(_writer_opened))


def attach_orc(orc: Any) -> None:
    attach_format(orc)
    observe_outermost(orc.ORCFile, "__init__", _as_function(_read))
    observe_outermost(orc.ORCWriter, "__init__", _as_function(_writer_opened))


def attach_parquet(parquet: Any) -> None:
    attach_format(parquet)
    observe_outermost(parquet.ParquetFile, "__init__", _as_function(_read, "schema_arrow"))
    observe_outermost(parquet.ParquetDataset, "__init__", _as_function(_read))
    observe_outermost(parquet.ParquetWriter, "__init__", _as_function(_writer_opened))


def attach_dataset(dataset: Any) -> None:
    observe_outermost(dataset, "dataset", _dataset_opened)
    observe_outermost(dataset, "write_dataset", _written)


def _as_function(observer: Observer, schema: str = "schema") -> Observer:
    """Take a constructor for a function that returns the new object's schema."""
    return lambda ledger, call: observer(ledger, Call(call.args[1:], call.kwargs, getattr(call.args[0], schema, None)))


def _read(ledger: Ledger, call: Call, form: samples.Form = "schema") -> None:
    report_read(ledger, files_of(call.argument(0, *_SOURCE), call), call.result, call, form)


def _dataset_opened(ledger: Ledger, call: Call) -> None:
    file_format = getattr(call.result, "format", None)
    if file_format is None:  # of tables in memory, or of other datasets, which vouches for no label
        ledger.used_frames()
    else:
        _read(ledger, call, samples.form_of(file_format.default_extname))


def _written(ledger: Ledger, call: Call) -> None:
    data = call.argument(0, "table", "df", "data")
    files = files_of(call.argument(1, *_TARGET), call)
    columns = inspection.columns_of(getattr(data, "projected_schema", data)) or inspection.columns_of(
        call.kwargs.get("schema")
    )
    report_written(ledger, files, columns, inspection.rows_of(data), call)


def _writer_opened(ledger: Ledger, call: Call) -> None:
    columns = inspection.columns_of(call.argument(1, "schema"))
    report_written(ledger, files_of(call.argument(0, *_TARGET), call), columns, None, call)


def _mapped(ledger: Ledger, call: Call) -> None:
    stream, file = call.result, locations.locate(call.argument(0, "path"))
    if str(call.argument(1, "mode") or "r").startswith("r") and "size" not in call.kwargs:
        _stream_opened(ledger, stream, file, written=False)
    if stream.writable():
        _stream_opened(ledger, stream, file, written=True)


def _os_file_opened(ledger: Ledger, call: Call) -> None:
    stream = call.args[0]
    _stream_opened(ledger, stream, locations.locate(call.argument(1, "path")), written=stream.writable())


def _opened_in(ledger: Ledger, call: Call, *, written: bool) -> None:
    file = locations.locate_in(call.args[0], os.fsdecode(call.argument(1, "path")))
    _stream_opened(ledger, call.result, file, written=written)


def _stream_opened(ledger: Ledger, stream: object, file: FileId | None, *, written: bool) -> None:
    if file:
        stream_files[stream] = file
        ledger.wrote(file) if written else ledger.read(file)


def _copied_in(ledger: Ledger, call: Call, *, removes: bool) -> None:
    paths = (call.argument(1, "src"), call.argument(2, "dest"))
    source, target = (locations.locate_in(call.args[0], os.fsdecode(path)) for path in paths)
    ledger.moved(source, target) if removes and source and target else ledger.copied(source, target)
