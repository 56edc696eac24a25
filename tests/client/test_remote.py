"""Commands give the same result against a server's URL as against a store."""

import json

import pytest

from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.server.marquez.shop import EVENTS
from tests.support.events import run
from tests.support.programs import free_port
from tests.support.server import contrail_command as contrail
from tests.support.server import run_server


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("remote")
    with Store(url := f"sqlite:///{folder}/store.db") as store:
        token = Tokens(store).create_token("first", "admin")["token"]
    with run_server(url, folder, "--require-tokens") as server:
        yield server.url, token


@pytest.fixture
def server(_server, monkeypatch):
    monkeypatch.setenv("CONTRAIL_TOKEN", _server[1])
    return _server[0]


def test_commands_answer_alike(server, tmp_path):
    events = [*EVENTS, EVENTS[0], {"eventTime": "never"}, *run("line\u2028break", 0, ["a.b"], ["c.b"])]
    events += run("huge", 0, run_facets={"custom": {"number": "HUGE"}})
    (file := tmp_path / "events.json").write_text(json.dumps(events, indent=2).replace('"HUGE"', "1e999"))
    for exit_code, *arguments in (
        (1, "ingest", str(file), "--json"),
        (1, "ingest", str(file)),
        (0, "export"),
        (0, "export", "--since", "2026-05-12", "--until", "2026-05-12T00:21:00Z"),
        (1, "export", "--since", "never"),
        (0, "lineage", "totals", "--up", "--at", "2026-05-11T12:00:00Z", "--json"),
        (1, "lineage", "nothing"),
        (1, "lineage", "b"),
        (0, "alias", "a.b", "totals"),
        (0, "hide", "shop.audit"),
        (0, "purge", "report", "--job", "--yes"),
        (0, "rebuild"),
        (0, "lineage", "totals"),
    ):
        local = contrail(f"sqlite:///{tmp_path}/local.db", *arguments)
        assert local[0] == exit_code, local
        assert contrail(server, *arguments) == local


def test_tokens_are_managed_through_the_server(server, monkeypatch):
    reader = contrail(server, "token", "create", "reader", "--scope", "read")[1].strip()
    with monkeypatch.context() as patch:
        patch.delenv("CONTRAIL_TOKEN")
        assert "CONTRAIL_TOKEN" in contrail(server, "export")[1]
        patch.setenv("AIRFLOW__CONTRAIL__TOKEN", reader)
        assert contrail(server, "export")[0] == 0
        assert "admin" in contrail(server, "rebuild")[1]
    assert contrail(server, "token", "revoke", "reader")[0] == 0
    listed = json.loads(contrail(server, "token", "list", "--json")[1])["tokens"]
    assert [(each["name"], bool(each["revoked"])) for each in listed] == [("first", False), ("reader", True)]


def test_a_wrong_address_is_named_without_its_password(server):
    message = contrail(f"http://ana:hunter2@127.0.0.1:{free_port()}", "export")[1]
    assert "cannot be reached" in message and "hunter2" not in message
    assert "no Contrail server" in contrail(f"{server}/api/elsewhere", "export")[1]
