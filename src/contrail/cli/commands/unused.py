from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json


def command(
    days: Annotated[float, typer.Option(help="A dataset is unused if nothing has read it for this long.")] = 30,
    max_nodes: Annotated[int, typer.Option(min=1, max=100_000, help="List at most this many of each.")] = 10_000,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """List the data that is written and not read, and the jobs that feed nothing else."""
    from contrail.answers.questions.unused import unused
    from contrail.cli.findings import print_unused
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    if not 0 < days <= 36_500:
        raise typer.BadParameter("give more than 0 and at most 36500", param_hint="--days")
    with connect(store) as backend:
        answer = ask(backend, unused, days=days, max_nodes=max_nodes)
    if as_json:
        print_json(answer)
    else:
        print_unused(answer)
