"""The options that the commands share."""

from typing import Annotated

import typer

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="URL",
        help="sqlite:///PATH, postgresql://... or a server's http(s):// address. "
        "By default $CONTRAIL_STORE, else the server that airflow.cfg names, else the embedded store.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
NameArgument = Annotated[str, typer.Argument(help="A dataset's URI, or any ending that names only one dataset.")]
OffsetOption = Annotated[int, typer.Option(min=0, help="Leave out this many at the start.")]
JobOption = Annotated[bool, typer.Option("--job", help="Take NAME as a job, even if a dataset fits it.")]
EventsOnlyOption = Annotated[
    bool, typer.Option("--events-only", help="Leave out tags, aliases, hidden names and the catalog.")
]
