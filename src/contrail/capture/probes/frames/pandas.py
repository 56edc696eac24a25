"""pandas' readers and writers. Its SQL reaches the drivers' probes by itself."""

from functools import partial
from typing import Any

from contrail.capture.frames import inspection, samples
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, observe
from contrail.capture.probes.frames.tabular import (
    files_of,
    observe_database_writer,
    observe_outermost,
    observe_pivots,
    observe_records,
    report_query_result,
    report_read,
    report_renamed,
    report_written,
)
from contrail.model.lineage import Column

_READERS = "csv table fwf json xml html excel parquet feather orc pickle hdf stata sas spss"
_WRITERS = "csv json xml html excel parquet feather orc pickle hdf stata"
_LOCATION = ("filepath_or_buffer", "path", "path_or_buf", "path_or_buffer", "io", "excel_writer", "buf")


def attach(pandas: Any) -> None:
    for name in _READERS.split():
        form = samples.form_of("csv" if name == "table" else name)
        observe_outermost(pandas, f"read_{name}", partial(_read, form))
    for name in _WRITERS.split():
        observe_outermost(pandas.DataFrame, f"to_{name}", _written)
        observe_outermost(pandas.Series, f"to_{name}", _written)
    observe_pivots(pandas, "get_dummies", "crosstab", "pivot", "pivot_table")
    observe_pivots(pandas.DataFrame, "pivot", "pivot_table", "unstack", "transpose")
    observe_pivots(pandas.Series, "unstack")
    observe_pivots(pandas.Series.str, "get_dummies")
    for name in ("read_sql", "read_sql_query", "read_sql_table"):
        observe(pandas, name, report_query_result)
    for name in ("__init__", "from_records", "from_dict"):
        observe_records(pandas.DataFrame, name, 1, "data")
    observe_records(pandas, "json_normalize", 0, "data")
    observe(pandas.DataFrame, "rename", report_renamed)
    observe_database_writer(pandas.DataFrame, "to_sql")


def _read(form: samples.Form, ledger: Ledger, call: Call) -> None:
    report_read(ledger, files_of(call.argument(0, *_LOCATION), call), call.result, call, form)


def _written(ledger: Ledger, call: Call) -> None:
    frame, chosen, header = call.args[0], call.kwargs.get("columns"), call.kwargs.get("header")
    columns = inspection.columns_of(frame)
    index_size = sum(name is not None for name in frame.index.names)
    index, own = columns[:index_size], [each for each in columns[index_size:] if chosen is None or each.name in chosen]
    if isinstance(header, list | tuple):
        own = [Column(str(name), column.type) for name, column in zip(header, own, strict=False)]
    written = (*(() if call.kwargs.get("index") is False else index), *own)
    report_written(ledger, files_of(call.argument(1, *_LOCATION), call), written, len(frame), call)
