"""The SDK's own client drives the tools, on standard input and output and over HTTP."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from typing import Annotated

import httpx
import httpx2
import pytest
from fastapi import FastAPI, Header
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from contrail import answers
from contrail.mcp import shortening, tools
from contrail.model.gaps import Gap
from contrail.server.api import Asker, mountable_app
from contrail.server.auth.tokens import Tokens
from contrail.store import Store, StoreUnavailableError
from tests.support import shop
from tests.support.events import ask, load, run, task
from tests.support.questions import known_values, ways_to_ask
from tests.support.server import app_client, contrail_command, run_server

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('mcp')}/store.db") as store:
        shop.fill(store)
        yield store


@pytest.fixture(scope="module")
def server(store):
    with run_server(store.url, store.path.parent, "--require-tokens") as server:
        server.tokens = {scope: Tokens(store).create_token(scope, scope)["token"] for scope in ("read", "ingest")}
        yield server


@contextlib.asynccontextmanager
async def over_http(url, mode="auto", **options):
    async with (
        httpx2.AsyncClient(**options) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def over_stdio(store_url, **variables):
    arguments = ["-m", "contrail", "mcp", "--store", store_url]
    return Client(StdioServerParameters(command=sys.executable, args=arguments, env=os.environ | variables))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("transport", ["stdio", "stdio to a server", "http", "http with a handshake"])
def test_the_sdks_client_drives_every_tool(store, server, transport):
    connect = {
        "stdio": lambda: over_stdio(store.url),
        "stdio to a server": lambda: over_stdio(server.url, CONTRAIL_TOKEN=server.tokens["read"]),
        "http": lambda: over_http(f"{server.url}/mcp", headers=bearer(server.tokens["read"])),
        "http with a handshake": lambda: over_http(
            f"{server.url}/mcp", "legacy", headers=bearer(server.tokens["read"])
        ),
    }[transport]
    found = ask(store, "search", text="revenue")
    arguments = {
        "lineage": {"name": "dim.orders"},
        "impact": {"name": "dim.orders", "column": "amount"},
        "why": {"name": "daily_revenue"},
        "path": {"source": "shop.orders", "target": "daily_revenue"},
        "search": {"text": "orders"},
        "dataset": {"id": found["datasets"][0]["id"]},
        "job": {"id": found["jobs"][0]["id"]},
    }

    async def drive():
        async with connect() as client:
            listed = (await client.list_tools()).tools
            assert all(tool.annotations.read_only_hint and tool.description for tool in listed)
            replies = {tool.name: await client.call_tool(tool.name, arguments.get(tool.name, {})) for tool in listed}
            wrong = [("lineage", {"name": "orders"}), ("purge", {"name": "dim.orders"}), ("pii", {"only_dags": []})]
            return replies, [await client.call_tool(*each) for each in wrong]

    replies, refusals = asyncio.run(drive())
    assert replies.keys() == tools.offered().keys() >= {"lineage", "impact", "why", "pii", "unused", "list_datasets"}
    for name, result in replies.items():
        assert not result.is_error, result.content
        reply, whole = result.structured_content, ask(store, name, **arguments.get(name, {}))
        assert json.loads(result.content[0].text) == reply
        assert reply.keys() == whole.keys() | {"more"}
        assert reply.get("gaps") == whole.get("gaps")
    assert all("warehouse.export" in replies[name].structured_content["partly_seen"] for name in ("impact", "lineage"))
    assert replies["path"].structured_content["verdict"] == "certain"
    assert replies["list_jobs"].structured_content["total"] == 9
    assert [result.is_error for result in refusals] == [True] * 3
    assert "fits more than one dataset" in refusals[0].content[0].text
    assert "is not one of the tools" in refusals[1].content[0].text


def test_http_has_the_servers_tokens_and_guards(server):
    def status(headers, **body):
        return httpx.post(f"{server.url}/mcp", headers=ACCEPT | headers, **body or {"json": LIST_TOOLS}).status_code

    allowed = bearer(server.tokens["read"])
    assert [status(each) for each in (allowed, {}, bearer("wrong"), bearer(server.tokens["ingest"]))] == [
        200,
        401,
        401,
        403,
    ]
    assert status(allowed | {"Origin": "https://other.example"}) == 403
    assert status(allowed | {"Content-Type": "text/plain"}, content=json.dumps(LIST_TOOLS)) == 415
    as_json = allowed | {"Content-Type": "application/json"}
    assert [status(as_json, content=body) for body in (b"{", b"[" * 100_000, b"\xff")] == [400] * 3
    assert status(as_json, content=b" " * (1 << 20) + b"{}") == 413
    assert httpx.get(f"{server.url}/mcp", headers=allowed).status_code == 405


def test_a_server_without_tokens_answers_only_to_loopback_names_and_tells_no_fault(store, monkeypatch):
    call = LIST_TOOLS | {"method": "tools/call", "params": {"name": "pii"}}
    with app_client(store.url) as client:
        assert client.post("/mcp", json=LIST_TOOLS, headers=ACCEPT | {"Host": "other.example"}).status_code == 400
        for error in (StoreUnavailableError("the store at postgresql://hush"), KeyError("hush")):

            def fail(*_, error=error):
                raise error

            monkeypatch.setattr(answers, "ask", fail)
            reply = client.post("/mcp", json=call, headers=ACCEPT)
            assert reply.json()["result"]["isError"] and "hush" not in reply.text


def test_a_user_of_one_dag_learns_of_no_other_through_any_tool(store):
    def asker(user: Annotated[str, Header()]):
        return Asker(user, dags=None if user == "root" else {user})

    app = FastAPI()
    app.mount("/plugin", mountable_app(asker, store.url))
    values = known_values(store)

    async def told(user):
        texts = []
        transport = httpx2.ASGITransport(app)
        async with over_http("http://localhost/plugin/mcp", transport=transport, headers={"user": user}) as client:
            for name, question in tools.offered().items():
                ways = list(ways_to_ask(question, values))
                for arguments in ways[:: len(ways) // 10 + 1]:
                    text = (await client.call_tool(name, arguments)).content[0].text
                    for value in arguments.values():
                        text = text.replace(repr(value), "")
                    texts.append(text)
        return " ".join(texts)

    async def both():
        return await asyncio.gather(told("ingest"), told("root"))

    limited, whole = asyncio.run(both())
    others = ["warehouse", "dim.orders", "daily_revenue", "analytics", "Sales Overview"]
    assert [word for word in others if word in limited] == []
    assert [word for word in others if word not in whole] == []
    assert "ingest.extract_orders" in limited


def test_long_replies_are_short_keep_their_gaps_and_can_be_read_to_the_end(tmp_path):
    with Store(f"sqlite:///{tmp_path}/hub.db") as store:
        sql = "SELECT " + "wide, " * 4000 + "last FROM hub"
        load(store, [each for n in range(150) for each in run(f"use_{n}", 1, ["hub"], [f"made_{n}"], sql=sql)])
        load(store, [each for n in range(8) for each in task("d", f"t{n}", 1, ["hub"], gaps=[Gap("ran perl")])])

        def call(tool, /, **arguments):
            reply = tools.call(lambda name, given: answers.ask(store, name, given), tool, arguments)
            assert len(json.dumps(reply, separators=(",", ":"))) <= shortening.MOST_BYTES
            return reply

        def whole(tool, part, /, **arguments):
            reply = call(tool, **arguments)
            value = reply[part]
            while rest := [each for each in reply["more"] if each["part"] == part]:
                reply = call(tool, **arguments, part=part, start=rest[0]["start"])
                assert tool != "impact" or part == "gaps" or len(reply["gaps"]) >= 5
                value += reply["value"]
            return value

        for part in ("datasets", "jobs", "gaps"):
            assert whole("impact", part, name="hub") == ask(store, "impact", name="hub")[part]
        job = ask(store, "search", text="use_0")["jobs"][0]["id"]
        assert whole("job", "sql", id=job) == ask(store, "job", id=job)["sql"]
        assert call("impact", name="hub", part="datasets/140/path")["value"][0]["name"] == "hub"
        page = call("list_datasets")
        assert (len(page["datasets"]), page["total"], page["next_offset"], page["more"]) == (20, 151, 20, [])


def test_the_sdk_is_loaded_only_when_it_is_used_and_its_absence_is_explained(store, monkeypatch):
    program = "import sys, contrail.server.serving, contrail.cli as c; c.build_app(); sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
    monkeypatch.setitem(sys.modules, "mcp", None)
    advice = "pip install 'airflow-contrail[mcp]'"
    assert advice in contrail_command(store.url, "mcp")[1]
    with app_client(store.url) as client:
        reply = client.post("/mcp", json=LIST_TOOLS, headers=ACCEPT)
    assert reply.status_code == 501 and advice in reply.json()["message"]
