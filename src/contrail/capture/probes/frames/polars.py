"""polars, which does its I/O in Rust. A scan or a lazy sink counts once a query that holds it has run."""

import os
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from contrail.capture.frames import inspection, samples
from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, Function, observe, wrap
from contrail.capture.probes.frames import polars_plans as plans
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

_FORMATS = "avro csv delta excel ipc ipc_stream json lance lines ndjson ods parquet"
_TARGET = ("file", "path", "target", "workbook")
_ICEBERG = "used an Iceberg table through polars"
_RUNNERS = ("collect", "collect_async", "collect_batches", "execute", "fetch", "profile", "sink_batches")

_FILE_IN_SQL = re.compile(r"\bread_\w+\s*\(\s*'([^']+)'", re.IGNORECASE)
_NAME_IN_SQL = re.compile(r"""'[^']*'|"([^"]+)"|`([^`]+)`|(\w+)""")
_CREATE = re.compile(r'\s*CREATE\b[\w\s]*?\b(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?"?(\w+)', re.IGNORECASE)


def attach(polars: Any) -> None:
    lazy = polars.LazyFrame
    plans.attach(polars)
    for name in _FORMATS.split():
        observe_outermost(polars, f"read_{name}", partial(_read, samples.form_of(name)))
        observe_outermost(polars, f"scan_{name}", partial(_scanned, samples.form_of(name)))
        observe_outermost(polars.DataFrame, f"write_{name}", _written)
        observe_outermost(lazy, f"sink_{name}", partial(_sunk, getattr(polars, f"read_{name}_schema", None)))
    for name in _RUNNERS:
        observe(lazy, name, lambda ledger, call: _once_run(ledger, call, *plans.held_by(call.args[0])))
    for name in ("collect_all", "collect_all_async"):
        observe(polars, name, _collected_all)
        wrap(polars, name, _listing_frames)
    observe(polars, "read_database", report_query_result)
    observe_records(polars.DataFrame, "__init__", 1, "data")
    observe_records(polars, "json_normalize", 0, "data")
    observe_records(polars, "from_dicts", 0, "data")
    observe(polars.SQLContext, "register", _registered)
    observe(polars.SQLContext, "execute", _queried)
    observe_pivots(polars.DataFrame, "pivot", "to_dummies", "transpose")
    observe_pivots(polars.Series, "to_dummies")
    observe(lazy, "pivot", _pivoted)
    observe(polars.DataFrame, "rename", report_renamed)
    observe_database_writer(polars.DataFrame, "write_database")
    for owner, name, reason in (
        (polars, "scan_iceberg", _ICEBERG),
        (polars.DataFrame, "write_iceberg", _ICEBERG),
        (lazy, "sink_iceberg", _ICEBERG),
        (polars, "scan_database", "scanned a database through polars"),
        (polars, "scan_external_reader", "used an external reader of polars"),
        (lazy, "deserialize", "loaded a serialised polars query, which does not tell its files"),
        (lazy, "pipe_with_schema", "built a polars query that a callback completes"),
    ):
        observe(owner, name, partial(_unseen, reason))
    names = polars.expr.name.ExprNameNameSpace
    for owner, name in ((names, "map"), (names, "map_fields"), (lazy, "pipe_with_schema")):
        wrap(owner, name, _noting_callbacks)
    for owner in (polars.expr.list.ExprListNameSpace, polars.expr.array.ExprArrayNameSpace):
        wrap(owner, "to_struct", _noting_callbacks)
    wrap(lazy, "_scan_python_function", _noting_callbacks)


def _noting_callbacks(build: Function) -> Function:
    """For the operations whose function polars calls each time that it works out a schema."""

    def build_noted(owner: Any, *args: Any, **kwargs: Any) -> Any:
        inspection.lazy_schemas_call_back |= any(map(callable, (*args, *kwargs.values())))
        return build(owner, *args, **kwargs)

    return build_noted


def _listing_frames(collect_all: Function) -> Function:
    def collect_listed(lazy_frames: Any, *args: Any, **kwargs: Any) -> Any:
        return collect_all(list(lazy_frames) if isinstance(lazy_frames, Iterator) else lazy_frames, *args, **kwargs)

    return collect_listed


def _once_run(ledger: Ledger, call: Call, *reports: plans.Report) -> None:
    """A call that gives a lazy frame has done nothing yet."""
    plans.hold(call.result, reports) if inspection.is_lazy(call.result) else plans.run(ledger, reports)


def _unseen(reason: str, ledger: Ledger, call: Call) -> None:
    ledger.gap(reason)


def _collected_all(ledger: Ledger, call: Call) -> None:
    _once_run(ledger, call, *(report for frame in call.args[0] for report in plans.held_by(frame)))


def _read(form: samples.Form, ledger: Ledger, call: Call) -> None:
    report_read(ledger, files_of(call.argument(0, "source"), call), call.result, call, form)


def _scanned(form: samples.Form, ledger: Ledger, call: Call) -> None:
    # A clone shares the schema that running the query finds, and makes no cycle with the frame.
    scan = None if call.kwargs.get("with_column_names") else call.result.clone()
    given = call._replace(result=None)

    def report(ledger: Ledger) -> None:
        schema = None if scan is None else scan.collect_schema()
        report_read(ledger, files_of(given.argument(0, "source"), given), schema, given, form)

    plans.hold(call.result, [report])


def _tables_of(context: Any) -> dict[str, tuple[plans.Report, ...]]:
    tables: dict[str, tuple[plans.Report, ...]] = vars(context).setdefault("_contrail", {})
    return tables


def _registered(ledger: Ledger, call: Call) -> None:
    _tables_of(call.args[0])[call.argument(1, "name")] = plans.held_by(call.argument(2, "frame"))


def _queried(ledger: Ledger, call: Call) -> None:
    tables, query, given = _tables_of(call.args[0]), call.argument(1, "query"), Call((), {}, None)
    files = [file for path in _FILE_IN_SQL.findall(query) for file in files_of(path, given)]
    reports = [report for name in _NAME_IN_SQL.findall(query) for report in tables.get("".join(name), ())]
    if files:
        reports.append(lambda ledger: report_read(ledger, files, None, given))
    if created := _CREATE.match(query):
        tables[created[1]] = tuple(reports)
    else:
        _once_run(ledger, call, *reports)


def _pivoted(ledger: Ledger, call: Call) -> None:
    values = call.argument(2, "on_columns")
    rows = values.rows() if hasattr(values, "rows") else [[value] for value in values]
    ledger.pivoted([cell for row in rows for cell in row if isinstance(cell, str)])


def _written(ledger: Ledger, call: Call) -> None:
    frame = call.args[0]
    report_written(ledger, files_of(call.argument(1, *_TARGET), call), inspection.columns_of(frame), len(frame), call)


def _sunk(read_schema: Function | None, ledger: Ledger, call: Call) -> None:
    frame, target, given = call.args[0], call.argument(1, *_TARGET), call._replace(result=None)
    if partitioned := getattr(target, "_pl_partition_by", None):
        target = partitioned.base_path

    def report(ledger: Ledger) -> None:
        files = files_of(getattr(target, "_base_path", target), given, must_exist=False)
        columns = inspection.columns_of(frame)
        if not columns and read_schema and files and files[0].is_local and os.path.isfile(files[0].name):
            columns = inspection.typed_columns(read_schema(files[0].name).items())
        report_written(ledger, files, columns, None, given)

    _once_run(ledger, call, *plans.held_by(frame), report)
