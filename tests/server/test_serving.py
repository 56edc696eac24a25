"""The real command, with the ecosystem's real clients."""

import signal
import socket

import httpx
import pytest
from marquez_client import MarquezClient
from marquez_client.errors import APIError
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset, schema_dataset
from openlineage.client.transport.http import HttpConfig, HttpTransport

from contrail.delivery.sender import DeliveryError, Sender
from contrail.model.events import MAX_NAME_LENGTH, canonical_json
from contrail.server.auth.tokens import Tokens
from contrail.server.serving import serve
from contrail.store import Store
from contrail.support.errors import ContrailError
from tests.support.events import WAREHOUSE, run, run_id, when
from tests.support.server import fetch, run_server, send, v1


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    with Store(url := f"sqlite:///{folder}/store.db") as store:
        token = Tokens(store).create_token("tests", "admin")["token"]
    with run_server(url, folder, "--allow-host", "lineage.example") as server:
        server.token = token
        yield server


def test_openlineage_python_writes_and_marquez_python_reads(server):
    config = {"url": server.url, "compression": "gzip", "auth": {"type": "api_key", "apiKey": server.token}}
    sender = OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(config)))
    origin = column_lineage_dataset.Fields([column_lineage_dataset.InputField("s3://lake", "in/orders", "amount")])
    facets = {
        "schema": schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("total", "int")]),
        "columnLineage": column_lineage_dataset.ColumnLineageDatasetFacet({"total": origin}),
    }
    source, totals = (
        ol.InputDataset("s3://lake", "in/orders"),
        ol.OutputDataset(WAREHOUSE, "mart.totals", facets=facets),
    )
    for minute, state in ((1, ol.RunState.COMPLETE), (0, ol.RunState.START)):
        about = {"run": ol.Run(run_id(1)), "job": ol.Job("shop", "sum"), "inputs": [source], "outputs": [totals]}
        sender.emit(ol.RunEvent(eventTime=when(0, minute), eventType=state, **about))
    sender.emit(ol.JobEvent(eventTime=when(0), job=ol.Job("shop", "planned"), inputs=[source]))
    sender.emit(ol.DatasetEvent(eventTime=when(0), dataset=ol.StaticDataset(WAREHOUSE, "mart.static")))

    marquez, table = MarquezClient(server.url, api_key=server.token), (WAREHOUSE, "mart.totals")
    assert marquez.create_namespace("shop", "ana", "Sales.")["ownerName"] == "ana"
    assert marquez.get_namespace("shop")["description"] == "Sales."
    assert {"shop", "s3://lake"} <= {each["name"] for each in marquez.list_namespaces()["namespaces"]}
    assert marquez.list_sources()["sources"] == [marquez.get_source("default")]
    assert [each["name"] for each in marquez.list_datasets(WAREHOUSE)["datasets"]] == ["mart.static", "mart.totals"]
    (version,) = marquez.list_dataset_versions(*table)["versions"]
    assert marquez.get_dataset_version(*table, marquez.get_dataset(*table)["currentVersion"]) == version
    assert [each["name"] for each in marquez.list_jobs("shop")["jobs"]] == ["sum", "planned"]
    assert marquez.get_job("shop", "planned")["inputs"] == [{"namespace": "s3://lake", "name": "in/orders"}]
    assert marquez.list_job_runs("shop", "sum")["runs"] == [marquez.get_job_run(run_id(1))] == [version["createdByRun"]]
    assert (version["createdByRun"]["state"], version["createdByRun"]["durationMs"]) == ("COMPLETED", 60_000)
    assert marquez.create_tag("gold", "Trusted.") == {"name": "gold", "description": "Trusted."}
    assert marquez.tag_dataset(*table, "gold")["tags"] == ["gold"]
    assert marquez.tag_dataset_field(*table, "total", "PII")["fields"][0]["tags"] == ["PII"]
    assert [each["name"] for each in marquez.list_tags()["tags"]] == ["gold", "PII"]
    assert (marquez.list_events("shop")["totalCount"], len(marquez.list_events(limit=2)["events"])) == (3, 2)
    for graph in (
        marquez.get_column_lineage_by_dataset(*table),
        marquez.get_column_lineage_by_dataset(*table, version=version["version"]),
        marquez.get_column_lineage_by_dataset_field(*table, "total"),
        marquez.get_column_lineage_by_job("shop", "sum", version=marquez.get_job("shop", "sum")["currentVersion"]),
    ):
        assert [node["data"]["field"] for node in graph["graph"]] == ["total", "amount"]
    with pytest.raises(APIError):
        marquez.get_job("shop", "nothing")


def test_the_spools_sender_delivers_only_with_a_token(server):
    events = [canonical_json(event) for event in run("spooled", 0)]
    with pytest.raises(DeliveryError, match="token"):
        Sender(server.url, None, 60).commit(events)
    Sender(server.url, server.token, 60).commit(events)
    assert (
        MarquezClient(server.url, api_key=server.token).get_job("etl", "spooled")["latestRun"]["state"] == "COMPLETED"
    )


def test_the_longest_names_can_be_fetched(server):
    name = "\N{GRINNING FACE}" * MAX_NAME_LENGTH
    Sender(server.url, server.token, 60).commit([canonical_json(run(name, 0, namespace=name)[0])])
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:  # httpx refuses such a URL
        headers = f"Host: lineage.example\r\nAuthorization: Bearer {server.token}"
        connection.sendall(f"GET {v1('namespaces', name, 'jobs', name)} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize(("arguments", "status"), [((), 200), (("--host", "0.0.0.0"), 401)])
def test_any_address_but_loopback_requires_tokens(tmp_path, arguments, status):
    with run_server(f"sqlite:///{tmp_path}/store.db", tmp_path, *arguments) as server:
        assert httpx.get(f"{server.url}/api/v1/namespaces", timeout=60).status_code == status
    assert ("contrail token create" in next(tmp_path.glob("*.log")).read_text()) == (status == 401)


def test_mistakes_are_named_before_the_server_starts(server, tmp_path):
    url = f"sqlite:///{tmp_path}/store.db"
    with pytest.raises(ContrailError, match="in use"):
        serve(url, port=httpx.URL(server.url).port)
    with pytest.raises(ContrailError, match="not another server"):
        serve(server.url)
    with pytest.raises(ContrailError, match="takes a host's name"):
        serve(url, allowed_hosts=["https://lineage.example/"])


def test_retention_prunes_during_ingest_and_ctrl_c_ends_the_server_quietly(tmp_path):
    month = [event for day in range(-400, -370) for event in run("load", day, ["a"], ["b"])]
    with run_server(f"sqlite:///{tmp_path}/store.db", tmp_path, "--retention-days", "1") as server:
        with httpx.Client(base_url=server.url, timeout=60) as client:
            send(client, month)
            assert fetch(client, v1("namespaces", "etl", "jobs", "load", "runs"))["totalCount"] == 2
            assert len(fetch(client, v1("lineage"), nodeId="job:etl:load")["graph"]) == 3
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == 0
    assert next(tmp_path.glob("*.log")).read_text().splitlines() == [
        f"Contrail serves sqlite:///{tmp_path}/store.db at {server.url}"
    ]
