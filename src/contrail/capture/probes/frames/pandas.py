"""pandas' readers and writers. Its SQL reaches the drivers' probes by itself."""

from functools import partial

from contrail.capture.frames import inspection, samples
from contrail.capture.patching import Call
from contrail.capture.probe import Hook, Probe, observe
from contrail.capture.probes.frames.tabular import (
    files_of,
    observe_database_writer,
    observe_outermost,
    observe_records,
    report_pivot,
    report_query_result,
    report_read,
    report_renamed,
    report_written,
)
from contrail.capture.recording import Recording
from contrail.model.lineage import Column

_READERS = "csv table fwf json xml html excel parquet feather orc pickle hdf stata sas spss"
_SERIES_WRITERS = "csv json excel pickle hdf"
_FRAME_WRITERS = f"{_SERIES_WRITERS} xml html parquet feather orc stata"
_PIVOTS = (
    *("get_dummies", "crosstab", "pivot", "pivot_table", "Series.unstack", "Series.str.get_dummies"),
    *("DataFrame.pivot", "DataFrame.pivot_table", "DataFrame.unstack", "DataFrame.transpose"),
)
_LOCATION = ("filepath_or_buffer", "path", "path_or_buf", "path_or_buffer", "io", "excel_writer", "buf")


def _read(form: samples.Form, recording: Recording, call: Call) -> None:
    report_read(recording, files_of(call.argument(0, *_LOCATION), call), call.result, call, form)


def _written(recording: Recording, call: Call) -> None:
    frame, chosen, header = call.args[0], call.kwargs.get("columns"), call.kwargs.get("header")
    columns = inspection.columns_of(frame)
    index_size = sum(name is not None for name in frame.index.names)
    index, own = columns[:index_size], [each for each in columns[index_size:] if chosen is None or each.name in chosen]
    if isinstance(header, list | tuple):
        own = [Column(str(name), column.type) for name, column in zip(header, own, strict=False)]
    written = (*(() if call.kwargs.get("index") is False else index), *own)
    report_written(recording, files_of(call.argument(1, *_LOCATION), call), written, len(frame), call)


def _reader(name: str) -> Hook:
    form = samples.form_of("csv" if name == "table" else name)
    return observe_outermost(f"pandas:read_{name}", partial(_read, form))


PROBE = Probe(
    [
        *map(_reader, _READERS.split()),
        *(observe_outermost(f"pandas:DataFrame.to_{name}", _written) for name in _FRAME_WRITERS.split()),
        *(observe_outermost(f"pandas:Series.to_{name}", _written) for name in _SERIES_WRITERS.split()),
        *(observe(f"pandas:{name}", report_pivot) for name in _PIVOTS),
        observe("pandas:read_sql", report_query_result),
        observe("pandas:read_sql_query", report_query_result),
        observe("pandas:read_sql_table", report_query_result),
        observe_database_writer("pandas:DataFrame.to_sql"),
        observe_records("pandas:DataFrame.__init__", 1, "data"),
        observe_records("pandas:DataFrame.from_records", 1, "data"),
        observe_records("pandas:DataFrame.from_dict", 1, "data"),
        observe_records("pandas:json_normalize", 0, "data"),
        observe("pandas:DataFrame.rename", report_renamed),
    ]
)
