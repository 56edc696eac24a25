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
    from contrail.client.backend import connect

    with connect(store) as backend:
        answer = backend.ask("hidden") if name is None else backend.change("hide", name=name, job=job)
    if as_json:
        print_json(answer)
        return
    lines = [f"The {each['kind']} {each['uri']} is hidden." for each in answer.get("hidden", [answer])]
    say(*lines or ["Nothing is hidden."])
