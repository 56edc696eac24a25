from typing import Annotated

import typer

from contrail.cli.dashboard_options import ConnectionOption
from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


def command(
    url: Annotated[str, typer.Argument(help="Metabase's address, such as https://metabase.example.com.")],
    connection: ConnectionOption = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read Metabase's dashboards and questions, with their creators and the columns that they use.

    Set METABASE_API_KEY, or METABASE_USERNAME and METABASE_PASSWORD, for an admin.
    """
    from contrail.scan.sources.metabase.source import source

    run(source(url, connection or ()), dry_run=dry_run, as_json=as_json, store=store)
