"""Load a file of events into a store, a batch at a time."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import cast

from rich.progress import Progress

from contrail.cli.event_files import Found, read_events
from contrail.cli.output import printable
from contrail.client.backend import Backend
from contrail.store import StoreUnavailableError
from contrail.store.parse import stated_facet
from contrail.support.errors import ContrailError

BATCH_EVENTS = 2000
BATCH_BYTES = 8 << 20


@dataclass
class LoadOutcome:
    added: int = 0
    duplicates: int = 0
    refused: list[dict[str, object]] = field(default_factory=list)
    statements_added: int = 0
    statements_withdrawn: int = 0
    notes: list[str] = field(default_factory=list)


def load_file(
    backend: Backend, file: str, outcome: LoadOutcome, progress: Progress, *, events_only: bool = False
) -> Iterator[tuple[int | None, str]]:
    """Load one file, and yield the line and the reason for whatever is refused."""
    with contextlib.ExitStack() as stack:
        try:
            source = cast(io.BufferedReader, sys.stdin.buffer if file == "-" else stack.enter_context(open(file, "rb")))
        except OSError as error:
            yield None, error.strerror or "cannot be opened"
            return
        task = progress.add_task(printable(file), total=os.fstat(source.fileno()).st_size or None)
        stack.callback(progress.remove_task, task)
        for batch in _batches(read_events(source)):
            yield from sorted(_load_batch(backend, batch, outcome, events_only))
            if source.seekable():
                progress.update(task, completed=source.tell())


def _load_batch(backend: Backend, batch: list[Found], outcome: LoadOutcome, events_only: bool) -> list[tuple[int, str]]:
    problems = [(found.line, found.problem) for found in batch if found.problem]
    lines = [found.line for found in batch if found.event is not None]
    readable = [stated_facet.detach(found.event) for found in batch if found.event is not None]

    receipt = backend.ingest([each.event for each in readable])
    outcome.added += receipt.added
    outcome.duplicates += receipt.duplicates
    problems += [(lines[position], reason) for position, reason in receipt.refused]

    for line, (_, stated) in zip(lines, readable, strict=True):
        if stated is None or events_only:
            continue
        try:
            carried = backend.take_stated(stated)
        except StoreUnavailableError:
            raise
        except ContrailError as error:
            problems.append((line, f"the export's tags, aliases, hidden names and catalog were not loaded: {error}"))
        else:
            outcome.statements_added += carried.added
            outcome.statements_withdrawn += carried.withdrawn
            outcome.notes += carried.notes
    return problems


def _batches(events: Iterable[Found]) -> Iterator[list[Found]]:
    batch, size = [], 0
    for found in events:
        batch.append(found)
        size += len(found.event or b"")
        if len(batch) == BATCH_EVENTS or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
