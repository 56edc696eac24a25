"""What the probes of pandas, polars and pyarrow share: report a frame that came from, or went to, some location."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contrail.capture import locations, recorder
from contrail.capture.frames import inspection
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Call, Function, Observer, observe, wrap
from contrail.capture.probes.network import sockets
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import Column

MAX_LABELS = 10_000

_ARROW_STREAMS = ("NativeFile", "OSFile", "MemoryMappedFile")
_CHOOSE_COLUMNS = ("columns", "usecols", "names", "new_columns")

stream_files: WeakMap[FileId] = WeakMap()
"""An Arrow stream does not tell its file, so that is noted when it is opened."""


def observe_outermost(owner: Any, name: str, observer: Observer) -> None:
    def tell(ledger: Ledger, call: Call) -> None:
        if not inspection.inside_library_call():
            observer(ledger, call)

    observe(owner, name, tell, within=_reading_or_writing)


def observe_database_writer(owner: Any, name: str) -> None:
    """The driver's probe sees the rows arrive, and commit, before the writer returns."""

    def make_wrapper(write: Function) -> Function:
        def write_watched(*args: Any, **kwargs: Any) -> Any:
            if ledger := recorder.active():
                with recorder.guarded(f"watching {name}"):
                    ledger.used_frames()
            return write(*args, **kwargs)

        return write_watched

    wrap(owner, name, make_wrapper)


@contextmanager
def _reading_or_writing() -> Iterator[None]:
    with inspection.library_call(), sockets.understood():
        yield


def files_of(source: object, call: Call, *, must_exist: bool = True) -> list[FileId]:
    """The files that a call's source or target stands for."""
    filesystem, options = call.kwargs.get("filesystem"), call.kwargs.get("storage_options")
    if type(source).__name__ in _ARROW_STREAMS and (file := stream_files.get(source)):
        return [file]
    found = [
        locations.locate_in(filesystem, os.fsdecode(each))
        if filesystem is not None and not isinstance(filesystem, str) and isinstance(each, str | os.PathLike)
        else locations.locate(each, options)
        for each in (source if isinstance(source, list | tuple) else [source])
    ]
    return [file for file in found if file and (not file.is_local or not must_exist or _exists(file.name))]


def _exists(path: str) -> bool:
    return os.path.exists(path) or (any(sign in path for sign in "*?[") and "<" not in path and '"' not in path)


def report_read(ledger: Ledger, files: Sequence[FileId], frame: Any, call: Call) -> None:
    columns = inspection.columns_of(frame)
    whole = all(call.kwargs.get(name) is None for name in _CHOOSE_COLUMNS)
    rows = inspection.rows_of(frame) if len(files) <= 1 else None
    for file in _named(ledger, files, call):
        ledger.frame_read(file, columns, rows, whole=whole)


def report_written(
    ledger: Ledger, files: Sequence[FileId], columns: Sequence[Column], rows: int | None, call: Call
) -> None:
    appends = "a" in str(call.kwargs.get("mode", "")) or any(key.startswith("partition") for key in call.kwargs)
    appends |= any(isinstance(argument, io.IOBase) for argument in call.args)
    for file in _named(ledger, files, call):
        ledger.frame_written(file, columns, rows, append=appends)


def _named(ledger: Ledger, files: Sequence[FileId], call: Call) -> Sequence[FileId | None]:
    """The files, or None for a buffer."""
    for file in files:
        ledger.named(file)
    if not files and any(type(argument).__name__ in _ARROW_STREAMS for argument in call.args):
        ledger.gap("used an Arrow stream, which does not tell its file")
    return files or [None]


def observe_pivots(owner: Any, *names: str) -> None:
    """These turn cells into column labels."""

    def on_pivot(ledger: Ledger, call: Call) -> None:
        given = call.argument(0, "data")
        before = {column.name for column in inspection.columns_of(given)} if inspection.is_tabular(given) else set()
        labels = getattr(call.result, "columns", ())
        parts = {part for label in labels[:MAX_LABELS] for part in (label if isinstance(label, tuple) else [label])}
        cells = [part for part in parts - before if isinstance(part, str)]
        ledger.pivoted([_without_prefix(cell, before) for cell in cells])
        if len(labels) > MAX_LABELS and cells:
            ledger.pivoted(None)

    for name in names:
        observe(owner, name, on_pivot)


def _without_prefix(label: str, columns: set[str]) -> str:
    """A dummy is labelled by its column and its cell."""
    starts = (at + 1 for at in reversed(range(len(label) - 1)) if label[at] == "_" and label[:at] in columns)
    return label[next(starts, 0) :]
