"""Child processes: invite Pythons into the recording, and follow the other programs from their start to their end."""

import os
import shlex
import shutil
import weakref
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any

from contrail.capture import children, recorder
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, wrap
from contrail.capture.recording import Recording

if TYPE_CHECKING:
    from contrail.capture.programs.launches import Launch

_ENV_POSITION = 10
_CHILD_ARGUMENTS = [
    "args",
    "executable",
    "preexec_fn",
    "close_fds",
    "pass_fds",
    "cwd",
    "env",
    "startupinfo",
    "creationflags",
    "shell",
    "p2cread",
]
"""The first ones of `Popen._execute_child`, which is given them by position."""

_is_followed = ContextVar("contrail_is_followed", default=False)
"""Tells the handlers of audit events that a `Launch` has this start."""
_running: dict[tuple[int, int], "tuple[Launch, weakref.ref[Any]]"] = {}
"""By this process's id and the child's, since a fork inherits them."""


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


def _following(execute: Function) -> Function:
    """This is below `Popen.__init__`, so `process.args` and the task's errors keep what the task gave."""

    def execute_followed(process: Any, *args: Any) -> None:
        recording = recorder.active()
        if recording is None:
            execute(process, *args)
            return
        given = dict(zip(_CHILD_ARGUMENTS, args, strict=False))
        launch = None
        with recorder.guarded("preparing a child process"):
            launch = _prepare(recording, given)
        token = _is_followed.set(True)
        try:
            execute(process, *given.values(), *args[len(given) :])
        except BaseException:
            if launch:
                with recorder.guarded("following a child process"):
                    launch.abandon()
            raise
        finally:
            _is_followed.reset(token)
            if launch and launch.trace:
                launch.trace.handed_over()
        if launch:
            _running[os.getpid(), process.pid] = launch, weakref.ref(process)

    return execute_followed


def _launch(recording: Recording, words: list[str], folder: str, environment: dict[str, str]) -> "Launch":
    """Most child Pythons start no program, and so need not load the reader of commands."""
    from contrail.capture.programs.launches import Launch

    return Launch(recording, words, folder, environment)


def _prepare(recording: Recording, given: dict[str, Any]) -> "Launch | None":
    """It changes the `given` arguments so that the program's shells report."""
    is_one_word = isinstance(given["args"], str | bytes | os.PathLike)
    if not is_one_word:
        given["args"] = list(given["args"])
    words = [os.fsdecode(word) for word in ([given["args"]] if is_one_word else given["args"])]
    if given["shell"]:
        words = ["/bin/sh", "-c", *words]
    if given["executable"]:  # The first word is only what the program is told that it is called.
        words[0] = os.fsdecode(given["executable"])
    environment = _decoded(os.environ if given["env"] is None else given["env"])
    launch = _launch(recording, words, os.fsdecode(given["cwd"] or "."), environment)
    launch.input_file = _file_behind(given["p2cread"])
    if not launch.prepare():
        return None
    if launch.variables:
        if given["env"] is None:
            environment = children.invited(recording, environment)
        given["env"] = environment | launch.variables
    if launch.trace:
        given["pass_fds"] = (*given["pass_fds"], launch.trace.descriptor)
    if launch.words is not words:
        given.update(args=launch.words, shell=False, executable=None)
    return launch


def _decoded(environment: Mapping[Any, Any]) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in environment.items()}


def _file_behind(descriptor: int) -> str | None:
    link = f"/proc/self/fd/{descriptor}"
    return os.readlink(link) if os.path.isfile(link) else None


def _noting_input(communicate: Function) -> Function:
    def communicate_noted(process: Any, input: Any = None, *args: Any, **kwargs: Any) -> Any:
        launch, _ = _running.get((os.getpid(), process.pid), (None, None))
        if launch and isinstance(input, str | bytes):
            launch.note_input(input)
        return communicate(process, input, *args, **kwargs)

    return communicate_noted


def _noting_end(wait: Function) -> Function:
    def wait_noted(process: Any, *args: Any, **kwargs: Any) -> Any:
        status = wait(process, *args, **kwargs)
        if status is not None and _running:
            _ended(process.pid, status)
        return status

    return wait_noted


def _noting_end_in_asyncio(exited: Function) -> Function:
    def exited_noted(transport: Any, status: int) -> Any:
        _ended(transport.get_pid(), status)
        return exited(transport, status)

    return exited_noted


def _ended(pid: int, status: int) -> None:
    launch, _ = _running.pop((os.getpid(), pid), (None, None))
    if launch:
        _finish(launch, status)


def _finish(launch: "Launch", status: int | None) -> None:
    with recorder.guarded("following a child process"):
        if launch.recording is not recorder.current:
            launch.abandon()
        elif launch.trace and launch.trace.is_in_use() and status is not None:  # it has left work in the background
            launch.recording.before_end.append(lambda _: launch.finish(status))
        else:
            launch.finish(status)


def _finish_all(recording: Recording) -> None:
    for key, (launch, reference) in list(_running.items()):
        if key[0] == os.getpid() and _running.pop(key, None) is not None:
            _finish(launch, getattr(reference(), "returncode", None))


def _on_start(recording: Recording) -> None:
    recording.before_end.append(_finish_all)


def _following_system(system: Function) -> Function:
    def system_followed(command: Any) -> Any:
        recording = recorder.active()
        if recording is None or not isinstance(command, str | bytes):
            return system(command)
        launch = None
        with recorder.guarded("preparing a child process"):
            prepared = _launch(recording, ["/bin/sh", "-c", os.fsdecode(command)], ".", dict(os.environ))
            prepared.prepare()
            launch = prepared
            if launch.trace and launch.words[2] != os.fsdecode(command):
                os.set_inheritable(launch.trace.descriptor, True)
                exported = shlex.join(f"{name}={value}" for name, value in launch.variables.items())
                command = f"export {exported}; {launch.words[2]}" if exported else launch.words[2]
        token = _is_followed.set(launch is not None)
        status = None
        try:
            status = system(command)
            return status
        finally:
            _is_followed.reset(token)
            if launch and launch.trace:
                launch.trace.handed_over()
            if launch:
                _finish(launch, None if status in (None, -1) else os.waitstatus_to_exitcode(status or 0))

    return system_followed


def _on_popen(
    recording: Recording, caller: FrameType | None, program: Any, args: Any, folder: Any, environment: Any
) -> None:
    if _is_followed.get():
        return
    if isinstance(args, str | bytes | os.PathLike):
        args = [args]
    words = [os.fsdecode(word) for word in args]
    if not isinstance(program, int):  # The first word is only what the program is told that it is called.
        words[:1] = [os.fsdecode(program)]
    _launch(recording, words, os.fsdecode(folder or "."), _decoded(environment or os.environ)).report_unfollowed()


def _on_system(recording: Recording, caller: FrameType | None, script: str | bytes) -> None:
    _on_popen(recording, caller, "sh", ["sh", "-c", script], None, None)


def _on_spawn(
    recording: Recording, caller: FrameType | None, program: Any, args: Sequence[Any], environment: Any
) -> None:
    while caller and caller.f_globals.get("__name__") == __name__:
        caller = caller.f_back
    is_there = isinstance(program, int) or shutil.which(program)  # `execvp` tries each folder of the path
    if is_there and (not caller or caller.f_globals.get("__name__") != "subprocess"):
        _on_popen(recording, caller, program, args, None, environment)


PROBE = Probe(
    hooks=[
        wrap("subprocess:Popen.__init__", _inviting),
        wrap("subprocess:Popen._execute_child", _following),
        wrap("subprocess:Popen.communicate", _noting_input),
        wrap("subprocess:Popen.wait", _noting_end),
        wrap("subprocess:Popen.poll", _noting_end),
        wrap("asyncio.base_subprocess:BaseSubprocessTransport._process_exited", _noting_end_in_asyncio, optional=True),
        wrap("os:system", _following_system),
        wrap("os:execve", _inviting_by_position),  # `poetry run` ends in this
        wrap("os:posix_spawn", _inviting_by_position, optional=True),
        wrap("os:posix_spawnp", _inviting_by_position, optional=True),
    ],
    events={"subprocess.Popen": _on_popen, "os.system": _on_system, "os.posix_spawn": _on_spawn, "os.exec": _on_spawn},
    on_start=_on_start,
)
