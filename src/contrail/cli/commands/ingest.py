from dataclasses import asdict
from typing import Annotated

import typer

from contrail.cli.options import EventsOnlyOption, JsonOption, StoreOption
from contrail.cli.output import counted, print_json, printable, say


def command(
    files: Annotated[list[str], typer.Argument(help="One event, an array or JSON Lines, gzipped or not; - for stdin.")],
    as_json: JsonOption = False,
    events_only: EventsOnlyOption = False,
    store: StoreOption = None,
) -> None:
    """Load OpenLineage events, or a file from `contrail export`.

    A bad event is reported with its file and line, and the exit status is 1.
    The good events are kept, but broken JSON inside an array ends that file.
    Loading a file twice changes nothing.
    """
    from contrail.cli.loading import LoadOutcome, load_file
    from contrail.cli.terminal import progress_bar
    from contrail.client.backend import connect

    report = LoadOutcome()
    with connect(store, create=True) as backend, progress_bar() as progress:
        for file in files:
            for line, reason in load_file(backend, file, report, progress, events_only=events_only):
                report.refused.append({"file": file, "line": line, "reason": reason})
                progress.console.print(printable(f"{file}:{line}: {reason}" if line else f"{file}: {reason}"))
    if as_json:
        print_json(asdict(report))
    else:
        added = counted(report.added, "new event")
        typer.echo(f"{added}, {report.duplicates:,} already stored, {len(report.refused):,} refused")
        if report.statements_added or report.statements_withdrawn:
            changed = f"{report.statements_added:,} added, {report.statements_withdrawn:,} withdrawn"
            say(f"Tags, aliases, hidden names and facts of the catalog: {changed}")
        say(*report.notes)
    if report.refused:
        raise typer.Exit(1)
