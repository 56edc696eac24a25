"""ftplib, and so Airflow's FTP hooks and `ftp://` URLs. A file has the same name with TLS and without."""

import sys
from typing import Any

from contrail.capture import buffers, recorder
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.storage.file_servers import Session
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

_MODES = {"RETR": "r", "STOR": "w", "APPE": "a"}
_CHANGE_FOLDER = frozenset({"CWD", "XCWD", "CDUP", "XCUP", "USER", "REIN"})
_FOLLOWED_IN = {
    **dict.fromkeys(_MODES, "ntransfercmd"),
    "RNTO": "rename",
    "STOU": None,  # the server chooses the name
    "SITE": None,
}
"""The commands that move data, and the method of ftplib's through which each is followed."""
_HARMLESS_SITE_COMMANDS = ("CHMOD", "UMASK", "IDLE", "UTIME", "HELP")

_sessions: WeakMap[Session] = WeakMap()


def _session_of(ftp: Any) -> Session:
    session = _sessions.get(ftp)
    if session is None:
        session = _sessions[ftp] = Session("ftp", ftp.host, ftp.port)
    return session


def _split(command: str) -> tuple[str, str]:
    verb, _, path = command.partition(" ")
    return verb.upper(), path


def _connecting(connect: Function) -> Function:
    def connect_anew(ftp: Any, *args: Any, **kwargs: Any) -> Any:
        welcome = connect(ftp, *args, **kwargs)
        with recorder.guarded("watching an FTP connection"):
            _sessions[ftp] = Session("ftp", ftp.host, ftp.port)
        return welcome

    return connect_anew


def _asking_folder(method: Function) -> Function:
    """The server answers nothing else during a transfer, so this asks first."""

    def ask_and_call(ftp: Any, *args: Any, **kwargs: Any) -> Any:
        needs_folder = False
        recording = recorder.active()
        if recording:
            with recorder.guarded("watching an FTP connection"):
                paths = [*args, *kwargs.values()]
                if method.__name__ == "ntransfercmd":
                    verb, path = _split(args[0] if args else kwargs["cmd"])
                    paths = [path] if verb in _MODES else []
                needs_folder = _session_of(ftp).needs_folder(*paths)
        if recording and needs_folder:
            folder = _working_folder(ftp)
            with recorder.guarded("watching an FTP connection"):
                _session_of(ftp).learn_folder(recording, folder)
        return method(ftp, *args, **kwargs)

    return ask_and_call


def _working_folder(ftp: Any) -> str:
    """A broken connection raises here, as it would have in the task's own command."""
    try:
        return str(ftp.pwd())
    except sys.modules["ftplib"].Error:
        recorder.gap("an FTP server did not tell its folder", "library", "ftplib", [_session_of(ftp).namespace])
        return "/"


def _command_sent(recording: Recording, call: Call) -> None:
    session = _session_of(call.args[0])
    verb, rest = _split(call.argument(1, "line"))
    if verb in _CHANGE_FOLDER:
        session.changed_folder(rest)
    if verb not in _FOLLOWED_IN or (verb == "SITE" and rest.upper().startswith(_HARMLESS_SITE_COMMANDS)):
        return
    if not _is_called_by(_FOLLOWED_IN[verb]):
        recording.gap(f"sent the FTP command {verb}", "library", "ftplib", [session.namespace])


def _is_called_by(method: str | None) -> bool:
    frame = sys._getframe().f_back
    while frame and (frame.f_code.co_name != method or frame.f_globals.get("__name__") != "ftplib"):
        frame = frame.f_back
    return frame is not None


def _transfer_begun(recording: Recording, call: Call) -> None:
    verb, path = _split(call.argument(1, "cmd"))
    if verb in _MODES:
        is_resumed = verb == "STOR" and call.argument(2, "rest")
        _session_of(call.args[0]).opened(recording, path, "a" if is_resumed else _MODES[verb])


def _downloaded(recording: Recording, call: Call) -> None:
    verb, path = _split(call.argument(1, "cmd"))
    held = getattr(call.argument(2, "callback"), "__self__", None)  # as in `file.write`
    if verb == "RETR" and not call.argument(4, "rest"):
        buffers.report_download(recording, _session_of(call.args[0]).file(path), held)


def _uploaded(recording: Recording, call: Call) -> None:
    verb, path = _split(call.argument(1, "cmd"))
    if verb == "STOR" and not call.argument(5, "rest"):
        buffers.report_upload(recording, call.argument(2, "fp"), _session_of(call.args[0]).file(path))


def _renamed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).renamed(recording, call.argument(1, "fromname"), call.argument(2, "toname"))


def _deleted(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).removed(recording, call.argument(1, "filename"))


PROBE = Probe(
    hooks=[
        wrap("ftplib:FTP.connect", _connecting),
        *(wrap(f"ftplib:FTP.{name}", _asking_folder) for name in ("ntransfercmd", "rename", "delete")),
        observe("ftplib:FTP.putcmd", _command_sent),
        observe("ftplib:FTP.ntransfercmd", _transfer_begun),
        observe("ftplib:FTP.retrbinary", _downloaded),
        observe("ftplib:FTP.storbinary", _uploaded),
        observe("ftplib:FTP.storlines", _uploaded),
        observe("ftplib:FTP.rename", _renamed),
        observe("ftplib:FTP.delete", _deleted),
    ],
    connections=["ftplib"],
    fsspec_protocols=["ftp"],
)
