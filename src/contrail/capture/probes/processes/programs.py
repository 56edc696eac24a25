"""Child processes: invite Pythons into the recording, and say which other programs ran unseen."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

from contrail.capture import children, locations, recorder
from contrail.capture.ledger import Ledger
from contrail.capture.observation import Side
from contrail.capture.patching import Function, wrap
from contrail.shell.reader import read_command
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.verdict import Verdict

_ENV_POSITION = 10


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
    if isinstance(args, str | bytes | os.PathLike):
        args = [args]
    words = [os.fsdecode(word) for word in args]
    if not isinstance(program, int):  # The first word is only what the program is told that it is called.
        words[:1] = [os.fsdecode(program)]
    _report(ledger, _read(words, os.fsdecode(folder or "."), environment or {}))


def _on_system(ledger: Ledger, caller: FrameType | None, script: str | bytes) -> None:
    _report(ledger, _read(["sh", "-c", os.fsdecode(script)], ".", {}))


def _on_spawn(ledger: Ledger, caller: FrameType | None, program: Any, args: Sequence[Any], environment: Any) -> None:
    while caller and caller.f_globals.get("__name__") == __name__:
        caller = caller.f_back
    is_there = isinstance(program, int) or shutil.which(program)  # `execvp` tries each folder of the path
    if is_there and (not caller or caller.f_globals.get("__name__") != "subprocess"):
        _on_popen(ledger, caller, program, args, None, environment)


def _read(words: list[str], folder: str, environment: Mapping[Any, Any]) -> Verdict:
    scripts = ScriptsOnDisk(environment.get("PATH"))
    reporting = [environment.get(children.SELF_REPORTING, "")]
    return read_command(words, os.path.abspath(folder), scripts, reporting=reporting)


def _report(ledger: Ledger, verdict: Verdict) -> None:
    ledger.conceal(verdict.values)
    for reason in dict.fromkeys(gap.reason for gap in verdict.gaps):
        ledger.gap(reason)
    for _ in range(verdict.pythons):
        ledger.python_started()
    for path in verdict.reads:
        _suspect(ledger, "inputs", path)
    for path in verdict.writes:
        _suspect(ledger, "outputs", path)
    for source, target in verdict.copies:
        if os.path.isdir(target):
            target = os.path.join(target, os.path.basename(source))
        _suspect(ledger, "outputs", target)


def _suspect(ledger: Ledger, side: Side, path: str) -> None:
    file = locations.local_file(path)
    if file and locations.looks_like_data(file.name, written=side == "outputs"):
        ledger.suspect(side, file, _time_and_size(path))


def _time_and_size(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


AUDIT_EVENTS: dict[str, Callable[..., None]] = {
    "subprocess.Popen": _on_popen,
    "os.system": _on_system,
    "os.posix_spawn": _on_spawn,
    "os.exec": _on_spawn,
}
