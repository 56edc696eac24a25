from typing import Annotated

import pytest
from fastapi import FastAPI, Header, HTTPException
from fastapi.testclient import TestClient

from contrail import answers
from contrail.delivery.spool import LocalFolder, Spool
from contrail.server.api import Asker, mountable_app
from contrail.store import Store
from tests.support.events import ask, load, run, task
from tests.support.large_graphs import wide_chain
from tests.support.server import app_client, fetch, run_server, send

API = "/api/contrail/v1"
TWO_DAGS = [*task("sales", "load", 0, ["raw.a"], ["mart.b"]), *task("hr", "pay", 0, ["mart.b"], ["hr.b"])]


def test_every_question_and_change_has_a_typed_route(client):
    paths = fetch(client, "/openapi.json")["paths"]
    assert {f"{API}/ask/{name}" for name in answers.QUESTIONS} <= set(paths)
    assert {f"{API}/change/{name}" for name in answers.CHANGES} <= set(paths)
    parameters = {each["name"]: each for each in paths[f"{API}/ask/lineage"]["get"]["parameters"]}
    assert (parameters["name"]["required"], parameters["up"]["schema"]["type"]) == (True, "boolean")


def test_the_documentation_page_loads_nothing_from_elsewhere(client):
    page = client.get("/docs").text
    assert "swagger" in page and "://" not in page


def test_a_question_has_the_same_answer_by_query_by_body_and_from_the_store(client):
    send(client, TWO_DAGS)
    arguments = {"name": "hr.b", "up": True, "depth": 1}
    expected = ask(client.store, "lineage", **arguments)
    assert [job["name"] for job in expected["jobs"]] == ["hr.pay"]
    assert fetch(client, f"{API}/ask/lineage", **arguments) == expected
    assert client.post(f"{API}/ask/lineage", json=arguments).json() == expected


def test_a_large_answer_arrives_whole_and_the_store_works_on_afterwards(client, monkeypatch):
    monkeypatch.setattr("contrail.server.memory.LARGE_ANSWER_SECONDS", 0)
    for tables in (2, 3):
        send(client, wide_chain(400, tables))
        reply = fetch(client, f"{API}/ask/impact", name="wide.t0")
        assert len(reply["columns"]) == 400 * tables
        assert reply == ask(client.store, "impact", name="wide.t0")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({}, 400, "`name`"),
        ({"name": "raw.a", "depth": -1}, 400, "depth"),
        ({"name": "raw.a", "colour": "red"}, 400, "colour"),
        ({"name": "raw.a", "at": "soon"}, 400, "ISO 8601"),
        ({"name": "no\0thing"}, 404, "no dataset"),
        ({"name": "b"}, 409, "more than one"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(client, arguments, status, cause):
    send(client, TWO_DAGS)
    for reply in (
        client.get(f"{API}/ask/lineage", params=arguments),
        client.post(f"{API}/ask/lineage", json=arguments),
    ):
        assert (reply.status_code, cause in reply.json()["message"]) == (status, True)
        assert len(reply.json().get("candidates", [])) == (2 if status == 409 else 0)


def test_a_change_is_made(client):
    send(client, TWO_DAGS)
    assert client.post(f"{API}/change/hide", json={"name": "hr.b"}).status_code == 200
    assert [each["name"] for each in fetch(client, f"{API}/ask/hidden")["hidden"]] == ["hr.b"]


def test_every_kind_of_read_drains_the_embedded_stores_spool(tmp_path):
    spool = Spool(LocalFolder(tmp_path / "contrail/spool"))
    reads = [
        lambda: fetch(client, f"{API}/ask/event_count")["events"],
        lambda: fetch(client, "/api/v1/namespaces/etl/jobs")["totalCount"],
        lambda: client.get(f"{API}/events").text.count("\n"),
    ]
    with app_client(f"sqlite:///{tmp_path}/contrail/contrail.db") as client:
        for number, read in enumerate(reads, start=1):
            spool.put(run(f"job{number}", 0)[0])
            assert read() == number


@pytest.fixture(scope="module", params=["store", "server"])
def host(request, tmp_path_factory):
    """Another application, with a login of its own, that mounts the API over a store or over a server."""

    def asker(user: Annotated[str, Header()] = ""):
        if not user:
            raise HTTPException(401, "log in")
        return Asker(user, dags=None if user == "root" else {user}, may_change=True)

    def mounted(url):
        app = FastAPI()
        app.mount("/plugin", mountable_app(asker, url))
        return TestClient(app, base_url="http://testserver/plugin" + API)

    folder = tmp_path_factory.mktemp("host")
    with Store(url := f"sqlite:///{folder}/store.db") as store:
        load(store, TWO_DAGS)
    if request.param == "store":
        yield mounted(url)
    else:
        with run_server(url, folder) as server:
            yield mounted(server.url)


def test_a_host_decides_which_dags_its_users_see(host):
    def jobs(user, **more):
        answer = host.post("ask/lineage", json={"name": "mart.b", **more}, headers={"user": user}).json()
        return {job["name"] for job in answer["jobs"]}

    assert host.get("ask/lineage?name=mart.b").status_code == 401
    assert jobs("root") == {"sales.load", "hr.pay"}
    assert jobs("root", only_dags=["hr"]) == {"hr.pay"}
    assert jobs("sales") == jobs("sales", only_dags=["sales", "hr"]) == jobs("sales", only_dags=None) == {"sales.load"}
    assert host.get("ask/lineage?name=hr.b", headers={"user": "sales"}).status_code == 404
    assert len(host.get("ask/lineage?name=b", headers={"user": "root"}).json()["candidates"]) == 2


def test_neither_a_user_with_some_dags_nor_another_site_changes_anything(host):
    assert host.post("change/purge", json={"name": "mart.b"}, headers={"user": "sales"}).status_code == 403
    cross_site = {"user": "root", "Sec-Fetch-Site": "same-site"}
    assert host.post("change/purge", json={"name": "mart.b"}, headers=cross_site).status_code == 403
    assert host.get("session", headers={"user": "sales"}).json()["may_change"] is False
