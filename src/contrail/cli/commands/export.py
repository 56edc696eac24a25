import contextlib
import gzip
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Annotated

import typer

from contrail.cli.options import EventsOnlyOption, StoreOption
from contrail.cli.output import counted, printable, say
from contrail.support.errors import ContrailError


def command(
    file: Annotated[Path | None, typer.Argument(help="Where to write; a name that ends in .gz is gzipped.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The same as FILE.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only events from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only events before this time.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write one JSON array, in place of JSON Lines.")] = False,
    events_only: EventsOnlyOption = False,
    store: StoreOption = None,
) -> None:
    """Write the stored OpenLineage events, oldest first, with the tags, aliases, hidden names and catalog.

    It writes JSON Lines, to standard output unless you name a file.
    A file whose name ends in .json gets one JSON array.
    """
    from contrail.answers.changes.event_log import count_events
    from contrail.cli.exporting import with_stated
    from contrail.cli.terminal import progress_bar
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    if file and output:
        raise ContrailError("give FILE or --output, not both")
    path = file or output
    if str(path) == "-":
        path = None
    is_array = as_json or bool(path and path.name.lower().removesuffix(".gz").endswith(".json"))
    with connect(store) as backend, progress_bar() as progress:
        total = ask(backend, count_events, since=since, until=until)["events"]
        events = backend.events(since, until)
        if not events_only:
            events = with_stated(backend, events, lambda text: progress.console.print(printable(text)))
        if path or not sys.stdout.isatty():
            events = iter(progress.track(events, total=total, description="Exporting"))
        layout = _array if is_array else _lines
        with _opened(path) as target:
            for part in layout(events):
                target.write(part)
    if path:
        say(f"{counted(total, 'event')} written to {path}")


def _lines(events: Iterable[bytes]) -> Iterator[bytes]:
    for event in events:
        yield event + b"\n"


def _array(events: Iterable[bytes]) -> Iterator[bytes]:
    yield b"["
    separator = b"\n"
    for event in events:
        yield separator + event
        separator = b",\n"
    yield b"\n]\n"


@contextlib.contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file is replaced only by a whole export, since the one before may be somebody's backup."""
    if path is None:
        yield sys.stdout.buffer
        return
    # A pipe or a device is written to in place.
    is_replaced = path.is_file() or not path.exists()
    real = path.resolve()
    draft = real.with_name(f".{real.name}.{os.getpid()}.tmp") if is_replaced else path
    try:
        with _create(draft, gzipped=path.suffix.lower() == ".gz") as target:
            if real.is_file():
                shutil.copymode(real, draft)
            yield target
        if is_replaced:
            draft.replace(real)
    except OSError as error:
        raise ContrailError(f"cannot write {str(path)!r}: {error.strerror}") from None
    finally:
        if is_replaced and draft.exists():
            draft.unlink()


def _create(path: Path, *, gzipped: bool) -> IO[bytes] | gzip.GzipFile:
    if gzipped:
        return gzip.open(path, "wb", compresslevel=6)
    return path.open("wb")
