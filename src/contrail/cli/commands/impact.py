from typing import Annotated

import typer

from contrail.cli.options import JsonOption, NameArgument, StoreOption
from contrail.cli.output import print_json


def command(
    name: NameArgument,
    column: Annotated[str | None, typer.Option(help="Only what depends on this column.")] = None,
    max_nodes: Annotated[int, typer.Option(min=1, max=100_000, help="Stop at this many datasets.")] = 10_000,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List what a change to a dataset or a column reaches, and who owns it."""
    from contrail.answers.questions.impact import impact
    from contrail.cli.findings import print_impact
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, impact, name=name, column=column, max_nodes=max_nodes)
    if as_json:
        print_json(answer)
    else:
        print_impact(answer)
