"""The program's frames and relations, which DuckDB's SQL may name as tables."""

import re
from typing import Any, NamedTuple

from contrail.capture.frames import inspection, loads, traces
from contrail.capture.frames.named import hiding_fields
from contrail.capture.frames.results import Fetched
from contrail.capture.frames.traces import NOTHING
from contrail.capture.reports import Lineage, Origins
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import Column

_SCAN_OF_FRAME = re.compile(r"\b(?:pandas|arrow)_scan(?:_dumb)?\(0x(\w+)[^)]*\)")


class Frame(NamedTuple):
    columns: tuple[Column, ...]
    lineage: Lineage | None


class Relation(NamedTuple):
    """A query that may run later, and far from the variables that it names."""

    frames: dict[str, Frame]
    """By the names that its SQL has for them, in lower case."""
    result: Fetched | None = None
    """None for one that a method has made of another."""
    sources: Origins = NOTHING
    """What escapes if it gives plain values."""
    is_spelled_out: bool = False


relations: WeakMap[Relation] = WeakMap()


def query_of(relation: Any) -> str:
    """Before version 2, a frame is a call with its address. Here it gets a name like those of version 2."""
    return _SCAN_OF_FRAME.sub(r'"__duckdb_source_\1"', relation.sql_query())


def frame_of(value: Any) -> Frame:
    columns = inspection.columns_of(value)
    relation = relations.get(value)
    if relation is None:
        return Frame(columns, loads.lineage_of(value, hiding_fields))
    if relation.result and relation.result.has_labels(value.columns):
        return Frame(columns, loads.written(value.columns, relation.result.trace))
    traces.escape(relation.sources)
    return Frame(columns, None)
