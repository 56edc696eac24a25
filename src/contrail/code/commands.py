"""The programs that a shell, SSH or container task runs."""

import re
import shlex
from collections.abc import Iterator
from typing import Any, Final

from contrail.code.module import Function
from contrail.code.tasks import Task
from contrail.code.unknowns import UNKNOWN_PART, has_unknown
from contrail.code.values import Evaluator, returned
from contrail.shell.splitting import SHELLS, Command, split_commands

UNKNOWN: Final = "$UNKNOWN"
"""In the place of a word that the file does not settle."""

SHELL_TASKS: Final = frozenset({"BashOperator", "@task.bash"})
SPARK_PROGRAMS: Final = frozenset({"spark-submit", "spark-sql"})

_COMMAND_ARGUMENTS: Final = (
    ("bash_command",),
    ("cmds", "arguments"),
    ("entrypoint", "command"),
    ("batch_task_command_line",),
)
_JINJA: Final = re.compile(r"\{\{.{0,2000}?\}\}", re.DOTALL)
_JINJA_TAG: Final = re.compile(r"\{[%#].{0,2000}?[%#]\}", re.DOTALL)
_SUBSTITUTION: Final = re.compile(r"\$\((?!\()((?:[^()]|\([^()]*\))*)\)|`([^`]*)`")
_ARITHMETIC: Final = re.compile(r"\$\(\([^()]*\)\)")
_WRAPPERS: Final = frozenset({"sudo", "nice", "timeout"})
_UV_OPTION_WITH_VALUE: Final = re.compile(
    r"-[CPfipw]|--(?:cache-dir|color|config-file|config-setting|default-index|directory|env-file|exclude-newer"
    r"|find-links|index|index-strategy|(?:extra-)?index-url|keyring-provider|link-mode|prerelease|project|python"
    r"|python-platform|resolution|with|with-editable|with-requirements|(?:no-|only-|upgrade-)?(?:extra|group)"
    r"|(?:[\w-]+-)?package)"
)
_UV_RUNS_PYTHON: Final = frozenset({"-m", "--module", "-s", "--script"})
_MOST_DEPTH: Final = 3


def commands_of(task: Task) -> list[Command]:
    """Empty where the task names no command, as when it runs an image's own."""
    return [command for script in _scripts(task) for command in _commands(script, 0)]


def _scripts(task: Task) -> Iterator[str]:
    if task.kinds & {"@task.bash", "@task.kubernetes_cmd"} and isinstance(task.node, Function):
        evaluator = Evaluator(task.module, task.evaluator.bound)
        values = [evaluator.value(result) for result in returned(task.module, task.node)]
        if task.arguments.get("args_only") is True:
            values = [["sh", *each] if isinstance(each, list) and each[:1] == ["-c"] else [] for each in values]
    else:
        groups = ([task.arguments[name] for name in names if task.arguments.get(name)] for names in _COMMAND_ARGUMENTS)
        parts = next(filter(None, groups), [])
        is_bare_arguments = "arguments" in task.arguments and not task.arguments.get("cmds")
        values = [] if is_bare_arguments or not parts else [" ".join(map(_as_script, parts))]
    for text in filter(None, map(_as_script, values or _overriding(task))):
        if text.endswith((".sh", ".bash")) and task.kinds & SHELL_TASKS and not has_unknown(text):
            text = (task.template(text) or (None, text))[1]
        yield _JINJA_TAG.sub("\n", _JINJA.sub(UNKNOWN, UNKNOWN_PART.sub(UNKNOWN, text)))


def _overriding(task: Task) -> list[Any]:
    """The commands that an ECS or Batch task gives its containers."""
    overrides = task.arguments.get("overrides")
    containers = overrides.get("containerOverrides") if isinstance(overrides, dict) else None
    containers = containers if isinstance(containers, list) else [task.arguments.get("container_overrides")]
    commands = [each.get("command") if isinstance(each, dict) else None for each in containers]
    return (
        [each[0] if isinstance(each, list) and len(each) == 1 else each for each in commands] if all(commands) else []
    )


def _as_script(value: Any) -> str:
    return shlex.join(UNKNOWN_PART.sub(UNKNOWN, str(word)) for word in value) if isinstance(value, list) else str(value)


def _commands(script: str, depth: int) -> Iterator[Command]:
    script = _ARITHMETIC.sub(UNKNOWN, script)
    inner = [found[1] or found[2] or "" for found in _SUBSTITUTION.finditer(script)]
    commands = split_commands("\n".join([*inner, _SUBSTITUTION.sub(UNKNOWN, script)]))
    for command in [Command([], [UNKNOWN], [], "")] if commands is None else commands:
        if command.program in _WRAPPERS:
            words = [word for word in command.words[1:] if not re.match(r"-|\d", word)]
            command = command._replace(words=words)
        if command.program == "uv":
            command = command._replace(words=_run_by_uv(command.words) or command.words)
        elif command.program in ("poetry", "pipenv") and command.words[1:2] == ["run"] and command.words[2:]:
            command = command._replace(words=command.words[2:])
        flag = next((at for at, word in enumerate(command.words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)
        if command.program in SHELLS and flag and depth < _MOST_DEPTH:
            yield from _commands(command.words[flag + 1], depth + 1)
        else:
            yield command


def _run_by_uv(words: list[str]) -> list[str] | None:
    """What `uv run` starts, which joins the recording."""
    operands = [
        at
        for at, word in enumerate(words)
        if at and not word.startswith("-") and not _UV_OPTION_WITH_VALUE.fullmatch(words[at - 1])
    ]
    if len(operands) < 2 or words[operands[0]] != "run":
        return None
    start = operands[1]
    return words[start:] if _UV_RUNS_PYTHON.isdisjoint(words[:start]) else ["python", *words[start:]]
