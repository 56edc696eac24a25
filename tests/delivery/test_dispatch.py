import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from contrail.delivery.dispatch import dispatch
from contrail.delivery.object_spool import remote_spool
from contrail.delivery.spool import Spool
from tests.support.programs import free_port, wait_until


class Handler(BaseHTTPRequestHandler):
    """A lineage server whose `mood` says how it answers."""

    def do_POST(self):
        server, events = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = server.mood, b"<html>Please log in</html>"
        if server.mood == "hanging":
            server.released.wait()
            return
        if server.mood == "well":
            assert (self.path, self.headers["Authorization"]) == ("/api/v1/lineage/batch", "Bearer letmein")
            failed = [
                {"index": i, "reason": "bad", "retriable": False} for i, e in enumerate(events) if e["n"] == "bad"
            ]
            status, body = 413 if {"n": "huge"} in events else 200, json.dumps({"failed_events": failed}).encode()
            server.received += [event["n"] for event in events if status == 200 and event["n"] != "bad"]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.mood, server.received, server.released = "well", [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
        monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", server.url)
        monkeypatch.setenv("AIRFLOW__CONTRAIL__TOKEN", "letmein")
        yield server
        server.released.set()
        server.shutdown()


def flush():
    return subprocess.run([sys.executable, "-m", "contrail", "flush"], capture_output=True, text=True)


@pytest.mark.parametrize("mood", ["down", "hanging", 401, 503, 302, 200])
def test_events_outlast_an_outage(server, mood, monkeypatch, caplog):
    server.mood = mood
    if mood == "down":
        monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", f"http://127.0.0.1:{free_port()}")
    dispatch({"n": 1})
    dispatch({"n": 2})
    assert Spool.from_settings().backlog().files == 2 and "keeps its events in the spool" in caplog.text

    server.mood = "well"
    monkeypatch.setenv("AIRFLOW__CONTRAIL__URL", server.url)
    assert flush().stdout == "Delivered 2 events.\n"
    assert server.received == [1, 2]


def test_an_idle_worker_sends_its_backlog_once_the_server_is_back(server, tmp_path):
    def retriers():
        # process_iter leaves out a process that ends while it is looked at.
        children = (each for each in psutil.process_iter(["ppid", "cmdline"]) if each.info["ppid"] == os.getpid())
        return [each for each in children if "retrier" in " ".join(each.info["cmdline"] or ())]

    server.mood = 503
    for n in (1, 2, 3):
        dispatch({"n": n}, on_worker=True)
    wait_until(lambda: len(retriers()) == 1, "one process to stay", timeout=60)
    server.mood = "well"
    wait_until(lambda: not retriers(), "that process to end", timeout=60)
    assert (server.received, Spool.from_settings().backlog().files) == ([1, 2, 3], 0)


def test_flush_names_the_cause(server):
    server.mood = 401
    dispatch({"n": 1})
    result = flush()
    assert (result.returncode, result.stderr) == (1, "Error: the server refused [contrail] token (HTTP 401)\n")


def test_a_refused_event_is_set_aside_and_blocks_no_other(server, tmp_path):
    for n in (1, "bad", "huge", 2):
        Spool.from_settings().put({"n": n})
    assert flush().returncode == 0
    assert server.received == [1, 2]
    kept = {json.loads(path.read_text())["n"] for path in (tmp_path / "contrail" / "spool").glob("*.refused.json")}
    assert kept == {"bad", "huge"}


def test_an_object_store_keeps_the_events_of_a_worker_that_vanishes(server, bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__CONTRAIL__SPOOL", f"s3://{bucket}/spool")
    server.mood = 503
    dispatch({"n": 1})
    wait_until(lambda: not Spool.from_settings().backlog().files, "the handover", timeout=60)
    assert remote_spool().backlog().files == 1

    server.mood = "well"
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "scheduler"))
    assert flush().returncode == 0
    assert (server.received, remote_spool().backlog().files) == ([1], 0)
