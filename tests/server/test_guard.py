import pytest
from fastapi import Response
from fastapi.testclient import TestClient

from contrail.server.auth.guard import Guard
from tests.support.events import flows, run


def status(method="GET", *, has_login=False, hosts=(), **headers):
    client = TestClient(Guard(Response(), has_login=has_login, hosts=hosts), base_url="http://localhost:5000")
    return client.request(
        method, "/", headers={key.replace("_", "-"): each for key, each in headers.items()}
    ).status_code


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:5000", "localhost.:80", "127.0.0.1:5000", "[::1]:5000"])
def test_an_open_server_answers_to_loopback_names(host):
    assert status(host=host) == 200


@pytest.mark.parametrize(
    "host",
    ["", "other.example", "localhost.other.example", "127.0.0.1.other.example", "localhost@other.example", "192.0.2.1"],
)
def test_an_open_server_answers_to_no_other(host):
    assert status(host=host) == 400


def test_with_tokens_any_name_passes_unless_some_are_listed():
    assert status(has_login=True, host="other.example") == 200
    listed = {"has_login": True, "hosts": ["lineage.example"]}
    hosts = ("Lineage.Example:443", "192.0.2.1:5000", "other.example")
    assert [status(host=host, **listed) for host in hosts] == [200, 200, 400]


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, 200),
        ({"origin": "http://localhost:5000"}, 200),
        ({"origin": "https://proxy.example", "sec_fetch_site": "same-origin"}, 200),
        ({"origin": "http://localhost:8080"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"sec_fetch_site": "same-site"}, 403),
        ({"sec_fetch_site": "cross-site"}, 403),
    ],
)
def test_only_the_servers_own_pages_may_write(headers, expected):
    assert {status(method, **headers) for method in ("POST", "PUT", "DELETE")} == {expected}
    assert status("GET", **headers) == 200


def test_the_server_is_behind_the_guard_and_grants_no_other_site_access(client):
    event, other = run("load", 0, ["a"], ["b"])[1], {"Origin": "https://other.example"}
    assert client.post("/api/v1/lineage", json=event, headers=other).status_code == 403
    assert client.post("/api/v1/lineage", json=event, headers={"Host": "other.example"}).status_code == 400
    assert flows(client.store) == set()
    for method in ("GET", "OPTIONS"):
        headers = client.request(method, "/api/v1/namespaces", headers=other).headers
        assert "access-control-allow-origin" not in headers
        assert headers["x-content-type-options"] == "nosniff"
