"""SFTP through asyncssh, at the class that sends its requests. All else that SSH can do is a gap."""

import os
from typing import Any

from contrail.capture import recorder
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.storage.file_servers import Session, report_remote_command, report_tunnel
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

# The flags of an open request in version 3 of the protocol
_READ = 0x01
_WRITE = 0x02
_TRUNCATE = 0x10

_sessions: WeakMap[Session] = WeakMap()


def _session_of(handler: Any) -> Session:
    session = _sessions.get(handler)
    if session is None:
        address, port = handler._writer.get_extra_info("peername")[:2]
        host = handler._writer.get_extra_info("host") or address
        session = _sessions[handler] = Session("sftp", host, handler._writer.get_extra_info("port") or port)
    return session


def _asking_folder(request: Function) -> Function:
    async def request_and_ask(handler: Any, *args: Any, **kwargs: Any) -> Any:
        result = await request(handler, *args, **kwargs)
        if recording := recorder.active():
            with recorder.contained("asking an SFTP server for its folder"):
                session = _session_of(handler)
                if session.needs_folder(*args):
                    names, _ = await handler.realpath(b".")
                    session.learn_folder(recording, os.fsdecode(names[0].filename))
        return result

    return request_and_ask


def _opened(recording: Recording, call: Call) -> None:
    handler, path, flags = call.args[:3]
    if flags & _READ and not flags & _TRUNCATE:
        _session_of(handler).opened(recording, path, "r")
    if flags & _WRITE:
        _session_of(handler).opened(recording, path, "w" if flags & _TRUNCATE else "a")


def _renamed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).renamed(recording, call.args[1], call.args[2])


def _removed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).removed(recording, call.args[1])


def _unfollowed(recording: Recording, call: Call) -> None:
    scope = [_session_of(call.args[0]).namespace]
    recording.gap("made a link over SFTP, or used its version 5 or 6", "library", "asyncssh", scope)


def _session_begun(recording: Recording, call: Call) -> None:
    if call.argument(3, "subsystem") != "sftp":
        report_remote_command(recording, "asyncssh")


def _forwarded(recording: Recording, call: Call) -> None:
    report_tunnel(recording, "asyncssh")


_HANDLER = "asyncssh.sftp:SFTPClientHandler"
_WITH_PATHS = {"open": _opened, "rename": _renamed, "posix_rename": _renamed, "remove": _removed}

PROBE = Probe(
    hooks=[
        *(wrap(f"{_HANDLER}.{name}", _asking_folder) for name in _WITH_PATHS),
        *(observe(f"{_HANDLER}.{name}", observer) for name, observer in _WITH_PATHS.items()),
        *(observe(f"{_HANDLER}.{name}", _unfollowed) for name in ("open56", "symlink", "link")),
        observe("asyncssh.channel:SSHClientChannel.create", _session_begun),
        observe("asyncssh.channel:SSHTCPChannel.connect", _forwarded),
        observe("asyncssh.channel:SSHUNIXChannel.connect", _forwarded),
        observe("asyncssh.channel:SSHTunTapChannel.open", _forwarded, optional=True),
        observe("asyncssh.connection:SSHClientConnection.create_server", _forwarded),
        observe("asyncssh.connection:SSHClientConnection.create_unix_server", _forwarded),
        observe("asyncssh.connection:SSHServerConnection", _forwarded),
    ],
    reads=[f"{_HANDLER}._writer"],
    connections=["asyncssh"],
    own_files=["asyncssh.misc", "asyncssh.config"],
)
