"""SFTP through paramiko, and so Airflow's SFTP hook and operator. All else that SSH can do is a gap."""

from typing import Any

from contrail.capture import buffers, recorder
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Probe, observe, wrap
from contrail.capture.probes.storage.file_servers import RemotePath, Session, report_remote_command, report_tunnel
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap
from contrail.model.lineage import FileId

_SETTINGS_READERS = ("client", "config", "hostkeys", "pkey", "rsakey", "ecdsakey", "ed25519key", "dsskey")

_servers: WeakMap[tuple[str, int]] = WeakMap()
"""The host and port that each transport was asked to reach. Its socket knows only an IP address, or a proxy."""
_sessions: WeakMap[Session] = WeakMap()


def _connecting(connect: Function) -> Function:
    def connect_noted(client: Any, *args: Any, **kwargs: Any) -> Any:
        result = connect(client, *args, **kwargs)
        with recorder.guarded("watching an SSH connection"):
            call = Call(args, kwargs, result)
            _servers[client.get_transport()] = (call.argument(0, "hostname"), call.argument(1, "port") or 22)
        return result

    return connect_noted


def _session_of(sftp: Any) -> Session:
    session = _sessions.get(sftp)
    if session is None:
        transport = sftp.get_channel().get_transport()
        server = _servers.get(transport)
        if server is None:
            address, port = transport.getpeername()[:2]
            server = (transport.hostname or address, port)
        session = _sessions[sftp] = Session("sftp", *server)
    return session


def _asking_folder(method: Function) -> Function:
    def call_and_ask(sftp: Any, *args: Any, **kwargs: Any) -> Any:
        result = method(sftp, *args, **kwargs)
        if recording := recorder.active():
            # Not a guard, under which the task's time-out would wait for the server.
            with recorder.contained("asking an SFTP server for its folder"):
                session = _session_of(sftp)
                paths = [*args, *kwargs.values()]
                if method.__name__ == "open":
                    paths = [Call(args, kwargs, result).argument(0, "filename")]
                if session.needs_folder(*paths):
                    session.learn_folder(recording, sftp.getcwd() or sftp.normalize("."))
        return result

    return call_and_ask


def _folder_changed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).changed_folder(call.argument(1, "path"))


def _file(call: Call, path: RemotePath) -> FileId:
    return _session_of(call.args[0]).file(path)


def _opened(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).opened(recording, call.argument(1, "filename"), call.argument(2, "mode") or "r")
    buffers.received(recording, _file(call, call.argument(1, "filename")), call.result)


def _downloaded(recording: Recording, call: Call) -> None:
    buffers.report_download(recording, _file(call, call.argument(1, "remotepath")), call.argument(2, "fl"))


def _uploaded(recording: Recording, call: Call) -> None:
    buffers.report_upload(recording, call.argument(1, "fl"), _file(call, call.argument(2, "remotepath")))


def _renamed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).renamed(recording, call.argument(1, "oldpath"), call.argument(2, "newpath"))


def _removed(recording: Recording, call: Call) -> None:
    _session_of(call.args[0]).removed(recording, call.argument(1, "path"))


def _linked_or_cut(recording: Recording, call: Call) -> None:
    recording.gap("linked or cut a file over SFTP", "library", "paramiko", [_session_of(call.args[0]).namespace])


def _ran(recording: Recording, call: Call) -> None:
    report_remote_command(recording, "paramiko")


def _subsystem_started(recording: Recording, call: Call) -> None:
    if call.argument(1, "subsystem") != "sftp":
        report_remote_command(recording, "paramiko")


def _channel_opened(recording: Recording, call: Call) -> None:
    if call.argument(1, "kind") != "session":
        report_tunnel(recording, "paramiko")


_WITH_PATHS = {
    **dict.fromkeys(("open", "file"), _opened),
    **dict.fromkeys(("rename", "posix_rename"), _renamed),
    **dict.fromkeys(("remove", "unlink"), _removed),
}

PROBE = Probe(
    hooks=[
        wrap("paramiko:SSHClient.connect", _connecting),
        *(wrap(f"paramiko:SFTPClient.{name}", _asking_folder) for name in _WITH_PATHS),
        *(observe(f"paramiko:SFTPClient.{name}", observer) for name, observer in _WITH_PATHS.items()),
        observe("paramiko:SFTPClient.chdir", _folder_changed),
        observe("paramiko:SFTPClient.getfo", _downloaded),
        observe("paramiko:SFTPClient.putfo", _uploaded),
        observe("paramiko:SFTPClient.symlink", _linked_or_cut),
        observe("paramiko:SFTPClient.truncate", _linked_or_cut),
        observe("paramiko:Channel.exec_command", _ran),
        observe("paramiko:Channel.invoke_shell", _ran),
        observe("paramiko:Channel.invoke_subsystem", _subsystem_started),
        observe("paramiko:Transport.open_channel", _channel_opened),
        observe("paramiko:Transport.request_port_forward", _channel_opened),
        observe("paramiko:Transport.start_server", _channel_opened),
    ],
    connections=["paramiko"],
    own_files=[f"paramiko.{module}" for module in _SETTINGS_READERS],
    fsspec_protocols=["sftp", "ssh"],
)
