"""Give `dbt-ol` its parent run and transport, however a command or a script starts it."""

import json
import os
import re
from dataclasses import replace

from contrail.airflow.programs.launch import Launch, Task
from contrail.capture import children
from contrail.model.facets import Json
from contrail.model.shell import MAX_SCRIPT_CHARACTERS, SHELLS, split_commands

PROGRAM = "dbt-ol"

_TRANSPORT_VARIABLES = ("OPENLINEAGE_URL", "OPENLINEAGE__TRANSPORT", "OPENLINEAGE_CONFIG")
_PARENT_VARIABLES = ("OPENLINEAGE_CONTEXT", "OPENLINEAGE_PARENT_ID", "OPENLINEAGE_ROOT_PARENT_ID")


def equip(launch: Launch, task: Task | None) -> Launch | None:
    script = _script(launch)
    if task is None or not _runs_dbt(launch, script):
        return None

    def script_sets(*names: str) -> bool:
        return bool(re.search(rf"\b(?:{'|'.join(names)})\w*=", script))

    parent = task.parent()
    added = {
        "OPENLINEAGE_NAMESPACE": parent["job"]["namespace"],
        # By default all of a project's tasks would share one job.
        "OPENLINEAGE_DBT_JOB_NAME": f"{parent['job']['name']}.dbt",
    }
    if not launch.sets(*_PARENT_VARIABLES) and not script_sets(*_PARENT_VARIABLES):
        context = json.dumps({"parent": parent})  # older releases know only the two ids
        added |= zip(_PARENT_VARIABLES, (context, _id(parent), _id(parent["root"])), strict=True)
    if launch.has_own_transport() or launch.sets("OPENLINEAGE_URL") or script_sets(*_TRANSPORT_VARIABLES):
        return replace(launch, environment=added | launch.environment)
    inbox = task.new_inbox()
    added |= {
        "OPENLINEAGE__TRANSPORT__TYPE": "file",
        "OPENLINEAGE__TRANSPORT__LOG_FILE_PATH": inbox,
        "OPENLINEAGE__TRANSPORT__APPEND": "true",
        children.SELF_REPORTING: PROGRAM,
    }
    return replace(launch, environment=added | launch.environment, inbox=inbox)


def _script(launch: Launch) -> str:
    """What a shell is about to run, whether it is given the text or a file."""
    program = os.path.join(launch.folder, launch.words[0])
    operands = launch.words[1:] if launch.program in SHELLS else [launch.words[0]] if program.endswith(".sh") else []
    texts = []
    for operand in operands:
        if os.path.isfile(path := os.path.join(launch.folder, operand)):
            with open(path, errors="replace") as file:
                operand = file.read(MAX_SCRIPT_CHARACTERS)
        texts.append(operand)
    return "\n".join(texts)


def _runs_dbt(launch: Launch, script: str) -> bool:
    """It may follow a runner, as in `uv run dbt-ol`."""
    commands = split_commands(script) if PROGRAM in script else []
    if commands is None:
        return True
    words = [*launch.words, *(word for command in commands for word in command.words)]
    return any(os.path.basename(word) == PROGRAM for word in words)


def _id(run: Json) -> str:
    return "/".join((run["job"]["namespace"], run["job"]["name"], run["run"]["runId"]))
