from typing import Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json, say


def command(
    name: Annotated[str | None, typer.Argument(help="A dataset's URI or ending. Without it, list the aliases.")] = None,
    dataset: Annotated[str | None, typer.Argument(help="The dataset that NAME is another name of.")] = None,
    split: Annotated[bool, typer.Option("--split", help="Undo a merge: make NAME a dataset of its own.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Undo the alias or the split of NAME.")] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Say that two names are one dataset, or that they are not. This holds for old events too."""
    from contrail.answers.changes.aliases import Alias, AliasesReply, ChangedName, add_alias, list_aliases, remove_alias
    from contrail.answers.changes.aliases import split as split_off
    from contrail.client.backend import connect
    from contrail.client.typed import ask, change

    if (dataset is not None) + split + remove != (name is not None):
        raise typer.BadParameter("give NAME DATASET, NAME --split or NAME --remove")
    with connect(store) as backend:
        answer: AliasesReply | Alias | ChangedName
        if name is None:
            answer = ask(backend, list_aliases)
            lines = [f"{each['alias']} is {each['dataset']}" for each in answer["aliases"]]
            lines = [*lines, *(f"{each} is split off" for each in answer["split"])] or ["There are no aliases."]
        elif dataset is not None:
            answer = change(backend, add_alias, alias=name, dataset=dataset)
            lines = [f"{answer['alias']} is now another name of {answer['dataset']}"]
        elif split:
            answer = change(backend, split_off, name=name)
            lines = [f"{answer['name']} is now a dataset of its own"]
        else:
            answer = change(backend, remove_alias, name=name)
            lines = [f"{answer['name']} is merged by the usual rules again"]
    if as_json:
        print_json(answer)
    else:
        say(*lines)
