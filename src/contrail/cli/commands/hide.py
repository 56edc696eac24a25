from typing import Annotated

import typer

from contrail.cli.options import JobOption, JsonOption, StoreOption
from contrail.cli.output import print_json, say


def command(
    name: Annotated[str | None, typer.Argument(help="A dataset or a job. Without it, list what is hidden.")] = None,
    job: JobOption = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Leave a dataset or a job out of every answer, until `contrail unhide`."""
    from contrail.answers.changes.hiding import HiddenReply, Identity, hide, list_hidden
    from contrail.client.backend import connect
    from contrail.client.typed import ask, change

    with connect(store) as backend:
        answer: HiddenReply | Identity
        if name is None:
            answer = ask(backend, list_hidden)
            hidden = answer["hidden"]
        else:
            answer = change(backend, hide, name=name, job=job)
            hidden = [answer]
    if as_json:
        print_json(answer)
        return
    lines = [f"The {each['kind']} {each['uri']} is hidden." for each in hidden]
    say(*lines or ["Nothing is hidden."])
