"""Give `dbt-ol` its parent run and transport, however a command or a script starts it."""

import json
import os
from dataclasses import replace

from contrail.airflow.programs.launch import Launch, Task
from contrail.capture import children
from contrail.model.facets import Json
from contrail.shell.programs import DBT_PROGRAM
from contrail.shell.reader import read_command
from contrail.shell.scripts import ScriptsOnDisk

_PARENT_VARIABLES = ("OPENLINEAGE_CONTEXT", "OPENLINEAGE_PARENT_ID", "OPENLINEAGE_ROOT_PARENT_ID")


def equip(launch: Launch, task: Task | None) -> Launch | None:
    if task is None:
        return None
    words = _words(launch)
    # Not only as a program: it may follow a runner that the reader does not know, or be a variable's value.
    if not any(os.path.basename(word) == DBT_PROGRAM for word in words):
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
        children.SELF_REPORTING: DBT_PROGRAM,
    }
    return replace(launch, environment=added | launch.environment, inbox=inbox)


def _words(launch: Launch) -> list[str]:
    """The assignments of a command and its scripts, and the words of those of their commands that may move data."""
    scripts = ScriptsOnDisk(launch.environment.get("PATH"))
    verdict = read_command(launch.words, os.path.abspath(launch.folder), scripts)
    return verdict.assignments + [word for command in verdict.commands for word in command]


def _id(run: Json) -> str:
    return "/".join((run["job"]["namespace"], run["job"]["name"], run["run"]["runId"]))
