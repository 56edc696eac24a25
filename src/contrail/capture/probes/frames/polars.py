"""polars, which does its I/O in Rust. A scan or a lazy sink counts once a query that holds it has run."""

import os
import re
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from contrail.capture import locations, recorder, reports
from contrail.capture.frames import inspection, loads, traces
from contrail.capture.frames.named import Named
from contrail.capture.frames.operations import NotFollowed
from contrail.capture.frames.polars import attaching
from contrail.capture.frames.polars import plans as tracing
from contrail.capture.frames.polars.arguments import Step
from contrail.capture.frames.polars.sql import CREATE, NAME
from contrail.capture.labels import samples
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.frames import delta, sql
from contrail.capture.probes.frames import polars_plans as plans
from contrail.capture.probes.frames.tabular import (
    STORAGE,
    files_of,
    observe_outermost,
    observe_records,
    report_pivot,
    report_read,
    report_renamed,
    report_written,
    sources_of,
)
from contrail.capture.recording import Recording
from contrail.model.facets import WITHHELD
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import FileId

_FORMATS = "avro csv excel ipc ipc_stream json lance lines ndjson ods parquet"
_TARGET = ("file", "path", "target", "workbook")
_RUNNERS = "collect collect_async collect_batches execute fetch profile sink_batches sink_iceberg"
_UNSEEN = {
    "scan_database": ("scanned a database through polars", (ANYWHERE,)),
    "scan_external_reader": ("used an external reader of polars", (ANYWHERE,)),
    "LazyFrame.deserialize": ("loaded a serialised polars query, which does not tell its files", STORAGE),
    "LazyFrame.pipe_with_schema": ("built a polars query that a callback completes", STORAGE),
}
_TAKE_NAMING_CALLBACKS = (
    "expr.name.ExprNameNameSpace.map",
    "expr.name.ExprNameNameSpace.map_fields",
    "expr.list.ExprListNameSpace.to_struct",
    "expr.array.ExprArrayNameSpace.to_struct",
    "LazyFrame._scan_python_function",
)

_FILE_IN_SQL = re.compile(r"\bread_\w+\s*\(\s*'([^']+)'", re.IGNORECASE)


def _noting_callbacks(build: Function) -> Function:
    """For the operations whose function polars calls each time that it works out a schema."""

    def build_noted(owner: Any, *args: Any, **kwargs: Any) -> Any:
        if recorder.current and any(map(callable, (*args, *kwargs.values()))):
            recorder.current.lazy_schemas_call_back = True
        return build(owner, *args, **kwargs)

    return build_noted


def _listing_frames(collect_all: Function) -> Function:
    def collect_listed(lazy_frames: Any, *args: Any, **kwargs: Any) -> Any:
        return collect_all(list(lazy_frames) if isinstance(lazy_frames, Iterator) else lazy_frames, *args, **kwargs)

    return collect_listed


def _unseen(reason: str, scope: tuple[str, ...], recording: Recording, call: Call) -> None:
    recording.gap(reason, "library", "polars", scope)


def _iceberg_scanned(recording: Recording, call: Call) -> None:
    """polars may read a table's files without a scan of PyIceberg's."""
    source = call.argument(0, "source")
    location = source.location() if hasattr(source, "location") else str(source).rpartition("/metadata/")[0]
    folder = locations.locate(location)
    if folder is None:
        _unseen("used an Iceberg table through polars", STORAGE, recording, call)
        return
    recording.add(reports.Root(folder, is_whole=True))
    plans.hold(call.result, [lambda recording: recording.add(reports.Read(folder))])


def _schema_read(recording: Recording, call: Call) -> None:
    for file in files_of(call.argument(0, "source"), call):
        recording.add(reports.Read(file))


def _collected_all(recording: Recording, call: Call) -> None:
    plans.once_run(recording, call.result, [action for frame in call.args[0] for action in plans.held_by(frame)])


def _read(form: samples.Form, recording: Recording, call: Call) -> None:
    files = sources_of(recording, call.argument(0, "source"), call)
    frames = list(call.result.values()) if type(call.result) is dict else [call.result]
    report_read(recording, files, call.result, call, form, is_followed=True)
    for frame in frames if files else ():
        tracing.give(frame, _loaded(recording, files, frame.columns, call.kwargs))


def _loaded(recording: Recording, files: list[FileId], names: list[str], options: dict[str, Any]) -> Named:
    added = {options.get("row_index_name"), options.get("include_file_paths")}
    has_other_names = options.get("new_columns") is not None and options.get("has_header") is not False
    own = [name for name in names if name not in added]
    trace = loads.loaded(recording, files, [WITHHELD if has_other_names else name for name in own])
    return Named(dict.fromkeys(names, traces.NOTHING) | dict(zip(own, trace.columns, strict=True)), trace.rows)


class _Scan:
    """It is reported once a query that holds it has run."""

    def __init__(self, form: samples.Form, call: Call) -> None:
        self._form = form
        # A clone shares the schema that running the query finds, and makes no cycle with the frame.
        self._frame = None if call.kwargs.get("with_column_names") else call.result.clone()
        self._call = call._replace(result=None)
        self._is_reported = False

    def table(self, step: Step) -> Named:
        """Called where the query is traced, which comes before its scans are asked to report."""
        recording = recorder.current
        if recording is None or self._frame is None:
            raise NotFollowed
        files = self._report(recording, is_followed=True)
        self._is_reported = True
        if not files:
            raise NotFollowed
        return _loaded(recording, files, self._frame.collect_schema().names(), self._call.kwargs)

    def __call__(self, recording: Recording) -> None:
        if not self._is_reported:
            self._report(recording, is_followed=False)
        self._is_reported = False

    def _report(self, recording: Recording, *, is_followed: bool) -> list[FileId]:
        files = sources_of(recording, self._call.argument(0, "source"), self._call)
        schema = None if self._frame is None else self._frame.collect_schema()
        report_read(recording, files, schema, self._call, self._form, is_followed=is_followed)
        return files


def _scanned(form: samples.Form, recording: Recording, call: Call) -> None:
    scan = _Scan(form, call)
    plans.hold(call.result, [scan])
    tracing.hold_source(call.result, scan.table)


def _tables_of(context: Any) -> dict[str, tuple[plans.Action, ...]]:
    tables: dict[str, tuple[plans.Action, ...]] = vars(context).setdefault("_contrail", {})
    return tables


def _registered(recording: Recording, call: Call) -> None:
    _tables_of(call.args[0])[call.argument(1, "name")] = plans.held_by(call.argument(2, "frame"))


def _queried(recording: Recording, call: Call) -> None:
    tables, query, given = _tables_of(call.args[0]), call.argument(1, "query"), Call((), {}, None)
    files = [file for path in _FILE_IN_SQL.findall(query) for file in files_of(path, given)]
    actions = [action for name in NAME.findall(query) for action in tables.get("".join(name), ())]
    if files:
        actions.append(lambda recording: report_read(recording, files, None, given))
    if created := CREATE.match(query):
        tables[created[1]] = tuple(actions)
    else:
        plans.once_run(recording, call.result, actions)


def _pivoted(recording: Recording, call: Call) -> None:
    values = call.argument(2, "on_columns")
    rows = values.rows() if hasattr(values, "rows") else [[value] for value in values]
    recording.add(reports.Pivoted([cell for row in rows for cell in row if isinstance(cell, str)]))


def _written(recording: Recording, call: Call) -> None:
    frame, files = call.args[0], files_of(call.argument(1, *_TARGET), call)
    report_written(recording, files, inspection.columns_of(frame), len(frame), call, loads.lineage_of(frame))


def _sunk(file_format: str, recording: Recording, call: Call) -> None:
    read_schema = getattr(sys.modules["polars"], f"read_{file_format}_schema", None)
    frame, target, given = call.args[0], call.argument(1, *_TARGET), call._replace(result=None)
    if partitioned := getattr(target, "_pl_partition_by", None):
        target = partitioned.base_path

    lineage = None

    def work_out(recording: Recording) -> None:
        nonlocal lineage
        lineage = tracing.lineage_of(frame)

    def action(recording: Recording) -> None:
        files = files_of(getattr(target, "_base_path", target), given, must_exist=False)
        if not files and not isinstance(target, str | os.PathLike) and not hasattr(target, "write"):
            recording.gap("gave polars a target that does not tell its files", "library", "polars", STORAGE)
        columns = inspection.columns_of(frame)
        if not columns and read_schema and files and files[0].is_local and os.path.isfile(files[0].name):
            columns = inspection.typed_columns(read_schema(files[0].name).items())
        elif not columns and lineage:
            columns = inspection.typed_columns((name, "") for name in lineage.columns)
        is_whole = lineage is not None and {column.name for column in columns} - {WITHHELD} <= lineage.columns.keys()
        if not is_whole:  # a rule has misjudged a name
            loads.let_escape(lineage)
        report_written(recording, files, columns, None, given, lineage if is_whole else None)

    plans.once_run(recording, call.result, [work_out, *plans.held_by(frame), action])


def _delta_written(recording: Recording, call: Call) -> None:
    frame = call.args[0]
    lineage = tracing.lineage_of(frame) if inspection.is_lazy(frame) else loads.lineage_of(frame)
    plans.run(recording, plans.held_by(frame))
    if call.kwargs.get("mode") == "merge":  # which only begins a merge of deltalake's
        loads.let_escape(lineage)
        if merge := delta.merges.get(call.result):
            merge.source = lineage
    else:
        options = {**call.kwargs, **(call.kwargs.get("delta_write_options") or {})}
        delta.report_frame_written(recording, call.argument(1, "target"), frame, lineage, options)


def _hooks() -> Iterator[Hook]:
    yield from attaching.HOOKS  # first, so that a query is traced before its scans are reported
    yield from plans.HOOKS
    for name in _FORMATS.split():
        form = samples.form_of(name)
        is_rare = name not in ("csv", "ipc", "ndjson", "parquet")  # only these have all four functions
        yield observe_outermost(f"polars:read_{name}", partial(_read, form), optional=is_rare)
        yield observe_outermost(f"polars:scan_{name}", partial(_scanned, form), optional=is_rare)
        yield observe_outermost(f"polars:DataFrame.write_{name}", _written, optional=is_rare)
        yield observe_outermost(f"polars:LazyFrame.sink_{name}", partial(_sunk, name), optional=is_rare)
    for name in ("read_parquet_schema", "read_parquet_metadata", "read_ipc_schema"):
        yield observe_outermost(f"polars:{name}", _schema_read, optional=True)
    yield observe_outermost("polars:read_delta", partial(_read, "schema"))
    yield observe_outermost("polars:scan_delta", partial(_scanned, "schema"))
    yield observe_outermost("polars:DataFrame.write_delta", _delta_written)
    yield observe_outermost("polars:LazyFrame.sink_delta", _delta_written, optional=True)
    yield wrap("polars:DataFrame.write_delta", delta.writing_for_a_frame)
    yield wrap("polars:LazyFrame.sink_delta", delta.writing_for_a_frame, optional=True)
    yield observe("polars:scan_iceberg", _iceberg_scanned, optional=True)
    for name in _RUNNERS.split():
        yield wrap(f"polars:LazyFrame.{name}", plans.running, optional=name != "collect")
    for name in ("collect_all", "collect_all_async"):
        yield observe(f"polars:{name}", _collected_all)
        yield wrap(f"polars:{name}", _listing_frames)
    yield observe("polars:SQLContext.register", _registered)
    yield observe("polars:SQLContext.execute", _queried)
    yield sql.reads_query("polars:read_database")
    yield wrap("polars:DataFrame.write_database", sql.writing_table(lambda op: sql.given_whole(op.subject, None)))

    yield wrap("polars:DataFrame.__init__", sql.made_of_rows)
    yield observe_records("polars:DataFrame.__init__", 1, "data")
    yield observe_records("polars:json_normalize", 0, "data")
    yield observe_records("polars:from_dicts", 0, "data")
    yield observe("polars:DataFrame.rename", report_renamed)
    for name in ("DataFrame.pivot", "DataFrame.to_dummies", "DataFrame.transpose", "Series.to_dummies"):
        yield observe(f"polars:{name}", report_pivot)
    yield observe("polars:LazyFrame.pivot", _pivoted, optional=True)

    for name, (reason, scope) in _UNSEEN.items():
        yield observe(f"polars:{name}", partial(_unseen, reason, scope), optional=True)
    for name in _TAKE_NAMING_CALLBACKS:
        yield wrap(f"polars:{name}", _noting_callbacks)
    yield wrap("polars:LazyFrame.pipe_with_schema", _noting_callbacks, optional=True)


PROBE = Probe(list(_hooks()))
