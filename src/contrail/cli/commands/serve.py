import os
from typing import Annotated

import typer

from contrail.support import settings
from contrail.support.errors import ContrailError


def command(
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback requires tokens.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any free port.")] = 5000,
    store: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="sqlite:///PATH or postgresql://... By default $CONTRAIL_STORE, else the embedded store.",
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Answer only to this name, as behind a proxy. Repeatable; requires tokens."),
    ] = None,
    require_tokens: Annotated[bool, typer.Option("--require-tokens", help="Require tokens on loopback too.")] = False,
    retention_days: Annotated[
        float | None,
        typer.Option(envvar="CONTRAIL_RETENTION_DAYS", metavar="DAYS", help="Prune history that is older than this."),
    ] = None,
    access_log: Annotated[bool, typer.Option("--access-log", help="Log every request.")] = False,
) -> None:
    """Run the lineage server and its web app."""
    try:
        from contrail.server.serving import serve
    except ModuleNotFoundError as error:
        raise ContrailError(f"the server needs {error.name}: pip install 'airflow-contrail[server]'") from None

    serve(
        store or os.environ.get("CONTRAIL_STORE") or settings.embedded_store_url(),
        host,
        port,
        allowed_hosts=allow_host or (),
        require_tokens=require_tokens,
        retention_days=retention_days,
        access_log=access_log,
    )
