import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json


def command(as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Derive the graph from the event log again. Readers see the old graph until it is done, and writers wait."""
    from contrail.cli.terminal import plain_console
    from contrail.client.backend import connect

    with connect(store) as backend, plain_console(stderr=True).status("Rebuilding"):
        answer = backend.change("rebuild")
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"Rebuilt from {counted(answer['events'], 'event')}.")
