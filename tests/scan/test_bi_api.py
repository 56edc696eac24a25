"""How the scans of Superset and Metabase deal with their APIs."""

import json
import logging
import threading
from email.utils import formatdate
from time import monotonic, time
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from contrail.scan.sources.bi import api
from contrail.scan.sources.metabase import source as metabase
from contrail.scan.sources.superset import source as superset
from contrail.support.errors import ContrailError
from tests.support.bi_tools import PASSWORD, Metabase, StandIn, Superset, know_shop, only_on_sqlite
from tests.support.events import ask
from tests.support.programs import free_port
from tests.support.scanned_databases import all_text
from tests.support.scans import scan
from tests.support.server import contrail_command, run_server

SECOND = "/dashboard/2$"

pytestmark = only_on_sqlite


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(api, "time", SimpleNamespace(sleep=slept.append, time=time, monotonic=monotonic))
    return slept


@pytest.fixture(params=["superset", "metabase"])
def tool(request, store, monkeypatch, pauses, caplog):
    """With five dashboards on one table. No test may let a secret into the store or the log."""
    caplog.set_level(logging.INFO)
    know_shop(store)
    if request.param == "superset":
        server = Superset()
        server.chart("c", server.dataset("orders"), on=[server.dashboard(f"d{n}") for n in range(5)], groupby=["id"])
        server.source = superset.source
    else:
        server = Metabase()
        card = server.card("c", {"database": 1, "type": "native", "native": {"query": "SELECT id FROM orders"}})
        for number in range(5):
            server.dashboard(f"d{number}", card)
        server.source = metabase.source
    server.name = request.param
    server.variable = lambda name: f"{request.param.upper()}_{name}"
    monkeypatch.setenv(server.variable("USERNAME"), "ada")
    monkeypatch.setenv(server.variable("PASSWORD"), PASSWORD)
    with server.serving():
        yield server
    assert "SECRET" not in all_text(store) + "".join(record.getMessage() for record in caplog.get_records("call"))


def readers(store):
    return len(ask(store, "impact", name="orders")["consumers"])


def refusal(store, tool, url=None):
    with pytest.raises(ContrailError) as raised:
        scan(store, tool.source(url or tool.url))
    assert "SECRET" not in str(raised.value)
    return str(raised.value)


def test_rate_limits_errors_and_a_broken_connection_are_outlasted(store, tool, pauses):
    in_a_minute = formatdate(time() + 60, usegmt=True)
    tool.faults[SECOND] = [
        (502, "down"),
        (None, ""),
        (429, "", {"Retry-After": "7"}),
        (503, "", {"Retry-After": in_a_minute}),
    ]
    tool.faults["/dashboard/3$"] = [(429, "slow down")] * 8
    assert scan(store, tool.source(tool.url)).problems == []
    assert pauses[:4] == [0.5, 1, 7, pytest.approx(60, abs=10)]
    assert pauses[4:] == [0.5, 0.5, 1, 2, 4, 8, 16, 32]
    assert readers(store) == 5


def test_a_request_that_times_out_is_made_again(store, tool, monkeypatch):
    monkeypatch.setattr(api, "LIMITS", api.Limits(silence=0.3))
    tool.faults[SECOND] = [lambda: threading.Event().wait(0.6) or (None, "")]
    assert scan(store, tool.source(tool.url)).problems == []
    assert sum(path.endswith("/dashboard/2") for path in tool.requests) >= 2


def test_a_session_that_expires_is_renewed_and_a_token_that_expires_stops_the_scan(store, tool, monkeypatch):
    tool.faults[SECOND] = [tool.tokens.clear]
    assert scan(store, tool.source(tool.url)).found["readers"] == 5

    monkeypatch.delenv(tool.variable("PASSWORD"))
    monkeypatch.setenv(tool.variable("TOKEN" if tool.name == "superset" else "SESSION_TOKEN"), tool.new_token() + "\n")
    assert scan(store, tool.source(tool.url)).problems == []
    tool.faults[SECOND] = [tool.tokens.clear]
    assert "they have expired" in refusal(store, tool)
    assert "did not accept the credentials" in refusal(store, tool)
    assert readers(store) == 5


@pytest.mark.parametrize(
    "fault", [(500, "SECRET"), (403, ""), (404, ""), (200, "<html>SECRET"), (200, {"id": "SECRET"})]
)
def test_a_dashboard_that_cannot_be_read_is_named_and_nothing_is_withdrawn(store, tool, fault):
    scan(store, tool.source(tool.url))
    del tool.items["dashboard"][5]
    tool.faults[SECOND] = [fault] * 6
    outcome = scan(store, tool.source(tool.url))
    assert [problem.partition(":")[0] for problem in outcome.problems] == ["d1 could not be read"]
    assert (outcome.found["readers"], outcome.looked_for, readers(store)) == (3, [], 5)

    tool.faults.clear()
    assert len(scan(store, tool.source(tool.url)).withdrawn) == 1


def test_a_tool_that_goes_down_or_asks_for_a_long_wait_ends_the_scan(store, tool):
    tool.faults[r"/dashboard/\d"] = [(503, "")] * 100
    assert "has stopped answering (HTTP 503)" in refusal(store, tool)
    assert len(tool.faults[r"/dashboard/\d"]) == 100 - 3 * 6
    tool.faults = {SECOND: [(429, "", {"Retry-After": "86400"})]}
    assert "asks for a wait of more than 600 s" in refusal(store, tool)
    assert readers(store) == 0


def test_credentials_in_the_url_and_a_path_prefix(store, tool, monkeypatch):
    monkeypatch.setenv(tool.variable("PASSWORD"), "SECRET_wrong")
    assert "did not accept the user and password (HTTP 401)" in refusal(store, tool)
    tool.prefix = "/tools/bi"
    address = tool.url.removeprefix("http://")
    assert "check its path" in refusal(store, tool)
    assert "%2F" in refusal(store, tool, f"http://ada:{PASSWORD}@{address}")
    assert "must look like" in refusal(store, tool, f"http://ada:1/SECRET@{address}")
    assert "must look like" in refusal(store, tool, address)

    outcome = scan(store, tool.source(f"http://ada:{quote(PASSWORD, safe='')}@{address}/tools/bi/?token=SECRET"))
    assert (outcome.origin, outcome.problems) == (f"{tool.name}:{address}/tools/bi", [])
    monkeypatch.delenv(tool.variable("PASSWORD"))
    assert f"{tool.variable('USERNAME')} and" in refusal(store, tool)


def test_an_address_that_is_not_the_tools(store, tool):
    assert "cannot connect" in refusal(store, tool, f"http://127.0.0.1:{free_port()}")
    tool.faults["."] = [(200, "<html>Welcome</html>")]
    assert "does not answer like" in refusal(store, tool)
    with StandIn().serving() as other:
        tool.faults["."] = [(307, "", {"Location": f"{other.url}/login?state=SECRET"})]
        assert f"redirects to a page at {other.url}/" in refusal(store, tool)
        assert other.requests == []


def test_the_command_against_a_server(tool, tmp_path):
    with run_server(f"sqlite:///{tmp_path}/served.db", tmp_path) as server:
        code, output = contrail_command(server.url, "scan", tool.name, tool.url, "--dry-run", "--json")
        assert (code, json.loads(output)["new"], json.loads(output)["applied"]) == (0, 5, False)
        assert "5 new" in contrail_command(server.url, "scan", tool.name, tool.url)[1]
        assert "d4" in contrail_command(server.url, "impact", "orders", "--column", "id")[1]
        code, output = contrail_command(
            server.url, "scan", tool.name, tool.url, "--connection", "postgres://a:SECRET=@b"
        )
        assert (code, output) == (1, "--connection takes NAME=URL, as in warehouse=postgresql://HOST/DATABASE")
