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

    action = remove_tag if remove else add_tag
    with connect(store) as backend:
        answer = change(backend, action, name=name, tag=tag, column=column)
    if as_json:
        print_json(answer)
        return
    place = answer["uri"]
    if answer["column"]:
        place = f"The column {answer['column']} of {place}"
    state = "no longer tagged" if remove else "tagged"
    say(f"{place} is {state} {answer['tag']}.")
