from typing import Annotated

import typer

from contrail.cli.options import JsonOption, NameArgument, StoreOption
from contrail.cli.output import print_json


def command(
    name: NameArgument,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="As it was at this time (ISO 8601; UTC).")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it was last right. By default, the version before.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Find why a dataset is wrong or stale: what failed, came late or changed upstream."""
    from contrail.answers.questions.why.answer import why
    from contrail.cli.findings import print_why
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, why, name=name, at=at, since=since)
    if as_json:
        print_json(answer)
    else:
        print_why(answer)
