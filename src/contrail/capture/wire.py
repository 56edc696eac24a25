"""A report as a line of JSON: `[version, time, report]`.

Numbers, texts, booleans and None stand for themselves. All else is a list that begins with its type's name, as in
`["Read", ["FileId", "file", "/data/a.csv"], null, 0]`. Only the types listed here can be made, so a line runs no code.
"""

import dataclasses
import json
from typing import Any, get_args

from contrail.capture import reports
from contrail.capture.reports import Heading, Lineage
from contrail.model.flow import Derivation
from contrail.model.lineage import Column, ColumnEdge, DatasetId, FileId, Step
from contrail.model.table import Table

_REPORTS = get_args(reports.Report)
_RECORDS = (*_REPORTS, Column, ColumnEdge, DatasetId, Derivation, FileId, Heading, Lineage, Step, Table)
_CONTAINERS = (list, tuple, set, frozenset, dict)
_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (*_RECORDS, *_CONTAINERS)}

_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class UnreadableReport(ValueError):
    pass


def text_of(report: reports.Report) -> str:
    return _to_json(_encode(report))


def line_of(time: int, text: str) -> bytes:
    return f"[{reports.VERSION},{time},{text}]\n".encode()


def read_line(line: bytes) -> tuple[int, reports.Report]:
    try:
        version, time, encoded = json.loads(line)
        report = _decode(encoded) if version == reports.VERSION else None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise UnreadableReport("a child process wrote a report that could not be read") from None
    if version != reports.VERSION:
        raise UnreadableReport("a child process has another version of Contrail")
    if not isinstance(report, _REPORTS) or not isinstance(time, int):
        raise UnreadableReport("a child process wrote something that is no report")
    return time, report


def _encode(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    kind = type(value)
    if _TYPES.get(kind.__name__) is not kind:
        raise TypeError(f"a report cannot hold a {kind.__name__}")
    if kind is dict:
        parts = value.items()
    elif isinstance(value, _CONTAINERS):  # which a named tuple is too
        parts = value
    else:
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    return [kind.__name__, *map(_encode, parts)]


def _decode(encoded: Any) -> Any:
    if not isinstance(encoded, list):
        return encoded
    name, *encoded_parts = encoded
    kind: Any = _TYPES[name]
    parts = [_decode(part) for part in encoded_parts]
    if kind in _CONTAINERS:
        return kind(parts)
    if issubclass(kind, tuple):
        return kind(*parts)
    names = [field.name for field in dataclasses.fields(kind)]
    return kind(**dict(zip(names, parts, strict=True)))
