"""Give `dbt-ol` its parent run and transport, however a command or a script starts it."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace

from contrail.airflow.programs.launch import Launch, Task
from contrail.capture import children
from contrail.model.facets import Json
from contrail.shell.splitting import MAX_SCRIPT_CHARACTERS, SHELLS, split_commands

PROGRAM = "dbt-ol"

_MAX_SCRIPT_DEPTH = 3
_PARENT_VARIABLES = ("OPENLINEAGE_CONTEXT", "OPENLINEAGE_PARENT_ID", "OPENLINEAGE_ROOT_PARENT_ID")


def equip(launch: Launch, task: Task | None) -> Launch | None:
    if task is None:
        return None
    words = list(_words(launch.words, launch.folder))
    if not any(os.path.basename(word) == PROGRAM for word in words):  # it may follow a runner, as in `uv run dbt-ol`
        return None

    def user_sets(*names: str) -> bool:
        return launch.sets(*names) or any(word.startswith(names) and "=" in word for word in words)

    parent = task.parent()
    added = {
        "OPENLINEAGE_NAMESPACE": parent["job"]["namespace"],
        # By default all of a project's tasks would share one job.
        "OPENLINEAGE_DBT_JOB_NAME": f"{parent['job']['name']}.dbt",
    }
    if not user_sets(*_PARENT_VARIABLES):
        context = json.dumps({"parent": parent})  # older releases know only the two ids
        added |= zip(_PARENT_VARIABLES, (context, _id(parent), _id(parent["root"])), strict=True)
    if launch.has_own_transport() or user_sets("OPENLINEAGE_URL", "OPENLINEAGE__TRANSPORT"):
        return replace(launch, environment=added | launch.environment)
    inbox = task.new_inbox()
    added |= {
        "OPENLINEAGE__TRANSPORT__TYPE": "file",
        "OPENLINEAGE__TRANSPORT__LOG_FILE_PATH": inbox,
        "OPENLINEAGE__TRANSPORT__APPEND": "true",
        children.SELF_REPORTING: PROGRAM,
    }
    return replace(launch, environment=added | launch.environment, inbox=inbox)


def _words(command: list[str], folder: str, depth: int = 0) -> Iterator[str]:
    """A command's words, and those of the shell scripts that it runs, whether it is given their text or their file."""
    yield from command
    if not command or depth == _MAX_SCRIPT_DEPTH:
        return
    is_shell = os.path.basename(command[0]) in (*SHELLS, "source", ".")
    for script in command[1:] if is_shell else command[:1] if command[0].endswith(".sh") else ():
        if os.path.isfile(path := os.path.join(folder, script)):
            with open(path, errors="replace") as file:
                script = file.read(MAX_SCRIPT_CHARACTERS)
        commands = split_commands(script)
        if commands is None:
            yield from script.split()
        for inner in commands or ():
            yield from inner.assignments
            yield from _words(inner.words, folder, depth + 1)


def _id(run: Json) -> str:
    return "/".join((run["job"]["namespace"], run["job"]["name"], run["run"]["runId"]))
