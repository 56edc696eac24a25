import contextlib
import io
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Annotated, cast

import typer

from contrail.cli.options import JsonOption, StoreOption, print_json

if TYPE_CHECKING:
    from rich.progress import Progress

    from contrail.backend import Backend
    from contrail.cli.event_files import Found

BATCH_EVENTS = 2000
BATCH_BYTES = 8 << 20


@dataclass
class Report:
    added: int = 0
    duplicates: int = 0
    refused: list[dict[str, object]] = field(default_factory=list)


def command(
    files: Annotated[list[str], typer.Argument(help="One event, an array or JSON Lines, gzipped or not; - for stdin.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Load OpenLineage events. Good ones are kept whatever else the files hold, and loading twice changes nothing."""
    from contrail.backend import connect
    from contrail.cli.terminal import counted, printable, progress_bar

    report = Report()
    with connect(store, create=True) as backend, progress_bar() as progress:
        for file in files:
            for line, reason in _load(backend, file, report, progress):
                report.refused.append({"file": file, "line": line, "reason": reason})
                progress.console.print(printable(f"{file}:{line}: {reason}" if line else f"{file}: {reason}"))
    if as_json:
        print_json(asdict(report))
    else:
        added = counted(report.added, "new event")
        typer.echo(f"{added}, {report.duplicates:,} already stored, {len(report.refused):,} refused")
    if report.refused:
        raise typer.Exit(1)


def _load(backend: "Backend", file: str, report: Report, progress: "Progress") -> Iterator[tuple[int | None, str]]:
    """Load one file, and yield the line and the reason for whatever is refused."""
    from contrail.cli.event_files import read_events
    from contrail.cli.terminal import printable

    with contextlib.ExitStack() as stack:
        try:
            source = cast(io.BufferedReader, sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb")))
        except OSError as error:
            yield None, error.strerror or "cannot be opened"
            return
        task = progress.add_task(printable(file), total=os.fstat(source.fileno()).st_size or None)
        stack.callback(progress.remove_task, task)
        for batch in _batches(read_events(source)):
            readable = [found for found in batch if found.event is not None]
            receipt = backend.ingest([found.event or b"" for found in readable])
            report.added += receipt.added
            report.duplicates += receipt.duplicates
            problems = [(found.line, found.problem) for found in batch if found.problem]
            yield from sorted([*problems, *((readable[position].line, reason) for position, reason in receipt.refused)])
            if source.seekable():
                progress.update(task, completed=source.tell())


def _batches(events: Iterable["Found"]) -> Iterator[list["Found"]]:
    batch, size = [], 0
    for found in events:
        batch.append(found)
        size += len(found.event or b"")
        if len(batch) == BATCH_EVENTS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
