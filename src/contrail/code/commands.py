"""The commands of a shell, SSH or container task, and the shell reader's verdict on them."""

import re
import shlex
from typing import Any, Final

from contrail.code.checkout import ScriptsInCheckout
from contrail.code.module import Function
from contrail.code.tasks import Task
from contrail.code.unknowns import UNKNOWN_PART, has_unknown
from contrail.code.usage import returned
from contrail.code.values import Evaluator
from contrail.shell.programs import DBT_PROGRAM, SPARK_PROGRAMS
from contrail.shell.reader import read_command
from contrail.shell.verdict import Verdict

FILLED_IN_LATER: Final = "\ufdd4"
"""Stands for text that the file does not settle. Unlike a shell variable's value, capture will get to see it."""

SHELL_TASKS: Final = frozenset({"BashOperator", "@task.bash"})

_RETURN_THEIR_COMMAND: Final = frozenset({"@task.bash", "@task.kubernetes_cmd"})
_COMMAND_ARGUMENTS: Final = (
    ("bash_command",),
    ("cmds", "arguments"),
    ("entrypoint", "command"),
    ("batch_task_command_line",),
)
_JINJA: Final = re.compile(r"\{\{.{0,2000}?\}\}", re.DOTALL)
_JINJA_TAG: Final = re.compile(r"\{%.{0,2000}?%\}|(?<!\$)\{#.{0,2000}?#\}", re.DOTALL)


def verdicts_of(task: Task) -> list[Verdict]:
    """One for each command that the task may run. Empty where it names none, as when it runs an image's own."""
    commands = _scripts(task)
    if not commands:
        return []
    is_local = not task.kinds.isdisjoint(SHELL_TASKS)
    # Whether Spark has its listener is a question of its own.
    reporting = SPARK_PROGRAMS | {DBT_PROGRAM} if is_local else SPARK_PROGRAMS
    folder = task.arguments.get("cwd")
    if not isinstance(folder, str):
        folder = str(task.module.path.parent)
    scripts = ScriptsInCheckout(task.module, is_local=is_local)
    return [
        read_command(
            ["bash", "-c", script], _rendered(folder), scripts, reporting=reporting, is_watched=is_local, predicts=True
        )
        for script in commands
    ]


def _scripts(task: Task) -> list[str]:
    if task.kinds & _RETURN_THEIR_COMMAND and isinstance(task.node, Function):
        commands = _returned_commands(task, task.node)
    else:
        commands = _given_commands(task)
    scripts = []
    for command in commands or _container_commands(task):
        script = _as_script(command)
        if script:
            scripts.append(_rendered(_from_template_file(task, script)))
    return scripts


def _returned_commands(task: Task, function: Function) -> list[Any]:
    evaluator = Evaluator(task.module, task.evaluator.bound)
    commands = [evaluator.value(result) for result in returned(task.module, function)]
    if task.arguments.get("args_only") is not True:
        return commands
    # The image decides what gets the arguments. Only `-c` shows that it is a shell.
    return [["sh", *each] if isinstance(each, list) and each[:1] == ["-c"] else [] for each in commands]


def _given_commands(task: Task) -> list[str]:
    if "arguments" in task.arguments and not task.arguments.get("cmds"):  # for the image's own program
        return []
    for names in _COMMAND_ARGUMENTS:
        parts = [task.arguments[name] for name in names if task.arguments.get(name)]
        if parts:
            return [" ".join(map(_as_script, parts))]
    return []


def _container_commands(task: Task) -> list[Any]:
    """The commands that an ECS or Batch task gives its containers, if it gives each one."""
    overrides = task.arguments.get("overrides")
    containers = overrides.get("containerOverrides") if isinstance(overrides, dict) else None
    if not isinstance(containers, list):
        containers = [task.arguments.get("container_overrides")]
    commands = []
    for container in containers:
        if not isinstance(container, dict) or not container.get("command"):
            return []
        command = container["command"]
        is_one_string = isinstance(command, list) and len(command) == 1
        commands.append(command[0] if is_one_string else command)
    return commands


def _as_script(command: Any) -> str:
    if isinstance(command, list):
        return shlex.join(UNKNOWN_PART.sub(FILLED_IN_LATER, str(word)) for word in command)
    return str(command)


def _from_template_file(task: Task, script: str) -> str:
    """Airflow takes a command with one of these endings for the name of a template."""
    if script.endswith((".sh", ".bash")) and task.kinds & SHELL_TASKS and not has_unknown(script):
        template = task.template(script)
        if template:
            return template[1]
    return script


def _rendered(template: str) -> str:
    text = template.replace("\r\n", "\n")  # as Jinja does
    text = UNKNOWN_PART.sub(FILLED_IN_LATER, text)
    text = _JINJA.sub(FILLED_IN_LATER, text)
    return _JINJA_TAG.sub("\n", text)
