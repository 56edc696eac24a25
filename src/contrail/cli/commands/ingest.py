from dataclasses import asdict
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json, printable


def command(
    files: Annotated[list[str], typer.Argument(help="One event, an array or JSON Lines, gzipped or not; - for stdin.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Load OpenLineage events. Good ones are kept whatever else the files hold, and loading twice changes nothing."""
    from contrail.cli.loading import Report, load_file
    from contrail.cli.terminal import progress_bar
    from contrail.client.backend import connect

    report = Report()
    with connect(store, create=True) as backend, progress_bar() as progress:
        for file in files:
            for line, reason in load_file(backend, file, report, progress):
                report.refused.append({"file": file, "line": line, "reason": reason})
                progress.console.print(printable(f"{file}:{line}: {reason}" if line else f"{file}: {reason}"))
    if as_json:
        print_json(asdict(report))
    else:
        added = counted(report.added, "new event")
        typer.echo(f"{added}, {report.duplicates:,} already stored, {len(report.refused):,} refused")
    if report.refused:
        raise typer.Exit(1)
