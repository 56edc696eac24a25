from typing import Annotated

import typer

from contrail.cli.options import JsonOption, NameArgument, StoreOption
from contrail.cli.output import print_json, say


def command(
    name: NameArgument,
    tag: Annotated[str, typer.Argument(help="Any word. `contrail pii` follows the tag pii.")],
    column: Annotated[str | None, typer.Option(help="Tag this column, and not the whole dataset.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Remove the tag.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Tag a dataset or a column."""
    from contrail.answers.changes.tags import add_tag, remove_tag
    from contrail.client.backend import connect
    from contrail.client.typed import change

    with connect(store) as backend:
        answer = change(backend, remove_tag if remove else add_tag, name=name, tag=tag, column=column)
    place = f"The column {answer['column']} of {answer['uri']}" if answer["column"] else answer["uri"]
    said = f"{place} is {'no longer tagged' if remove else 'tagged'} {answer['tag']}."
    if as_json:
        print_json(answer)
    else:
        say(said)
