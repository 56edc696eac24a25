from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json


def command(
    source: Annotated[str, typer.Argument(metavar="FROM", help="A dataset's name, or DATASET.COLUMN.")],
    target: Annotated[str, typer.Argument(metavar="TO", help="A dataset's name, or DATASET.COLUMN.")],
    from_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="Start at this column of FROM.")] = None,
    to_column: Annotated[str | None, typer.Option(metavar="COLUMN", help="End at this column of TO.")] = None,
    max_nodes: Annotated[int, typer.Option(min=1, max=100_000, help="Stop at this many datasets.")] = 10_000,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Show how data gets from one dataset or column to another, and how each step is known."""
    from contrail.answers.questions.path import path
    from contrail.cli.findings import print_path
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(
            backend,
            path,
            source=source,
            target=target,
            source_column=from_column,
            target_column=to_column,
            max_nodes=max_nodes,
        )
    if as_json:
        print_json(answer)
    else:
        print_path(answer)
