"""Answers that a real API server gives only now and then. `test_scheduler.py` runs against a real one."""

import functools
import importlib

import httpx
import pytest

from contrail.storage.connections import Connection
from contrail.xcom.errors import XComError

RUN = ("dag", "run")
ENTRY = {"task_id": "task", "map_index": -1, "key": "key", "timestamp": "2024-01-01T00:00:00Z"}
GONE = httpx.Response(404, json={"detail": "The DagRun was not found"})
ANSWERS = {
    "version": {"version": "3.3.2"},
    "dags/dag": {"dag_id": "dag"},
    "dags/dag/dagRuns/run": {"state": "success"},
    "dags/dag/dagRuns/run/taskInstances": {"task_instances": []},
    "dags/dag/dagRuns/run/taskInstances/~/xcomEntries": {"xcom_entries": [ENTRY], "total_entries": 1},
    "dags/dag/dagRuns/run/taskInstances/task/xcomEntries/key": {"value": "stored"},
}


@pytest.fixture
def snapshot(monkeypatch):
    api = importlib.import_module("contrail.airflow.xcom.api")

    def take(changes, run=RUN):
        def answer(request):
            found = (ANSWERS | changes)[request.url.path.removeprefix("/api/v2/")]
            return found if isinstance(found, httpx.Response) else httpx.Response(200, json=found)

        monkeypatch.setattr(httpx, "Client", functools.partial(httpx.Client, transport=httpx.MockTransport(answer)))
        return api.ApiRows(Connection("api", password="token", url="http://127.0.0.1")).snapshot({run})

    return take


def test_finished_run_is_covered(snapshot):
    found = snapshot({})
    assert (found.covered, [row.stored for row in found.rows]) == ({RUN}, ["stored"])


@pytest.mark.parametrize(
    "changes",
    [
        {"dags/dag": GONE},
        {"dags/dag/dagRuns/run": {"state": "running"}},
        {"dags/dag/dagRuns/run/taskInstances": {"task_instances": [{"state": "running"}]}},
        {"dags/dag/dagRuns/run/taskInstances/~/xcomEntries": {"xcom_entries": [ENTRY], "total_entries": 2}},
        {"version": {"version": "3.4.0b2"}},
    ],
    ids=["unknown DAG", "running", "running task", "shifting pages", "hidden tries"],
)
def test_run_whose_rows_may_be_missing_is_not_covered(snapshot, changes):
    assert snapshot(changes).covered == set()


@pytest.mark.parametrize("run_id", ["a/b", "~", ".."])
def test_run_that_a_url_cannot_name_is_not_taken_for_deleted(snapshot, run_id):
    assert snapshot({}, ("dag", run_id)).covered == set()


@pytest.mark.parametrize(
    "response",
    [
        httpx.Response(403, json={"detail": "Forbidden"}),
        httpx.Response(404, html="<h1>not found</h1>"),
        httpx.Response(404, json={"detail": "Not Found"}),
        httpx.Response(200, html="<h1>Sign in</h1>"),
        httpx.Response(503, json={}),
    ],
)
def test_answer_that_is_not_airflows_own_stops_the_listing(snapshot, response):
    with pytest.raises(XComError, match="dags/dag/dagRuns/run"):
        snapshot({"dags/dag/dagRuns/run": response})
