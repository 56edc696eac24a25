import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json


def command(as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Build the graph from the stored events again. Readers see the old graph until it is done, and writers wait."""
    from contrail.answers.changes.event_log import rebuild_graph
    from contrail.cli.terminal import plain_console
    from contrail.client.backend import connect
    from contrail.client.typed import change

    with connect(store) as backend, plain_console(stderr=True).status("Rebuilding"):
        answer = change(backend, rebuild_graph)
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"Rebuilt from {counted(answer['events'], 'event')}.")
