"""Reach the spool from a task that runs as another user, through a process that Airflow's own user has started.

A request is one line of JSON on a socket of its own. The answer is one byte once the work is done, with an open file
where one was asked for. `contrail.airflow.events.other_user` is the other end.
"""

import json
import os
import socket

from contrail.model.facets import Json
from contrail.support.errors import ContrailError

VARIABLE = "CONTRAIL_HANDOVER"
"""Holds `<the task's user id>:<the socket's name>`."""
WAIT_SECONDS = 10


def is_offered() -> bool:
    return os.environ.get(VARIABLE, "").startswith(f"{os.geteuid()}:")


def address(offer: str) -> str:
    """An abstract socket, so that the task's user needs no right to any folder."""
    return "\0" + offer.partition(":")[2]


def request(action: str, event: Json | None = None) -> list[int]:
    """Returns the file descriptors that came with the answer."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(WAIT_SECONDS)
        connection.connect(address(os.environ[VARIABLE]))
        connection.sendall(json.dumps({"action": action, "event": event}).encode() + b"\n")
        answer, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    if not answer:
        raise ContrailError(f"Airflow's own user could not {action} for this task")
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors
