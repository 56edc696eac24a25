"""What the sources of `contrail scan` share: their options, the progress bar and the report."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from contrail.cli.output import counted, print_json, printable, say

if TYPE_CHECKING:
    from contrail.client.backend import Backend
    from contrail.scan.scanning import Outcome, Source

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Say what would change, and change nothing.")]

_MOST_LISTED = 20


def run(source: "Source", *, dry_run: bool, as_json: bool, store: str | None) -> None:
    from contrail.cli.terminal import progress_bar
    from contrail.scan.scanning import Context, scan

    with _backend(store, dry_run=dry_run) as backend, progress_bar() as progress:
        outcome = scan(source, Context(backend, progress), dry_run=dry_run)
    if as_json:
        print_json(asdict(outcome))
    else:
        _print_outcome(outcome)
    for problem in outcome.problems:
        typer.echo(f"Error: {printable(problem)}", err=True)
    if outcome.problems:
        typer.echo("The scan was cut short, so nothing was withdrawn.", err=True)
        raise typer.Exit(1)


def print_withdrawn(names: list[str], verb: str = "Withdrew") -> None:
    say(*(f"{verb} {name}." for name in names[:_MOST_LISTED]))
    if len(names) > _MOST_LISTED:
        say(f"{verb} {len(names) - _MOST_LISTED:,} more, which --json lists.")


@contextlib.contextmanager
def _backend(store: str | None, *, dry_run: bool) -> Iterator["Backend"]:
    """A dry run makes no store. Where there is none yet, it compares with an empty one."""
    from contrail.client.backend import connect, store_url
    from contrail.store.database.engines import sqlite_path

    url = store_url(store)
    path = sqlite_path(url) if url.startswith("sqlite") else None
    with contextlib.ExitStack() as stack:
        if dry_run and path and not path.exists():
            url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/empty.db"
        yield stack.enter_context(connect(url, create=True))


def _print_outcome(outcome: "Outcome") -> None:
    counts = [counted(number, noun.removesuffix("s")) for noun, number in outcome.found.items() if number]
    say(f"Found {', '.join(counts) or 'nothing'} in {outcome.origin}.")
    changes = f"{outcome.new:,} new, {outcome.changed:,} changed, {len(outcome.withdrawn):,} withdrawn."
    say(changes if outcome.applied else f"Dry run: {changes}")
    print_withdrawn(outcome.withdrawn, "Withdrew" if outcome.applied else "Would withdraw")
    say(*(f"Looked for {readers}." for readers in outcome.looked_for), *outcome.notes)
