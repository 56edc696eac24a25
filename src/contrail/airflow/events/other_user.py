"""Take the events of a task with `run_as_user`, which may write neither the spool nor the folder of running tasks.

Before Airflow calls sudo, it starts this module as a program. That keeps the rights and the settings of Airflow's user,
answers only the task's user, whom the kernel vouches for, and ends with the task.
"""

import contextlib
import json
import os
import pwd
import socket
import struct
import sys
from collections.abc import Callable

from contrail.airflow.events import routes, running_tasks, scheduler_upkeep
from contrail.capture.recorder import contained
from contrail.delivery import background, dispatch, handover
from contrail.model.facets import Json

_CREDENTIALS = struct.Struct("iII")
_CHECK_SECONDS = 1


def prepare_for(user: str) -> None:
    """Call this in the process that is about to run a task as `user`, and that lives as long as the task does."""
    user_id = int(user[1:]) if user.startswith("#") else pwd.getpwnam(user).pw_uid
    if user_id == os.geteuid():
        return
    offer = f"{user_id}:contrail-{os.urandom(12).hex()}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(handover.address(offer))
        listener.listen()
        descriptor = listener.fileno()
        background.start(__name__, str(descriptor), str(user_id), str(os.getpid()), pass_fds=[descriptor]).wait()
    os.environ[handover.VARIABLE] = offer


def _serve(listener: socket.socket, user_id: int, is_needed: Callable[[], bool]) -> None:
    listener.settimeout(_CHECK_SECONDS)
    while is_needed():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        with connection, contained("taking an event from another user"):
            if _user_of(connection) == user_id:
                _answer(connection)


def _user_of(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    _, user_id, _ = _CREDENTIALS.unpack(credentials)
    return int(user_id)


def _answer(connection: socket.socket) -> None:
    connection.settimeout(handover.WAIT_SECONDS)
    with connection.makefile("rb") as lines:
        request: Json = json.loads(lines.readline())
    with contextlib.ExitStack() as opened:
        descriptors = []
        match request["action"]:
            case "open a record":
                # The lock belongs to the open file, so it lasts for as long as the task keeps its copy.
                descriptors.append(opened.enter_context(running_tasks.new_file()).fileno())
            case "spool":
                dispatch.spool_event(request["event"])
            case "send":
                dispatch.dispatch(request["event"], on_worker=bool(routes.remote_executor()))
            case "send the spool":
                dispatch.send_batch()
        socket.send_fds(connection, [b"."], descriptors)


def _is_running(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # it has become sudo
        return True
    return True


def _main(descriptor: int, user_id: int, process_id: int) -> None:
    if os.fork():  # so that the task has no child that it does not know of
        os._exit(0)
    with socket.socket(fileno=descriptor) as listener:
        _serve(listener, user_id, lambda: _is_running(process_id))
    scheduler_upkeep.end_killed_tasks()  # on a worker whose tasks all run as other users, nobody else can


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
