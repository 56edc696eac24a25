"""The relay, with a shell script in the place of a program that reports."""

import json
import os
import subprocess
import threading
import time
import uuid

import pytest
from openlineage.client.serde import Serde

from contrail.airflow.events import running_tasks
from contrail.airflow.programs import relay
from tests.support.programs import wait_until

RUN = str(uuid.uuid4())


class Transport(list):
    def emit(self, event):
        self.append(Serde.to_dict(event))


def line(kind, **fields):
    event = {"eventType": kind, "eventTime": "2026-05-12T07:30:00Z", "producer": "test", "schemaURL": "test"}
    return json.dumps(event | fields | {"run": {"runId": RUN}, "job": {"namespace": "prod", "name": "model"}}) + "\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setattr(relay, "CHECK_SECONDS", 0.02)
    return tmp_path / "contrail"


def started(status=0, users=None):
    sent = Transport()
    opened = relay.Relay(sent if users is None else users, spool_only=sent)
    inbox, process = opened.new_inbox(), subprocess.Popen(["sh", "-c", f"exit {status}"])
    process.wait()
    opened.follow(inbox, "dbt-ol", process)

    def write(text):
        with open(inbox, "a") as file:
            file.write(text)

    return opened, sent, write


def kinds(events):
    return [event["eventType"] for event in events]


def test_whole_lines_are_passed_on_as_they_come_and_once(home):
    opened, sent, write = started()
    write(line("START") + line("COMPLETE")[:30])
    wait_until(lambda: list(home.glob("running/*")), "the open run's record", 10)
    assert kinds(sent) == ["START"]
    write(line("COMPLETE")[30:])
    assert opened.close() == []
    assert kinds(sent) == ["START", "COMPLETE"]
    assert list(home.glob("*/*")) == []


def test_a_bad_line_costs_only_itself():
    opened, sent, write = started()
    write("not JSON\n[]\n" + line("COMPLETE"))
    opened.close()
    assert kinds(sent) == ["COMPLETE"]


@pytest.mark.parametrize(
    ("status", "outputs", "ending"), [(0, [], "COMPLETE"), (1, [], "ABORT"), (0, [{"name": "orders"}], "ABORT")]
)
def test_open_runs_are_ended_and_a_write_is_never_taken_as_done(status, outputs, ending):
    opened, sent, write = started(status)
    write(line("START", outputs=outputs))
    opened.close()
    assert kinds(sent) == ["START", ending]
    assert not running_tasks.any_were_killed()


def test_a_backend_that_is_down_is_not_waited_for_at_each_event():
    class Down(Transport):
        def emit(self, event):
            super().emit(event)
            raise ConnectionError

    opened, spooled, write = started(users=(users := Down()))
    write(line("START") + line("RUNNING") + line("COMPLETE"))
    opened.close()
    assert (kinds(users), kinds(spooled)) == (["START"], ["RUNNING", "COMPLETE"])


def test_a_backend_that_hangs_is_left_behind(monkeypatch):
    class Hanging(Transport):
        def emit(self, event):
            super().emit(event)
            released.wait()

    released = threading.Event()
    monkeypatch.setattr(relay, "TRANSPORT_SECONDS", 0.5)
    opened, spooled, write = started(users=(users := Hanging()))
    write(line("START") + line("COMPLETE"))
    opened.close()
    released.set()
    assert (kinds(users), kinds(spooled)) == (["START"], ["COMPLETE"])


def test_a_program_that_wrote_nothing_is_named():
    assert started()[0].close() == ["dbt-ol"]


def test_only_the_inbox_of_a_dead_task_is_removed(home):
    living, sent, write = started()
    (home / "inbox/dead").mkdir()
    for folder in home.glob("inbox/*"):
        os.utime(folder, (time.time() - 60,) * 2)
    started()[0].close()
    assert not (home / "inbox/dead").exists()
    write(line("COMPLETE"))
    living.close()
    assert kinds(sent) == ["COMPLETE"]
