import re

import pytest

from contrail.server.auth import tokens as token_module
from contrail.server.auth.tokens import Tokens
from contrail.store.database import tables as t
from tests.support.events import rows, run
from tests.support.server import app_client

API = "/api/contrail/v1"
EVENT = run("load", 0, ["a"], ["b"])[1]
OPEN = {("GET", "/healthz"), ("POST", f"{API}/session"), ("DELETE", f"{API}/session")}
INGEST = {("POST", "/api/v1/lineage"), ("POST", "/api/v1/lineage/batch"), ("POST", f"{API}/events")}


@pytest.fixture(scope="module")
def _locked(tmp_path_factory):
    with app_client(f"sqlite:///{tmp_path_factory.mktemp('access')}/store.db", require_tokens=True) as client:
        make = Tokens(client.store).create_token
        client.tokens = {scope: make(scope, scope)["token"] for scope in ("ingest", "read", "admin")}
        yield client


@pytest.fixture
def locked(_locked, monkeypatch):
    monkeypatch.setattr(token_module, "TRUSTED_SECONDS", 0.1)
    _locked.cookies.clear()
    return _locked


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def scope_needed(method, path):
    if (method, path) in INGEST:
        return "ingest"
    return "read" if (method == "GET" and "/tokens" not in path) or "/ask/" in path else "admin"


def test_every_route_takes_exactly_the_tokens_of_its_scope(locked):
    paths = locked.get("/openapi.json").json()["paths"]
    routes = {(method.upper(), path) for path, methods in paths.items() for method in methods} - OPEN
    assert len(routes) > 60
    for method, path in routes:
        url = re.sub(r"{\w+}", "x", path)
        for headers in ({}, bearer(""), bearer("contrail_" + "0" * 64), {"Authorization": "Basic eDp5"}):
            assert locked.request(method, url, headers=headers).status_code == 401, (method, path)
        for scope, token in locked.tokens.items():
            status = locked.request(method, url, headers=bearer(token)).status_code
            assert (status in (401, 403)) == (scope not in ("admin", scope_needed(method, path))), (method, path, scope)


def test_health_needs_no_token(locked):
    assert locked.get("/healthz").json() == {"status": "ok"}


def test_the_store_holds_no_token_and_a_hash_opens_nothing(locked):
    stored = repr(rows(locked.store, t.tokens))
    assert not any(token.removeprefix("contrail_") in stored for token in locked.tokens.values())
    for digest in rows(locked.store, t.tokens, "hash"):
        assert locked.get("/metrics", headers=bearer(f"contrail_{digest}")).status_code == 401


def test_a_browser_logs_in_and_out(locked):
    assert locked.get(f"{API}/session").status_code == 401
    assert locked.post(f"{API}/session", json={"token": "wrong"}).status_code == 401
    assert locked.post(f"{API}/session", json={"token": locked.tokens["ingest"]}).status_code == 403
    cookie = locked.post(f"{API}/session", json={"token": f" {locked.tokens['read']}\n"}).headers["Set-Cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    session = {"name": "read", "may_change": False, "may_log_out": True, "every_dag": True}
    assert locked.get(f"{API}/session").json() == session
    locked.delete(f"{API}/session")
    assert locked.get(f"{API}/session").status_code == 401


def test_the_cookie_is_secure_behind_a_proxy_that_ends_tls(locked):
    reply = locked.post(
        f"{API}/session", json={"token": locked.tokens["read"]}, headers={"Origin": "https://localhost"}
    )
    assert "Secure" in reply.headers["Set-Cookie"].split("; ")


def test_a_revoked_token_and_its_sessions_end_at_once(locked):
    elsewhere = Tokens(locked.store)
    token = elsewhere.create_token("visitor", "read")["token"]
    assert locked.post(f"{API}/session", json={"token": token}).status_code == 204
    elsewhere.revoke_token("visitor")
    assert locked.get("/metrics").status_code == locked.get("/metrics", headers=bearer(token)).status_code == 401
    assert locked.get("/metrics", headers=bearer(elsewhere.create_token("visitor", "read")["token"])).status_code == 200


def test_two_tokens_in_use_cannot_share_a_name(locked):
    reply = locked.post(
        f"{API}/tokens", json={"name": "read", "scope": "admin"}, headers=bearer(locked.tokens["admin"])
    )
    assert (reply.status_code, "already" in reply.json()["message"]) == (400, True)


def test_an_admins_cookie_is_of_no_use_to_another_site(locked):
    locked.post(f"{API}/session", json={"token": locked.tokens["admin"]})
    assert locked.post("/api/v1/lineage", json=EVENT, headers={"Origin": "http://localhost:8080"}).status_code == 403
    assert locked.post("/api/v1/lineage", json=EVENT, headers={"Origin": "http://localhost"}).status_code == 200
