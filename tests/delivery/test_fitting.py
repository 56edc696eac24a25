"""Whatever a run's event holds, the store gets the run's datasets and its end."""

import json
import math
import sqlite3
import subprocess
import sys
import uuid

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openlineage.client.serde import Serde

from contrail.airflow.events import sending
from contrail.capture.observation import Observation
from contrail.capture.observed_facets import observation_facet
from contrail.capture.run_lineage import RunLineage
from contrail.delivery import fitting
from contrail.delivery.sender import Sender
from contrail.delivery.spool import LocalFolder, Spool
from contrail.model import events, facets
from contrail.model.gaps import Gap
from contrail.store import Store
from contrail.store.parse import entries, naming, summaries

SOURCE = {"namespace": "postgres://db:5432", "name": "shop.raw.source"}


def table(name, columns):
    names = [f"column_{number}" for number in range(columns)]
    lineage = {"fields": {column: {"inputFields": [SOURCE | {"field": column}]} for column in names}}
    schema = {"fields": [{"name": column} for column in names]}
    return SOURCE | {"name": name, "facets": {"schema": schema, "columnLineage": lineage}}


def ended(outputs, **run_facets):
    observation = facets.facet(facets.OBSERVATION, coverage="full", reasons=[])
    return {
        "eventType": "COMPLETE",
        "eventTime": "2026-05-12T07:30:00+00:00",
        "producer": facets.PRODUCER,
        "run": {"runId": str(uuid.uuid4()), "facets": {facets.OBSERVATION: observation, **run_facets}},
        "job": {"namespace": "etl", "name": "wide"},
        "inputs": [SOURCE],
        "outputs": outputs,
    }


def wide(tables=40, columns=400):
    return ended([table(f"shop.mart.t{number}", columns) for number in range(tables)])


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


def stored(sent):
    """What the store makes of one run's events."""
    return summaries.combine([entries.read_entry(fitting.encode(event), naming.standard()).summary for event in sent])


def assert_whole(sent, event, coverage="full"):
    assert [each["eventType"] for each in sent] == ["RUNNING"] * (len(sent) - 1) + ["COMPLETE"]
    got, wanted = stored(sent), stored([event])
    assert (got.reads.keys(), got.writes.keys(), got.coverage) == (wanted.reads.keys(), wanted.writes.keys(), coverage)
    assert (got.writes == wanted.writes) == (coverage == "full")


def test_an_acceptable_event_stays_as_it_is():
    event = wide()
    assert fitting.fit(event) == [event]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(0, 60), min_size=1, max_size=120), st.integers(12_000, 60_000))
def test_the_parts_of_an_event_add_up_to_it(widths, max_bytes):
    event = ended([table(f"shop.mart.t{number}", width) for number, width in enumerate(widths)])
    parts = fitting.fit(event, max_bytes=max_bytes)
    assert max(len(fitting.encode(part)) for part in parts) <= max_bytes
    assert_whole(parts, event)


def test_more_datasets_than_an_event_may_name_are_spread(monkeypatch):
    event = wide(25, 1)
    with monkeypatch.context() as patched:
        patched.setattr(events, "MAX_DATASETS", 10)
        parts = fitting.fit(event)
    assert [len(part["inputs"] + part["outputs"]) for part in parts] == [10, 10, 6]
    assert_whole(parts, event)


@pytest.mark.parametrize("name", ["x" * 9000, "a\0b", "caf\udce9", "\udce9" * 3000])
def test_names_that_no_store_takes_stay_apart_and_keep_their_columns(name):
    event = json.loads(json.dumps(wide(1, 1)).replace('"shop.raw.source"', json.dumps(name + "1")))
    event["inputs"].append(SOURCE | {"name": name + "2"})
    event["job"]["name"] = name
    summary = stored(fitting.fit(event))
    (output,) = summary.writes.values()
    assert (len(summary.reads), summary.coverage, bool(output.mapping_id)) == (2, "full", True)


def test_an_empty_name_gets_one():
    (event,) = fitting.fit(ended([{"namespace": "", "name": ""}]))
    assert event["outputs"] == [{"namespace": "unnamed", "name": "unnamed"}]


@pytest.mark.parametrize("facet", [{"text": "x" * (17 << 20)}, nested(300)], ids=["huge", "deep"])
@pytest.mark.parametrize("owner", ["run", "job", "output"])
def test_a_facet_that_cannot_be_stored_costs_only_itself(facet, owner):
    event = wide(2, 30)
    wanted = stored([event]).writes
    (event["outputs"][0] if owner == "output" else event[owner]).setdefault("facets", {})["custom"] = facet
    summary = stored(fitting.fit(event))
    assert (summary.writes, summary.coverage) == (wanted, "partial")


def holding_itself():
    facet = {}
    facet["self"] = facet
    return facet


@pytest.mark.parametrize("stated", [{"custom": holding_itself()}, {"custom": nested(150)}, ["no", "facets"]])
def test_a_stated_dataset_outlasts_its_facets(stated):
    lineage = RunLineage(Observation())
    lineage.state("outputs", SOURCE | {"facets": stated})
    lineage.state("outputs", table("shop.mart.t", 2))
    event = lineage.add_to(ended([]), lambda sql, dialect: sql)
    assert [sorted(output["facets"]) for output in event["outputs"]] == [[], ["columnLineage", "schema"]]
    told = event["run"]["facets"]
    assert "extractionError" in told or told[facets.OBSERVATION]["reasons"] == ["a stated facet could not be sent"]


def test_a_spool_that_is_nearly_full_takes_the_datasets_and_the_end(tmp_path):
    spool, event, sent = Spool(LocalFolder(tmp_path), max_bytes=500_000), wide(), []
    spool.put(event)
    spool.drain(lambda lines: sent.extend(map(json.loads, lines)))
    assert_whole(sent, event, "partial")


def test_a_proxy_that_takes_one_megabyte_gets_everything(monkeypatch):
    def post(url, content, **_):
        if len(content) > 1 << 20:
            return httpx.Response(413)
        sent.extend(json.loads(content))
        return httpx.Response(204)

    event, sent = wide(), []
    monkeypatch.setattr(httpx, "post", post)
    Sender("http://127.0.0.1:1", None, 1).commit([fitting.encode(event)])
    assert_whole(sent, event)


def through_a_proxy(parts, is_refused, tmp_path, monkeypatch):
    """The state, the coverage and the number of outputs that a store behind it gives the run, and its reasons."""

    def post(url, content, **_):
        if is_refused(content):
            return httpx.Response(413)
        sent.extend(json.loads(content))
        return httpx.Response(204)

    sent = []
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setattr(httpx, "post", post)
    for part in parts:
        Sender("http://127.0.0.1:1", None, 1).commit([fitting.encode(part)])
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        store.ingest([fitting.encode(event) for event in sent])
    with sqlite3.connect(tmp_path / "store.db") as db:
        ((state, coverage),) = db.execute("SELECT state, coverage FROM contrail_runs")
        ((reasons,),) = db.execute("SELECT reasons FROM contrail_jobs")
    return (state, coverage, len(stored(sent).writes)), reasons


@pytest.mark.parametrize("max_bytes", [fitting.STORE_BYTES, 900_000], ids=["split on its way", "split in the spool"])
@pytest.mark.parametrize(
    "is_refused",
    [
        lambda body: len(body) > 200_000,
        lambda body: len(body) > 500_000 or (b"mart.t3" in body and b"column_1" in body),
        lambda body: len(body) > 500_000 or b"bulky" in body,
    ],
    ids=["a dataset that no part holds", "a leading part", "the last part"],
)
def test_a_run_is_partial_and_ends_whichever_part_a_proxy_refuses(max_bytes, is_refused, tmp_path, monkeypatch):
    event = ended([*wide(12)["outputs"], table("shop.mart.widest", 2_000)], bulky={"text": "x"})
    parts = fitting.fit(event, max_bytes=max_bytes)
    assert through_a_proxy(parts, is_refused, tmp_path, monkeypatch)[0] == ("COMPLETED", "partial", 13)


def test_a_refused_part_keeps_the_runs_other_gaps(tmp_path, monkeypatch):
    event = wide(12)
    event["run"]["facets"][facets.OBSERVATION] = observation_facet([Gap("ran psql")], saw_data=True)
    parts = fitting.fit(event, max_bytes=200_000)
    _, reasons = through_a_proxy(parts, lambda body: b"column_1" in body, tmp_path, monkeypatch)
    assert "ran psql" in reasons and fitting.REFUSED in reasons


@pytest.mark.parametrize(
    ("most_bytes", "deadline", "coverage"),
    [(1 << 20, math.inf, "full"), (300_000, math.inf, "full"), (1e9, 0, "partial")],
)
def test_the_users_transport_gets_what_it_can_take_in_time(most_bytes, deadline, coverage):
    def emit(part):
        text = Serde.to_json(part)
        if len(text) > most_bytes:
            raise ValueError("message too large")
        sent.append(json.loads(text))

    event, sent = wide(20, 400), []
    sending.to_transport(emit, event, None, deadline)
    assert_whole(sent, event, coverage)


TRACKING = """
import contrail
facets = {"documentation": {"description": "x" * 1_000_000}}
contrail.track(outputs=[{"namespace": "kafka://broker", "name": f"t{n}", "facets": facets} for n in range(18)])
contrail.track(inputs=[{"namespace": "kafka://broker", "name": "a\\0" + "b" * 9000}])
"""


def test_contrail_run_stores_a_run_that_no_one_event_could_hold(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    (tmp_path / "job.py").write_text(TRACKING)
    url = f"sqlite:///{tmp_path}/store.db"
    subprocess.run([sys.executable, "-m", "contrail", "run", "--store", url, tmp_path / "job.py"], check=True)
    with Store(url) as store:
        sent = [json.loads(event) for event in store.events()]
    (end,) = (event for event in sent if event["eventType"] == "COMPLETE")
    assert (len(end["inputs"]), len(end["outputs"])) == (1, 18)
    assert sum("documentation" in output.get("facets", {}) for each in sent for output in each.get("outputs", ())) == 18
    assert end["run"]["facets"][facets.OBSERVATION]["coverage"] == "full"
