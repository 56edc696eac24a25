from typing import Annotated

import typer

from contrail.cli.dashboard_options import ConnectionOption
from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


def command(
    url: Annotated[str, typer.Argument(help="Superset's address, such as https://superset.example.com.")],
    connection: ConnectionOption = None,
    ldap: Annotated[bool, typer.Option("--ldap", help="Superset checks the password through LDAP.")] = False,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read Superset's dashboards and charts, with their owners and the columns that they use.

    Set SUPERSET_USERNAME and SUPERSET_PASSWORD, or SUPERSET_TOKEN, for an admin.
    """
    from contrail.scan.sources.superset.source import source

    run(source(url, connection or (), "ldap" if ldap else "db"), dry_run=dry_run, as_json=as_json, store=store)
