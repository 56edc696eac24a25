from typing import Annotated

import typer

from contrail.cli.options import JsonOption, OffsetOption, StoreOption
from contrail.cli.output import print_json


def command(
    words: Annotated[list[str], typer.Argument(help="A name, a tag, an owner, or words of a description.")],
    limit: Annotated[int, typer.Option(min=1, max=1000, help="List at most this many of each kind.")] = 20,
    offset: OffsetOption = 0,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Find datasets, columns and jobs by name, tag, owner or description."""
    from contrail.answers.pages.search import search
    from contrail.cli.lists import print_search
    from contrail.client.backend import connect
    from contrail.client.typed import ask

    with connect(store) as backend:
        answer = ask(backend, search, text=" ".join(words), limit=limit, offset=offset)
    if as_json:
        print_json(answer)
    else:
        print_search(answer, offset)
