import sys
from contextlib import ExitStack, redirect_stdout
from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.scanning import DryRunOption, run


def command(
    url: Annotated[
        str | None, typer.Argument(help="As for SQLAlchemy, such as postgresql://USER@HOST/DATABASE.")
    ] = None,
    conn_id: Annotated[str | None, typer.Option(help="An Airflow connection, in place of a URL.")] = None,
    schema: Annotated[list[str] | None, typer.Option(help="Scan only this schema. You can repeat it.")] = None,
    history_days: Annotated[
        int, typer.Option(min=0, max=36_500, help="How much of the query history to read. With 0, none.")
    ] = 90,
    skip_user: Annotated[
        list[str] | None, typer.Option(help="Leave out this user's queries, such as a backup's. You can repeat it.")
    ] = None,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Read a database's tables, columns, comments and views, and who uses them outside Airflow."""
    from contrail.airflow.scan_targets import target_of
    from contrail.scan.sources.database.source import Options, source
    from contrail.scan.sources.database.target import Target

    if bool(url) == bool(conn_id):
        raise typer.BadParameter("give either a URL or --conn-id")
    with ExitStack() as stack:
        with redirect_stdout(sys.stderr):  # Airflow logs to the standard output, where only the report belongs
            target = Target.at(url) if url else target_of(str(conn_id))
            opened = stack.enter_context(source(target, Options(schema or (), history_days, skip_user or ())))
        run(opened, dry_run=dry_run, as_json=as_json, store=store)
