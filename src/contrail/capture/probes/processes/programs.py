"""Child processes: invite Pythons into the recording, and say which other programs ran unseen."""

import os
import shutil
from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

from contrail.capture import children, file_names, locations, recorder, reports
from contrail.capture.fingerprint import script_files
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, wrap
from contrail.capture.recording import Recording
from contrail.model.lineage import Side
from contrail.shell.reader import read_command
from contrail.shell.scripts import ScriptsOnDisk
from contrail.shell.verdict import UNWATCHED_PYTHON, Verdict

_ENV_POSITION = 10


def _inviting_by_position(start: Function) -> Function:
    def start_invited(*args: Any, **kwargs: Any) -> Any:
        recording = recorder.active()
        if recording and len(args) == 3 and args[2] is not None:
            with recorder.guarded("preparing a child process"):
                args = (*args[:2], children.invited(recording, args[2]))
        return start(*args, **kwargs)

    return start_invited


def _inviting(start: Function) -> Function:
    def start_invited(process: Any, *args: Any, **kwargs: Any) -> None:
        if recorder.current is not None and len(args) <= _ENV_POSITION:
            recording = recorder.active()
            with recorder.guarded("preparing a child process"):
                chosen = kwargs.get("env")
                if recording and (chosen is not None or "PYTHONPATH" in os.environ):
                    kwargs["env"] = children.invited(recording, os.environ if chosen is None else chosen)
                elif not recording and chosen is None:
                    kwargs["env"] = os.environ
        start(process, *args, **kwargs)

    return start_invited


def _on_popen(
    recording: Recording, caller: FrameType | None, program: Any, args: Any, folder: Any, environment: Any
) -> None:
    if isinstance(args, str | bytes | os.PathLike):
        args = [args]
    words = [os.fsdecode(word) for word in args]
    if not isinstance(program, int):  # The first word is only what the program is told that it is called.
        words[:1] = [os.fsdecode(program)]
    _report(recording, _read(words, os.fsdecode(folder or "."), environment or {}))


def _on_system(recording: Recording, caller: FrameType | None, script: str | bytes) -> None:
    _report(recording, _read(["sh", "-c", os.fsdecode(script)], ".", {}))


def _on_spawn(
    recording: Recording, caller: FrameType | None, program: Any, args: Sequence[Any], environment: Any
) -> None:
    while caller and caller.f_globals.get("__name__") == __name__:
        caller = caller.f_back
    is_there = isinstance(program, int) or shutil.which(program)  # `execvp` tries each folder of the path
    if is_there and (not caller or caller.f_globals.get("__name__") != "subprocess"):
        _on_popen(recording, caller, program, args, None, environment)


def _read(words: list[str], folder: str, environment: Mapping[Any, Any]) -> Verdict:
    scripts = ScriptsOnDisk(environment.get("PATH"))
    reporting = [environment.get(children.SELF_REPORTING, "")]
    verdict = read_command(words, os.path.abspath(folder), scripts, reporting=reporting)
    if recorder.current and scripts.texts:  # they spell out the names of their files
        recorder.current.add(reports.Names(scripts.texts))
    if recorder.current:
        for path in script_files.of_command(words, os.path.abspath(folder), scripts):
            recorder.current.add(reports.UsedCode(path))
    return verdict


def _report(recording: Recording, verdict: Verdict) -> None:
    recording.add(reports.Concealed(verdict.values))
    for gap in dict.fromkeys(verdict.gaps):
        is_fit_to_show = gap.program == gap.subject or gap is UNWATCHED_PYTHON
        recording.gap(gap.reason, "program", gap.program if is_fit_to_show else None, gap.systems)
    for _ in range(verdict.pythons):
        recording.add(reports.PythonStarted())
    for path in verdict.reads:
        _suspect(recording, "inputs", path)
    for path in verdict.writes:
        _suspect(recording, "outputs", path)
    for source, target in verdict.copies:
        if os.path.isdir(target):
            target = os.path.join(target, os.path.basename(source))
        _suspect(recording, "outputs", target)


def _suspect(recording: Recording, side: Side, path: str) -> None:
    file = locations.local_file(path)
    if file and not file_names.is_never_data(file.name):
        recording.add(reports.Suspected(side, file, _time_and_size(path)))


def _time_and_size(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


PROBE = Probe(
    hooks=[
        wrap("subprocess:Popen.__init__", _inviting),
        wrap("os:execve", _inviting_by_position),  # `poetry run` ends in this
        wrap("os:posix_spawn", _inviting_by_position, optional=True),
        wrap("os:posix_spawnp", _inviting_by_position, optional=True),
    ],
    events={"subprocess.Popen": _on_popen, "os.system": _on_system, "os.posix_spawn": _on_spawn, "os.exec": _on_spawn},
)
