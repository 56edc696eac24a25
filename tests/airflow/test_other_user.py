"""Only the task's own user can hand events over. tests/versions runs real tasks with `run_as_user`."""

import contextlib
import os
import socket
import threading
import uuid

import pytest

from contrail.airflow.events import other_user, running_tasks
from contrail.delivery import handover
from contrail.support.errors import ContrailError


@contextlib.contextmanager
def serving(user_id, home, monkeypatch):
    offer, is_over = f"{os.geteuid() + 1}:contrail-{uuid.uuid4()}", threading.Event()
    monkeypatch.setenv("AIRFLOW_HOME", str(home))
    monkeypatch.setenv(handover.VARIABLE, offer)
    monkeypatch.setattr(other_user, "_CHECK_SECONDS", 0.05)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(handover.address(offer))
        listener.listen()
        server = threading.Thread(target=other_user._serve, args=(listener, user_id, lambda: not is_over.is_set()))
        server.start()
        try:
            yield
        finally:
            is_over.set()
            server.join()


def test_a_record_that_was_handed_over_is_locked_until_the_task_is_gone(tmp_path, monkeypatch):
    with serving(os.geteuid(), tmp_path, monkeypatch):
        (descriptor,) = handover.request("open a record")
    os.write(descriptor, b"{}")
    assert not running_tasks.any_were_killed()
    os.close(descriptor)
    assert running_tasks.any_were_killed()


def test_any_other_user_gets_nothing(tmp_path, monkeypatch):
    with serving(os.geteuid() + 1, tmp_path, monkeypatch), pytest.raises((ContrailError, ConnectionError)):
        handover.request("open a record")
    assert list(tmp_path.iterdir()) == []
