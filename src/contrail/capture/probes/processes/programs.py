"""Child processes: invite Pythons into the recording, and say which other programs ran unseen."""

import os
import re
import shutil
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from contrail.capture import children, locations, recorder
from contrail.capture.ledger import Ledger
from contrail.capture.locations import FileId
from contrail.capture.patching import Function, wrap
from contrail.shell.splitting import MAX_SCRIPT_CHARACTERS, MOVES_NO_DATA, PYTHON, SHELLS, Command, split_commands

_ENV_POSITION = 10
_MAX_SCRIPT_DEPTH = 3
_PLAIN_NAME = re.compile(r"[\w.+-]{1,60}")
_WRITING = (">", ">>", "1>", "1>>")
_READS_ITS_OPERANDS = frozenset({"cat", "zcat"})


def attach(subprocess: Any) -> None:
    wrap(subprocess.Popen, "__init__", _inviting)
    for name in ("execve", "posix_spawn", "posix_spawnp"):  # `poetry run` ends in the first
        wrap(os, name, _inviting_by_position)


def _inviting_by_position(start: Function) -> Function:
    def start_invited(*args: Any, **kwargs: Any) -> Any:
        if recorder.active() and len(args) == 3 and args[2] is not None:
            with recorder.guarded("preparing a child process"):
                args = (*args[:2], children.invited(args[2]))
        return start(*args, **kwargs)

    return start_invited


def _inviting(start: Function) -> Function:
    def start_invited(process: Any, *args: Any, **kwargs: Any) -> None:
        if recorder.ledger is not None and len(args) <= _ENV_POSITION:
            wanted = recorder.active() is not None
            with recorder.guarded("preparing a child process"):
                chosen = kwargs.get("env")
                if wanted and (chosen is not None or "PYTHONPATH" in os.environ):
                    kwargs["env"] = children.invited(os.environ if chosen is None else chosen)
                elif not wanted and chosen is None:
                    kwargs["env"] = os.environ
        start(process, *args, **kwargs)

    return start_invited


def _on_popen(ledger: Ledger, caller: FrameType | None, program: Any, args: Any, folder: Any, environment: Any) -> None:
    words = [os.fsdecode(word) for word in ([args] if isinstance(args, str | bytes | os.PathLike) else args)]
    self_reporting = (environment or {}).get(children.SELF_REPORTING)
    _ran(ledger, Command([], words, [], ""), os.path.abspath(os.fsdecode(folder or ".")), self_reporting)


def _on_system(ledger: Ledger, caller: FrameType | None, script: str | bytes) -> None:
    _ran(ledger, Command([], ["sh", "-c", os.fsdecode(script)], [], ""), os.getcwd())


def _on_spawn(ledger: Ledger, caller: FrameType | None, program: Any, args: Sequence[Any], environment: Any) -> None:
    while caller and caller.f_globals.get("__name__") == __name__:
        caller = caller.f_back
    is_there = isinstance(program, int) or shutil.which(program)  # `execvp` tries each folder of the path
    if is_there and (not caller or caller.f_globals.get("__name__") != "subprocess"):
        _on_popen(ledger, caller, program, args, None, environment)


def _ran(
    ledger: Ledger, command: Command, folder: str | None, self_reporting: str | None = None, depth: int = 0
) -> None:
    """`folder` is the command's working directory, or None where a script has moved to an unknown one."""
    program, arguments = command.program, command.words[1:]
    ledger.conceal([*arguments, *(assignment.partition("=")[2] for assignment in command.assignments)])
    if PYTHON.fullmatch(program):
        if arguments not in (["--version"], ["-V"]):
            ledger.python_started()
    elif program in SHELLS and depth < _MAX_SCRIPT_DEPTH and (commands := _shell_commands(arguments, folder)):
        for inner in commands:
            _ran(ledger, inner, folder, self_reporting, depth + 1)
            if inner.program == "cd":
                moved_to = _literal_path(inner.words[-1], folder) if len(inner.words) == 2 else None
                folder = moved_to.name if moved_to else None
    elif program not in MOVES_NO_DATA and program != self_reporting:
        if _is_python_script(command.words[0], folder):
            ledger.python_started()
        else:
            ledger.gap(f"ran {program}" if _PLAIN_NAME.fullmatch(program) else "ran a program")
    if depth and any("$(" in word or "`" in word for word in (*command.assignments, *command.words)):
        ledger.gap("ran a command inside another")
    if any("$" in word for operator, word in command.redirections if operator in _WRITING):
        ledger.gap("wrote to a file that a shell variable names")
    _infer_files(ledger, command, folder)


def _is_python_script(word: str, folder: str | None) -> bool:
    """Such as `dbt`. If the child's PATH leads to another program, that counts as a Python that was not watched."""
    path = shutil.which(os.path.join(folder or "", word) if "/" in word else word)
    if path is None or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as script:
        line = os.fsdecode(script.readline(256))
    return line.startswith("#!") and any(PYTHON.fullmatch(os.path.basename(part)) for part in line[2:].split())


def _shell_commands(arguments: list[str], folder: str | None) -> list[Command] | None:
    operands = [word for word in arguments if not word.startswith("-") and word != "pipefail"]
    if not operands:
        return None
    if any(re.fullmatch(r"-[a-z]*c", word) for word in arguments):
        return split_commands(operands[0])
    path = os.path.join(folder or "", operands[0])
    if not os.path.isfile(path):
        return None
    with open(path, errors="replace") as script:
        return split_commands(script.read(MAX_SCRIPT_CHARACTERS + 1))


def _infer_files(ledger: Ledger, command: Command, folder: str | None) -> None:
    """The files of `cp`, `mv`, `cat` and redirections, where the command spells them out."""
    operands = [_literal_path(word, folder) for word in command.words[1:] if not word.startswith("-")]
    reads = [_literal_path(word, folder) for operator, word in command.redirections if operator == "<"]
    writes = [_literal_path(word, folder) for operator, word in command.redirections if operator in _WRITING]
    if command.program in _READS_ITS_OPERANDS:
        reads += operands
    elif command.program in ("cp", "mv") and len(operands) > 1 and "-t" not in command.words:
        *sources, target = operands
        for source in filter(None, sources):
            reads.append(source)
            if target and os.path.isdir(target.name):
                writes.append(FileId("file", os.path.join(target.name, os.path.basename(source.name))))
            else:
                writes.append(target)
    for file in filter(None, reads):
        if locations.looks_like_data(file.name, written=False):
            ledger.suspect("inputs", file, _state(file))
    for file in filter(None, writes):
        if locations.looks_like_data(file.name, written=True):
            ledger.suspect("outputs", file, _state(file))


def _state(file: FileId) -> tuple[int, int] | None:
    try:
        status = os.stat(file.name)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _literal_path(word: str, folder: str | None) -> FileId | None:
    if not word or re.search(r"[$`*?{~\0]", word) or (folder is None and not os.path.isabs(word)):
        return None
    return locations.local_file(os.path.join(folder or "/", word))


AUDIT_EVENTS: dict[str, Callable[..., None]] = {
    "subprocess.Popen": _on_popen,
    "os.system": _on_system,
    "os.posix_spawn": _on_spawn,
    "os.exec": _on_spawn,
}
