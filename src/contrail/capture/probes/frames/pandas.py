"""pandas' readers and writers. Its SQL reaches the drivers' probes by itself."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

from contrail.capture import reports
from contrail.capture.databases.fills import Given
from contrail.capture.frames import arrays, inspection, loads, operations, traces
from contrail.capture.frames.pandas import attaching
from contrail.capture.frames.pandas.shapes import give, kind_of, listed, shape_of
from contrail.capture.labels import samples
from contrail.capture.patching import Call
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.frames import sql
from contrail.capture.probes.frames.tabular import (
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
from contrail.capture.weak_map import WeakMap
from contrail.model.flow import Derivation
from contrail.model.lineage import Column, FileId

_READERS = "csv table fwf json xml html excel parquet feather orc pickle hdf stata sas spss"
_SERIES_WRITERS = "csv json excel pickle hdf"
_FRAME_WRITERS = f"{_SERIES_WRITERS} xml html parquet feather orc stata"
_PIVOTS = (
    *("get_dummies", "crosstab", "pivot", "pivot_table", "Series.unstack", "Series.str.get_dummies"),
    *("DataFrame.pivot", "DataFrame.pivot_table", "DataFrame.unstack"),
)
_LOCATION = ("filepath_or_buffer", "path", "path_or_buf", "path_or_buffer", "io", "excel_writer", "buf")
_CHUNK_READERS = ("TextFileReader", "JsonReader")

_chunk_sources: WeakMap[Callable[[Recording, Any], None]] = WeakMap()
"""For each reader of chunks, what gives a chunk its trace."""


def _read(form: samples.Form, recording: Recording, call: Call) -> None:
    files = sources_of(recording, call.argument(0, *_LOCATION), call)
    result = call.result
    frames = list(result.values()) if type(result) is dict else result if type(result) is list else [result]
    is_chunked = type(result).__name__ in _CHUNK_READERS
    is_followed = is_chunked or all(kind_of(frame) in ("frame", "series") for frame in frames)
    report_read(recording, files, result, call, form, is_followed=is_followed)
    if is_chunked and files:
        _chunk_sources[result] = partial(_trace, files, dict(call.kwargs))
    elif is_followed and files:
        for frame in frames:
            _trace(files, call.kwargs, recording, frame)


def _trace(files: list[FileId], options: dict[str, Any], recording: Recording, frame: Any) -> None:
    has_other_names = options.get("names") is not None and type(options.get("header")) is int
    loads.load_into(recording, files, frame, are_names_known=not has_other_names, filters=options.get("filters"))
    trace = shape_of(frame).trace
    if any(map(operations.is_users_function, (options.get("converters") or {}).values())):
        converted = [label in options["converters"] or at in options["converters"] for at, label in enumerate(frame)]
        made = (traces.derived(each, traces.TRANSFORMATION) | traces.UNKNOWN for each in trace.columns)
        trace = trace.with_columns(
            new if is_new else old for old, new, is_new in zip(trace.columns, made, converted, strict=True)
        )
        traces.escape(traces.merged(*compress(trace.columns, converted)))
    give(frame, trace)


def _chunk_read(recording: Recording, call: Call) -> None:
    if trace := _chunk_sources.get(call.args[0]):
        trace(recording, call.result)


def _written(recording: Recording, call: Call) -> None:
    frame, chosen, header = call.args[0], call.kwargs.get("columns"), call.kwargs.get("header")
    columns = inspection.columns_of(frame)
    index_size = sum(name is not None for name in frame.index.names)
    index, own = columns[:index_size], [each for each in columns[index_size:] if chosen is None or each.name in chosen]
    if isinstance(header, list | tuple):
        own = [Column(str(name), column.type) for name, column in zip(header, own, strict=False)]
    written = (*(() if call.kwargs.get("index") is False else index), *own)
    files = files_of(call.argument(1, *_LOCATION), call)
    report_written(recording, files, written, len(frame), call, _lineage(frame, call.kwargs))


def _lineage(frame: Any, options: dict[str, Any]) -> reports.Lineage | None:
    if not traces.is_traced(frame):
        return None
    shape = shape_of(frame)
    levels, labels = inspection.labels_of(frame)
    origins = shape.trace.columns
    if options.get("columns") is not None and shape.labels is not None:
        labels = list(options["columns"])
        origins = tuple(map(shape.column, labels))
    if isinstance(options.get("header"), list | tuple):
        labels = list(options["header"])
    if options.get("index_label"):
        levels = listed(options["index_label"])
    has_index = options.get("index") is not False and options.get("orient") not in ("records", "values")
    trace = shape.trace._replace(columns=origins, levels=shape.trace.levels if has_index else ())
    return loads.written(labels, trace, levels if has_index else ())


def _given_to_sql(op: operations.Operation) -> Given | None:
    if not traces.is_traced(op.subject):
        return None
    trace = shape_of(op.subject).trace
    levels, labels = inspection.labels_of(op.subject)
    columns = {"0" if label is None else str(label): each for label, each in zip(labels, trace.columns, strict=True)}
    names = _index_columns(op, levels, labels)
    columns = dict(zip(map(str, names), trace.levels, strict=False)) | columns
    lineage = loads.written(list(columns), trace.with_columns(columns.values()))
    if callable(op.get("method")):  # it gets plain rows, and most likely writes each value under its own name
        traces.escape(trace.everything())
        by_name = Derivation(inferred=True)
        columns = {name: traces.derived(each, by_name) for name, each in lineage.columns.items()}
        lineage = reports.Lineage(columns, trace.rows | traces.UNKNOWN)
    return Given(lineage, table=op.get("name"))


def _index_columns(op: operations.Operation, levels: list[Any], labels: list[Any]) -> list[Any]:
    """The names that `to_sql` gives to the levels of the index."""
    index = op.get("index", True)
    if index is not True:
        return listed(index) if isinstance(index, str | list) else []
    if op.get("index_label") is not None:
        return listed(op.get("index_label"))
    if levels == [None] and "index" not in labels:
        return ["index"]
    return [f"level_{at}" if name is None else name for at, name in enumerate(levels)]


def _transposed(recording: Recording, call: Call) -> None:
    if not operations.inside.get():  # `apply` transposes on the way to its result, whose labels are no cells
        report_pivot(recording, call)


def _reader(name: str) -> Hook:
    form = samples.form_of("csv" if name == "table" else name)
    return observe_outermost(f"pandas:read_{name}", partial(_read, form))


PROBE = Probe(
    [
        *attaching.HOOKS,
        *arrays.HOOKS,
        observe("pandas.io.parsers.readers:TextFileReader.read", _chunk_read),
        observe("pandas.io.json._json:JsonReader.__next__", _chunk_read),
        observe("pandas.io.json._json:JsonReader.read", _chunk_read),
        *map(_reader, _READERS.split()),
        *(observe_outermost(f"pandas:DataFrame.to_{name}", _written) for name in _FRAME_WRITERS.split()),
        *(observe_outermost(f"pandas:Series.to_{name}", _written) for name in _SERIES_WRITERS.split()),
        *(observe(f"pandas:{name}", report_pivot) for name in _PIVOTS),
        observe("pandas:DataFrame.transpose", _transposed),
        *(sql.reads_query(f"pandas:{name}") for name in ("read_sql", "read_sql_query", "read_sql_table")),
        wrap("pandas:DataFrame.to_sql", sql.writing_table(_given_to_sql)),
        wrap("pandas:Series.to_sql", sql.writing_table(_given_to_sql)),
        wrap("pandas:DataFrame.__init__", sql.made_of_rows),
        observe_records("pandas:DataFrame.__init__", 1, "data"),
        observe_records("pandas:DataFrame.from_records", 1, "data"),
        observe_records("pandas:DataFrame.from_dict", 1, "data"),
        observe_records("pandas:json_normalize", 0, "data"),
        observe("pandas:DataFrame.rename", report_renamed),
    ]
)
