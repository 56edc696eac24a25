from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import counted, print_json, printable, say
from contrail.support.text_files import read_text


def command(
    file: Annotated[Path, typer.Argument(help="The catalog file.")] = Path("contrail.yaml"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file against the store, and stop.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Load the catalog file: dashboards and other consumers, owners, descriptions, tags, aliases and alerts."""
    from contrail.answers.changes.catalog import apply
    from contrail.catalog.file import MOST_CHARACTERS
    from contrail.client.backend import connect
    from contrail.client.typed import change

    text = read_text(file, most_bytes=4 * MOST_CHARACTERS)
    with connect(store) as backend:
        answer = change(backend, apply, text=text, source=str(file), dry_run=dry_run)
    if as_json:
        print_json(answer)
        return
    for warning in answer["warnings"]:
        typer.echo(f"Warning: {printable(warning)}", err=True)
    numbers = {
        "consumer": answer["consumers"],
        "dataset": answer["datasets"],
        "job": answer["jobs"],
        "tag": answer["tags"],
    }
    counts = ", ".join(counted(number, noun) for noun, number in numbers.items())
    aliases = "1 alias" if answer["aliases"] == 1 else f"{answer['aliases']:,} aliases"
    typer.echo(f"{'Would apply' if dry_run else 'Applied'} {counts} and {aliases}.")
    if answer.get("receivers"):
        typer.echo(f"Alerts go to {counted(answer['receivers'], 'receiver')}.")
    for name in answer["withdrawn"]:
        say(f"{'Would withdraw' if dry_run else 'Withdrew'} {name}.")
