"""Notice connections that no probe understands, so that such a task never looks as if it touched nothing."""

import _socket as socket  # the `socket` module would load several more into every child
import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any
from weakref import WeakSet, ref

from contrail.capture import callers, recorder, reports
from contrail.capture.http.clients import HTTP_CLIENTS
from contrail.capture.patching import Function
from contrail.capture.probe import Probe, attached, wrap
from contrail.capture.probes.network import destinations
from contrail.capture.recording import Recording
from contrail.model.gaps import Gap

MAX_SOCKETS = 100_000

_PLUMBING = frozenset({"contrail", "httpcore", "anyio", "aiohappyeyeballs", *HTTP_CLIENTS, *sys.stdlib_module_names})

_judged_inodes: set[int] = set()
"""The sockets that this recording has judged. TLS makes a new object of the same socket."""
_judged: set[ref[Any]] = set()
"""Their objects, which are quicker to know again. A `WeakSet` would run Python code for each look."""
_bound_inodes: set[int] = set()
_accepted: WeakSet[Any] = WeakSet()


def _begin(recording: Recording) -> None:
    for known in (_judged_inodes, _judged, _bound_inodes):
        known.clear()


def _report(recording: Recording, frame: FrameType | None, address: Any) -> None:
    """An address of None stands for anyone."""
    modules = callers.unexplained(frame)
    if modules is not None and not _is_a_librarys_own(frame):
        report_connection(recording, modules, destinations.at(address))


def _is_a_librarys_own(frame: FrameType | None) -> bool:
    return any(probe.is_own_connection(frame) for probe in attached if probe.is_own_connection)


def report_connection(recording: Recording, modules: list[str], systems: Iterable[str]) -> None:
    library = _library_among(modules)
    scope = dict.fromkeys([*systems, *destinations.behind(modules)])
    gap = Gap(f"used the network through {library or 'a socket'}", "connection", library, tuple(scope))
    recording.add(reports.Connected(gap, frozenset(modules)))


def _library_among(modules: list[str]) -> str | None:
    packages = [module.partition(".")[0] for module in modules]
    caller = next((package for package in packages if package not in _PLUMBING), "")
    is_library = "-packages/" in (getattr(sys.modules.get(caller), "__file__", None) or "")
    return caller if is_library and caller != "airflow" else None


def _inode(connection: socket.socket) -> int:
    try:
        return os.fstat(connection.fileno()).st_ino
    except OSError:  # the call that follows will tell the task that it is closed
        return 0


def _note_judged(connection: socket.socket) -> None:
    if len(_judged_inodes) >= MAX_SOCKETS:
        _judged_inodes.clear()
    _judged_inodes.add(_inode(connection))


def account_for(connection: Any) -> None:
    """Another probe reports all that goes through this socket."""
    if isinstance(connection, socket.socket):
        _judged.add(ref(connection, _judged.discard))
    elif hasattr(connection, "fileno"):  # a layer of TLS around one
        with recorder.guarded("watching a socket"):
            _note_judged(connection)


def _on_connect(recording: Recording, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    # Programs connect a datagram socket only to learn their own address, so that one counts when it carries data.
    if connection.type != socket.SOCK_DGRAM:
        _note_judged(connection)
        _report(recording, caller, address)


def _on_send_to(recording: Recording, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if address is None:
        _first_use(recording, caller, connection)
    else:
        _note_judged(connection)
        _report(recording, caller, address)


def _on_bind(recording: Recording, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if not _is_a_librarys_own(caller):
        _bound_inodes.add(_inode(connection))


def _judging_first_use(transfer: Function) -> Function:
    """No event tells of a connection that was opened before the task began, and is kept alive."""

    def transfer_judged(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        if recorder.current and ref(connection) not in _judged and (recording := recorder.active()):
            with recorder.guarded("watching a socket"):
                _judged.add(ref(connection, _judged.discard))
                _first_use(recording, sys._getframe().f_back, connection)
        return transfer(connection, *args, **kwargs)

    return transfer_judged


def _first_use(recording: Recording, caller: FrameType | None, connection: socket.socket) -> None:
    inode = _inode(connection)
    if not inode or inode in _judged_inodes or connection in _accepted:
        return
    _note_judged(connection)
    try:
        peer = connection.getpeername()
    except OSError:
        if connection.type == socket.SOCK_DGRAM:  # it receives from anyone
            _report(recording, caller, None)
        return
    if peer:  # an end of a `socketpair` has no name
        _report(recording, caller, peer)


def _accepting(accept: Function) -> Function:
    """A server is the task's work if the task has started it."""

    def accept_judged(server: Any) -> Any:
        connection, address = accept(server)
        _accepted.add(connection)
        if recording := recorder.active():
            with recorder.guarded("watching a socket"):
                _note_judged(connection)
                if _inode(server) in _bound_inodes:
                    _report(recording, sys._getframe().f_back, None)
        return connection, address

    return accept_judged


PROBE = Probe(
    hooks=[
        wrap("socket:getaddrinfo", destinations.remembering_names),
        wrap("socket:gethostbyname", destinations.remembering_names),
        wrap("socket:socket.accept", _accepting),
        *(
            wrap(f"socket:socket.{name}", _judging_first_use)
            for name in ("send", "sendall", "sendfile", "recv", "recv_into", "recvfrom", "recvfrom_into")
        ),
        *(wrap(f"ssl:SSLSocket.{name}", _judging_first_use) for name in ("send", "write", "read")),
    ],
    events={
        "socket.connect": _on_connect,
        "socket.sendto": _on_send_to,
        "socket.sendmsg": _on_send_to,
        "socket.bind": _on_bind,
    },
    on_start=_begin,
)
