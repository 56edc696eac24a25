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
    from contrail.answers.changes.event_log import purge
    from contrail.answers.changes.hiding import identify
    from contrail.cli.terminal import plain_console
    from contrail.client.backend import connect
    from contrail.client.typed import ask, change

    with connect(store) as backend:
        subject = ask(backend, identify, name=name, job=job)
        what = f"the {subject['kind']} {printable(subject['uri'])}"
        if not yes:
            typer.confirm(f"Erase {what} and every event that names it? This cannot be undone.", abort=True, err=True)
        with plain_console(stderr=True).status("Erasing"):
            answer = change(backend, purge, name=subject["uri"], job=subject["kind"] == "job")
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"Erased {what} and {counted(answer['events'], 'event')}.")
