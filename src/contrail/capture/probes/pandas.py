"""pandas' readers and writers. Its SQL reaches the drivers' probes by itself."""

from typing import Any

from contrail.capture import frames
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, observe
from contrail.capture.probes.tabular import (
    files_of,
    observe_database_writer,
    observe_outermost,
    report_read,
    report_written,
)

_READERS = "csv table fwf json xml html excel parquet feather orc pickle hdf stata sas spss"
_WRITERS = "csv json xml html excel parquet feather orc pickle hdf stata"
_LOCATION = ("filepath_or_buffer", "path", "path_or_buf", "path_or_buffer", "io", "excel_writer", "buf")


def attach(pandas: Any) -> None:
    for name in _READERS.split():
        observe_outermost(pandas, f"read_{name}", _read)
    for name in _WRITERS.split():
        observe_outermost(pandas.DataFrame, f"to_{name}", _written)
    for name in ("read_sql", "read_sql_query", "read_sql_table"):
        observe(pandas, name, lambda ledger, call: ledger.used_frames())
    observe_database_writer(pandas.DataFrame, "to_sql")


def _read(ledger: Ledger, call: Call) -> None:
    report_read(ledger, files_of(call.argument(0, *_LOCATION), call), call.result, call)


def _written(ledger: Ledger, call: Call) -> None:
    frame = call.args[0]
    chosen, columns = call.kwargs.get("columns"), frames.columns_of(frame)
    left_out = frame.index.names if call.kwargs.get("index") is False else ()
    columns = tuple(
        c for c in columns if (chosen is None or c.name in chosen) and (c.name not in left_out or c.name in frame)
    )
    report_written(ledger, files_of(call.argument(1, *_LOCATION), call), columns, len(frame), call)
