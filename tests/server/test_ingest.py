import gzip
import json

import pytest

from contrail.model.events import MAX_EVENT_BYTES
from contrail.server import batches, bodies
from tests.released import airflow_events
from tests.support.events import dataset, flows, run
from tests.support.server import fetch, send

ONE, BATCH = "/api/v1/lineage", "/api/v1/lineage/batch"
GZIP = {"Content-Encoding": "gzip"}
START, COMPLETE = run("load", 0, ["a"], ["b"])
TEXT = json.dumps(COMPLETE).encode()
STORED = {("a", "load", "b")}


def exported(client):
    return [json.loads(line) for line in client.get("/api/contrail/v1/events").content.splitlines()]


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (TEXT, {}),
        (TEXT, {"Content-Type": "Application/JSON; charset=UTF-8"}),
        (b"\xef\xbb\xbf" + json.dumps(COMPLETE, indent=2).replace("\n", "\r\n").encode() + b"\r\n", {}),
        (gzip.compress(TEXT), GZIP),
        (gzip.compress(TEXT[:50]) + gzip.compress(TEXT[50:]), {"Content-Encoding": "GZIP"}),
    ],
    ids=["bare", "typed", "saved on Windows", "gzip", "gzip in two members"],
)
def test_an_event_is_stored_whole_before_the_reply(client, body, headers):
    assert client.post(ONE, content=body, headers=headers).status_code == 200
    assert flows(client.store) == STORED
    assert exported(client) == [COMPLETE]


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"", {}, 400, "not valid JSON"),
        (b"[]", {}, 400, "not an OpenLineage event"),
        (TEXT.replace(b"load", b"lo\\u0000ad"), {}, 400, "NUL"),
        (TEXT.replace(b"load", b"x" * 250_000), {}, 400, "longer than"),
        (TEXT.replace(b"load", b"\\ud800"), {}, 400, "not valid JSON"),
        (b"[" * 100_000, {}, 400, "nested"),
        (TEXT, GZIP, 400, "not valid gzip"),
        (gzip.compress(TEXT)[:-9], GZIP, 400, "not valid gzip"),
        (TEXT, {"Content-Encoding": "br"}, 415, "gzip"),
        (TEXT, {"Content-Type": "text/plain"}, 415, "application/json"),
        (b" " * (MAX_EVENT_BYTES + 1), {}, 413, "16 MB"),
        (gzip.compress(b" " * (MAX_EVENT_BYTES + 1)), GZIP, 413, "16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(client, body, headers, status, cause):
    reply = client.post(ONE, content=body, headers=headers)
    assert (reply.status_code, cause in reply.json()["message"]) == (status, True)
    assert exported(client) == []
    assert client.app.state.intake.held == 0


def test_a_body_of_unstated_length_is_limited_too(client):
    assert client.post(BATCH, content=(b" " * (1 << 20) for _ in range(33))).status_code == 413


@pytest.mark.parametrize(
    "bad",
    [b"null", b"{}", b'{"a": NaN}', b'{"a": "\\ud800"}', b'{"a": "\xff"}', b'{"a": "\\"]"}', b"[" * 5000 + b"]" * 5000],
    ids=lambda bad: repr(bad[:14]),
)
def test_one_bad_event_never_spoils_its_batch(client, bad):
    reply = client.post(BATCH, content=b"[%s, %s,\n%s]" % (json.dumps(START).encode(), bad, TEXT)).json()
    assert reply["status"] == "partial_success"
    assert reply["summary"] == {"received": 3, "successful": 2, "failed": 1, "retriable": 0, "non_retriable": 1}
    assert [(each["index"], each["retriable"]) for each in reply["failed_events"]] == [(1, False)]
    assert exported(client) == [START, COMPLETE]


@pytest.mark.parametrize("body", [b"", TEXT, b"[" + TEXT, b'["]', b"[NaN] []"])
def test_a_batch_that_is_no_array_stores_nothing(client, body):
    assert client.post(BATCH, content=body).status_code == 400
    assert exported(client) == []


def test_a_batch_has_a_limit_of_events(client):
    assert client.post(BATCH, json=[0] * (batches.MAX_BATCH_EVENTS + 1)).status_code == 413


@pytest.mark.parametrize(
    ("events", "status", "successful", "failed"),
    [([], "success", 0, []), ([START, START], "success", 2, []), ([START, {}], "partial_success", 1, [1])],
)
def test_replies_to_batches_have_the_fields_of_openlineages_api(client, events, status, successful, failed):
    reply = client.post(BATCH, json=events).json()
    counts = {"received": len(events), "successful": successful, "failed": len(failed)}
    assert reply["status"] == status
    assert reply["summary"] == counts | {"retriable": 0, "non_retriable": len(failed)}
    assert [each["index"] for each in reply["failed_events"]] == failed
    assert all(each["reason"] and each["retriable"] is False for each in reply["failed_events"])


def test_real_events_come_back_with_every_facet(client):
    events = airflow_events()
    send(client, events)
    listed = fetch(client, "/api/v1/events/lineage")["events"]
    assert {json.dumps(each, sort_keys=True) for each in listed} == {
        json.dumps(each, sort_keys=True) for each in events
    }


def test_a_nul_in_a_facet_is_kept(client):
    events = run("load", 0, [], [dataset("b", documentation={"description": "a\0b"}, custom={"k\0": "\0"})])
    send(client, events)
    assert exported(client) == events


def test_overload_gives_503_and_passes(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bodies, "MAX_BYTES_IN_FLIGHT", 100_000)
        reply = client.post(BATCH, json=[COMPLETE] * 500)
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert client.post(ONE, json=COMPLETE).status_code == 200
    send(client, [COMPLETE] * 500)


def test_metrics_count_events_and_name_no_dataset(client):
    from prometheus_client.parser import text_string_to_metric_families

    def counts():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {s.labels["outcome"]: s.value for f in families for s in f.samples if s.name == "contrail_events_total"}

    before = counts()
    client.post(BATCH, json=[START, COMPLETE, COMPLETE, {}])
    client.get("/api/v1/namespaces/secret_name")
    assert {key: value - before[key] for key, value in counts().items()} == {"added": 2, "duplicate": 1, "refused": 1}
    text = client.get("/metrics").text
    assert 'route="/api/v1/namespaces/{namespace}",status="404"' in text
    assert "secret_name" not in text
