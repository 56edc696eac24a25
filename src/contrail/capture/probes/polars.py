"""polars, which does its I/O in Rust. A scan counts once a query that may hold it has run."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from contrail.capture import frames, recorder
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, observe
from contrail.capture.probes.tabular import (
    files_of,
    observe_database_writer,
    observe_outermost,
    observe_pivots,
    report_read,
    report_written,
)

MAX_WAITING_SCANS = 50_000

_FORMATS = ("avro", "csv", "delta", "excel", "ipc", "ipc_stream", "json", "lines", "ndjson", "ods", "parquet")
_TARGET = ("file", "path", "target", "workbook")

_EAGER_MODULES = ("polars.dataframe", "polars.series", "polars.functions", "polars._utils", "polars.convert")
_FILE_IN_SQL = re.compile(r"\bread_\w+\s*\(\s*'([^']+)'", re.IGNORECASE)

_scans: list[tuple[Ledger, list[FileId], Call]] = []


def attach(polars: Any) -> None:
    for name in _FORMATS:
        observe_outermost(polars, f"read_{name}", _read)
        observe_outermost(polars, f"scan_{name}", _scanned)
        observe_outermost(polars.DataFrame, f"write_{name}", _written)
        observe_outermost(polars.LazyFrame, f"sink_{name}", _written)
    for name in ("collect", "collect_async", "collect_batches", "execute", "sink_batches"):
        observe(polars.LazyFrame, name, _collected, within=_forgetting_scans_on_error)
    for name in ("collect_all", "collect_all_async"):
        observe(polars, name, _collected, within=_forgetting_scans_on_error)
    observe(polars, "read_database", lambda ledger, call: ledger.used_frames())
    observe(polars.SQLContext, "execute", _queried)
    observe_pivots(polars.DataFrame, "pivot", "to_dummies", "transpose")
    observe_database_writer(polars.DataFrame, "write_database")
    for owner, name in ((polars, "scan_iceberg"), (polars.DataFrame, "write_iceberg")):
        observe(owner, name, lambda ledger, call: ledger.gap("used an Iceberg table through polars"))


def _read(ledger: Ledger, call: Call) -> None:
    report_read(ledger, files_of(call.argument(0, "source"), call), call.result, call)


def _queried(ledger: Ledger, call: Call) -> None:
    for path in _FILE_IN_SQL.findall(call.argument(1, "query")):
        report_read(ledger, files_of(path, call), None, call)


def _scanned(ledger: Ledger, call: Call) -> None:
    _scans.append((ledger, files_of(call.argument(0, "source"), call), call))
    if len(_scans) > MAX_WAITING_SCANS:
        _report_scans(ledger)


def _collected(ledger: Ledger, call: Call) -> None:
    # Eager operations collect internally, which says nothing of the scans that wait.
    if _scans and not _called_by_a_frame():
        _report_scans(ledger)


def _called_by_a_frame() -> bool:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals["__name__"].startswith("contrail."):
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__", "").startswith(_EAGER_MODULES))


@contextmanager
def _forgetting_scans_on_error() -> Iterator[None]:
    try:
        yield
    except OSError:
        _scans.clear()
        raise


def _report_scans(ledger: Ledger) -> None:
    waiting, _scans[:] = list(_scans), []
    for owner, files, call in waiting:
        if owner is ledger:
            with recorder.guarded("reading a polars scan's columns"):
                report_read(ledger, files, call.result, call)


def _written(ledger: Ledger, call: Call) -> None:
    frame, target = call.args[0], call.argument(1, *_TARGET)
    if partitioned := getattr(target, "_pl_partition_by", None):
        target = partitioned.base_path
    if hasattr(frame, "collect"):
        _report_scans(ledger)
    files = files_of(getattr(target, "_base_path", target), call, must_exist=not call.kwargs.get("lazy"))
    report_written(ledger, files, frames.columns_of(frame), frames.rows_of(frame), call)
