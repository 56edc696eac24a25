from pathlib import Path
from typing import Annotated

import typer

from contrail.cli.dashboard_options import ConnectionOption
from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a LookML project.")],
    connection: ConnectionOption = None,
    url: Annotated[str | None, typer.Option(help="Looker's address, for links. Nothing connects to it.")] = None,
    owner: Annotated[list[str] | None, typer.Option(help="Who owns it all. You can repeat it.")] = None,
    project: Annotated[
        str | None, typer.Option(help="The project's name, in place of the manifest's or else the folder's.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read a LookML project's dashboards and explores, with the columns that they use."""
    from contrail.scan.sources.looker.source import Options, source

    options = Options(connection or (), url, owner or (), project)
    run(source(folder, options), dry_run=dry_run, as_json=as_json, store=store)
