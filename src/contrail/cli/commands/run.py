from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.options import StoreOption

COMMAND_OPTIONS = {"context_settings": {"ignore_unknown_options": True}}


def command(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The Python program.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Its arguments. Put -- before them if one is --job, --store or --help.")
    ] = None,
    job: Annotated[str | None, typer.Option(help="The job's name. By default the script's, without .py.")] = None,
    store: StoreOption = None,
) -> None:
    """Run a Python program, with no Airflow, and record what it reads and writes.

    It exits as the program does, whatever fails in Contrail.
    If the store does not take the run within a minute, the run waits in the spool.
    If the run cannot be kept at all, a warning on standard error says so.
    """
    from contrail.cli.script import run_script

    raise typer.Exit(run_script(script, arguments or [], job or script.stem, store))
