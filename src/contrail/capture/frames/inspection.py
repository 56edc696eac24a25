"""The shape of a pandas or polars frame, an Arrow table or a DuckDB relation, without importing its library."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from contrail.capture import recorder
from contrail.capture.observation import MAX_COLUMNS, within_limit
from contrail.capture.recording import in_frame_call
from contrail.model.facets import WITHHELD
from contrail.model.lineage import Column

_TABULAR = frozenset(
    {"DataFrame", "Series", "LazyFrame", "Table", "RecordBatch", "RecordBatchReader", "DuckDBPyRelation", "Scanner"}
)


@contextmanager
def library_call() -> Iterator[None]:
    """Marks a reader or writer as running. The ones that it calls in turn would only repeat its report."""
    token = in_frame_call.set(True)
    try:
        yield
    finally:
        in_frame_call.reset(token)


def inside_library_call() -> bool:
    return in_frame_call.get()


def is_tabular(value: object) -> bool:
    return any(base.__name__ in _TABULAR or base.__name__.endswith("Dataset") for base in type(value).__mro__)


def is_lazy(value: object) -> bool:
    return any(base.__name__ == "LazyFrame" for base in type(value).__mro__)


def _schema_may_call_back(frame: object) -> bool:
    return is_lazy(frame) and (recorder.current is None or recorder.current.lazy_schemas_call_back)


def columns_of(frame: Any) -> tuple[Column, ...]:
    library = {base.__module__.partition(".")[0].lstrip("_") for base in type(frame).__mro__}
    if "polars" in library and isinstance(frame, dict):  # a schema
        pairs: Any = frame.items()
    elif "polars" in library and hasattr(frame, "collect_schema"):
        pairs = () if _schema_may_call_back(frame) else frame.collect_schema().items()
    elif "pandas" in library and hasattr(frame, "index"):
        index = frame.index
        pairs = list(zip(index.names, index.dtypes if index.nlevels > 1 else [index.dtype], strict=True))
        if hasattr(type(frame), "columns"):
            pairs += zip(frame.columns[: MAX_COLUMNS + 1], frame.dtypes, strict=False)
        else:
            pairs.append((frame.name, frame.dtype))
    elif "pandas" in library:  # a reader of chunks
        pairs = [(name, "") for name in getattr(getattr(frame, "_engine", None), "orig_names", None) or ()]
    elif "duckdb" in library:
        pairs = zip(frame.columns, frame.types, strict=True)
    elif "pyarrow" in library:
        schema = getattr(frame, "projected_schema", None) or getattr(frame, "schema", frame)
        pairs = zip(getattr(schema, "names", ()), getattr(schema, "types", ()), strict=False)
    else:
        return ()
    return typed_columns(pairs)


def labels_of(frame: Any) -> tuple[list[Any], list[Any]]:
    """The names of a pandas index's levels, and the labels of all columns as they are."""
    kind = type(frame)
    if hasattr(kind, "iloc"):
        return list(frame.index.names), list(frame.columns) if hasattr(kind, "columns") else [frame.name]
    if hasattr(kind, "column_names"):
        return [], list(frame.column_names)
    if is_lazy(frame):
        return [], [column.name for column in columns_of(frame)]
    for schema in ("projected_schema", "schema_arrow", "schema"):  # of what reads Arrow's tables
        if hasattr(kind, schema) and not hasattr(kind, "columns"):
            return [], list(getattr(frame, schema).names)
    return [], list(frame.columns) if hasattr(kind, "columns") else [getattr(frame, "name", "")]


def typed_columns(pairs: Iterable[tuple[object, object]]) -> tuple[Column, ...]:
    """A label that is not text, such as a number or a date, may be data. None labels an index that is no column."""
    labelled = ((name, kind) for name, kind in pairs if name is not None)
    columns = (Column(name if isinstance(name, str) else WITHHELD, str(kind) or None) for name, kind in labelled)
    return within_limit(tuple(columns))


def rows_of(frame: Any) -> int | None:
    is_loaded = type(frame).__name__ != "DuckDBPyRelation" and is_tabular(frame) and hasattr(frame, "shape")
    return int(frame.shape[0]) if is_loaded else None
