"""Look at the start of a frame or of its file, to judge its labels. No cell is kept."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from contrail.capture.labels import headers, records
from contrail.capture.labels.headers import Cells
from contrail.capture.reports import Heading
from contrail.model.lineage import Column, DatasetId
from contrail.support.text_files import decode_in_task

MAX_ROWS = 50
MAX_COLUMNS = 200
MAX_BYTES = 256_000

Form = Literal["schema", "first row", "json"]
"""Where a format's labels come from."""

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_SEPARATORS = ",\t;|"
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


def form_of(name: str) -> Form:
    """By the name of a format, of its reader, or of a file."""
    words = set(re.findall(r"[a-z]+", name.lower())[-2:])
    if words & {"parquet", "pq"}:
        return "schema"
    if words & {"json", "ndjson", "jsonl"}:
        return "json"
    return "first row" if words & {"csv", "tsv", "fwf", "excel", "ods", "html", "txt"} else "schema"


def heading_of(form: Form, columns: Sequence[Column], frame: Any, source: Any, *, stated: bool = False) -> Heading:
    """`source` is a local path or a buffer, where there is one."""
    if form == "schema":
        return headers.of_schema(columns)
    if form == "json":
        names = _names_in_json(_start_of(source))
        if names is None:
            names = _names_in_rows(frame)
        return Heading(headers.labels_of(columns), frozenset(names))

    def sample() -> Cells:
        return _cells(_rows_of(frame)) or _cells_below(headers.labels_of(columns), _start_of(source))

    return headers.of_first_row(columns, sample, stated=stated)


def heading_of_file(path: str) -> Heading:
    """For a file that no frame was seen to come from."""
    form = form_of(os.path.basename(path))
    if form == "schema":
        return Heading(())
    text = _start_of(path)
    if form == "json":
        names = frozenset(_names_in_json(text) or ())
        return Heading(tuple(names), names)
    first_row = _first_row(text)
    return headers.of_first_row([Column(label) for label in first_row], lambda: _cells_below(first_row, text))


def can_look_at(file: DatasetId) -> bool:
    """Not at a compressed one, nor at one that was removed after its upload."""
    return file.namespace == "file" and not file.name.endswith(_COMPRESSED) and os.path.isfile(file.name)


def labels_in(value: Any) -> tuple[str, ...]:
    """The first row of a text of several lines, or the keys of a record or of some."""
    if type(value) is str:
        line, _, rest = value[:MAX_BYTES].partition("\n")
        row = _first_row(line) if rest else ()
        return row if len(row) > 1 else ()
    if type(value) is list:
        return tuple(records.shared_keys(value))
    if type(value) is dict:
        own = [key for key in islice(value, records.MAX_KEYS) if type(key) is str]
        return (*own, *records.shared_keys([value]))
    return ()


def first_row_of(path: str) -> tuple[str, ...]:
    return _first_line(_start_of(path).lstrip("\r\n").partition("\n")[0])


@lru_cache(maxsize=1)  # the files of one task mostly share their header
def _first_line(line: str) -> tuple[str, ...]:
    return _first_row(line)


def cells_of_file(path: str) -> set[str]:
    """In lower case, from the start of the file."""
    text = _start_of(path)
    rows = _parsed(text, _separator_of(text), most_rows=None)[1:]
    return {cell.strip().casefold() for row in rows for cell in row}


def _first_row(text: str) -> tuple[str, ...]:
    return tuple(next(iter(_parsed(text, _separator_of(text))), ()))


def _separator_of(text: str) -> str:
    return max(_SEPARATORS, key=text.partition("\n")[0].count)


def _start_of(source: Any) -> str:
    if isinstance(source, io.StringIO | io.BytesIO) and not source.closed:
        position = source.tell()
        source.seek(0)
        start = source.read(MAX_BYTES)
        source.seek(position)
        return start if isinstance(start, str) else decode_in_task(start)
    if isinstance(source, bytes):
        return decode_in_task(source[:MAX_BYTES])
    if isinstance(source, str) and os.path.isfile(source):  # and so no pipe, whose content is the task's
        with suppress(OSError), open(source, "rb", buffering=0) as file:
            return decode_in_task(file.read(MAX_BYTES))
    return ""


def _names_in_json(text: str) -> set[str] | None:
    """None where too little of it can be read."""
    text = text.lstrip()
    is_list = text.startswith("[")
    position = int(is_list)
    documents: list[Any] = []
    with suppress(ValueError, RecursionError):
        while len(documents) < records.MAX_RECORDS and (gap := _BETWEEN_RECORDS.match(text, position)):
            document, position = json.JSONDecoder().raw_decode(text, gap.end())
            documents.append(document)
    if not documents:
        return None
    return records.names_in_document(documents if is_list or len(documents) > 1 else documents[0])


def _names_in_rows(frame: Any) -> set[str]:
    # pandas labels the rows of a mapping of mappings by their keys, and numbers those of records.
    if hasattr(frame, "iloc") and frame.index.dtype.kind != "i":
        return set()
    return records.shared_keys(records.without_nulls(_rows_of(frame)))


def _rows_of(frame: Any) -> list[dict[Any, Any]]:
    """Only of what is in memory already. An empty cell is None."""
    kind = type(frame).__name__
    if kind == "DataFrame" and hasattr(frame, "iloc"):
        head = frame.iloc[:MAX_ROWS, :MAX_COLUMNS]
        rows = head.to_numpy(dtype=object, copy=True)
        rows[head.isna().to_numpy(dtype=bool)] = None
        labels = list(head.columns)
        return [dict(zip(labels, row, strict=True)) for row in rows]
    if kind == "DataFrame":
        return list(frame.head(MAX_ROWS).to_dicts())
    return list(frame.slice(0, MAX_ROWS).to_pylist()) if kind == "Table" else []


def _cells(rows: Sequence[dict[Any, Any]]) -> Cells:
    labels = islice(rows[0], MAX_COLUMNS) if rows else ()
    return {label: [str(row[label]) for row in rows if row.get(label) not in (None, "")] for label in labels}


def _cells_below(labels: Sequence[str], text: str) -> Cells:
    wanted = {label for label in labels if not headers.is_made_up(label)}
    for separator in _SEPARATORS:
        rows = _parsed(text, separator)
        for position, row in enumerate(rows):
            if wanted <= set(row):
                return _cells([dict(zip(row, below, strict=False)) for below in rows[position + 1 :]])
    return {}


def _parsed(text: str, separator: str, most_rows: int | None = MAX_ROWS) -> list[list[str]]:
    with suppress(csv.Error):
        return list(islice(filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator)), most_rows))
    return []
