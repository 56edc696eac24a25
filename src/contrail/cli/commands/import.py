import contextlib
from dataclasses import asdict
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json, printable


def command(
    url: Annotated[str, typer.Argument(help="The address of Marquez's API, such as http://marquez:5000.")],
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only events from this time on.")] = None,
    tags: Annotated[bool, typer.Option(help="Also copy the tags of datasets and columns.")] = True,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Copy the events and tags of a running Marquez. It only reads from Marquez, and can be run again to catch up."""
    from contrail.cli.terminal import progress_bar
    from contrail.client.backend import connect
    from contrail.server.marquez.importing import ImportOutcome, Marquez, copy_events, copy_tags

    report = ImportOutcome()
    with contextlib.closing(Marquez(url)) as marquez, progress_bar() as progress:
        task = progress.add_task("Events", total=marquez.count_events(since))
        with connect(store, create=True) as backend:
            for copied in copy_events(marquez, backend, since, report):
                progress.advance(task, copied)
            if tags:
                progress.add_task("Tags", total=None)
                copy_tags(marquez, backend, report)
    for reason in report.refused:
        typer.echo(printable(f"Refused {reason}"), err=True)
    if as_json:
        print_json(asdict(report))
    else:
        stored = f"{counted(report.added, 'new event')}, {report.duplicates:,} already stored"
        typer.echo(f"{stored}, {counted(report.tags, 'tag')}, {len(report.refused):,} refused")
    if report.refused:
        raise typer.Exit(1)
