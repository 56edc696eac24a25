"""The option that the scans of BI tools share."""

from typing import Annotated

import typer

ConnectionOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=URL",
        help="Where one of the tool's connections leads, as in warehouse=postgresql://HOST/DB. You can repeat it.",
    ),
]
