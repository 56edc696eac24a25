import importlib
import pkgutil
from typing import Annotated

import typer

from contrail.cli import scans
from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json, say
from contrail.cli.scanning import print_withdrawn

command = typer.Typer(
    help="Read lineage from a database, a repository or a BI tool, before anything has run.", no_args_is_help=True
)

for module in pkgutil.iter_modules(scans.__path__):
    command.command(module.name)(importlib.import_module(f"{scans.__name__}.{module.name}").command)


@command.command("list")
def list_sources(as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show the last scan of each source."""
    from contrail.answers.changes.scans import list_scans
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, list_scans)
    if as_json:
        print_json(answer)
        return
    for each in answer["scans"]:
        say(f"{each['origin']}  {each['at'][:16].replace('T', ' ')} UTC")
        say(*(f"  cut short: {problem}" for problem in each["problems"]))
    if not answer["scans"]:
        say("Nothing has been scanned.")


@command.command()
def forget(
    origin: Annotated[str, typer.Argument(help="As `contrail scan list` shows it.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Withdraw all that the scans of one source have found."""
    from contrail.answers.changes.scans import forget_scan
    from contrail.client.backend import connect
    from contrail.client.typed import change

    with connect(store) as backend:
        answer = change(backend, forget_scan, origin=origin)
    if as_json:
        print_json(answer)
        return
    print_withdrawn(answer["withdrawn"])
    say(f"Forgot {origin}, with {counted(len(answer['withdrawn']), 'fact')}.")
