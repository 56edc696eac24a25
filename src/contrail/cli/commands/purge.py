from typing import Annotated

import typer

from contrail.cli.options import JobOption, JsonOption, NameArgument, StoreOption
from contrail.cli.output import counted, print_json, printable


def command(
    name: NameArgument,
    job: JobOption = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Erase a dataset or a job for good, with every event that names it."""
    from contrail.cli.terminal import plain_console
    from contrail.client.backend import connect

    with connect(store) as backend:
        doomed = backend.ask("identify", name=name, job=job)
        what = f"the {doomed['kind']} {printable(doomed['uri'])}"
        if not yes:
            typer.confirm(f"Erase {what} and every event that names it? This cannot be undone.", abort=True, err=True)
        with plain_console(stderr=True).status("Erasing"):
            answer = backend.change("purge", name=doomed["uri"], job=doomed["kind"] == "job")
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"Erased {what} and {counted(answer['events'], 'event')}.")
