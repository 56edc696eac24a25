import gzip

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from contrail import web


@pytest.fixture
def client(tmp_path):
    app = FastAPI()
    app.include_router(web.router(tmp_path))
    return TestClient(app)


def test_without_a_build_it_says_how_to_make_one(client):
    reply = client.get("/")
    assert reply.status_code == 503 and "npm run build" in reply.text


def test_only_built_files_are_served_and_compressed_where_wanted(client, tmp_path):
    (tmp_path / "assets").mkdir()
    (tmp_path / "index.html").write_text("<html>")
    (tmp_path / "assets/a.js").write_text("plain")
    (tmp_path / "assets/a.js.gz").write_bytes(gzip.compress(b"packed"))
    assert client.get("/").headers["content-security-policy"].startswith("default-src 'self';")
    replies = [client.get("/assets/a.js", headers={"Accept-Encoding": each}) for each in ("gzip", "identity")]
    assert [reply.text for reply in replies] == ["packed", "plain"]
    assert replies[0].headers["content-type"].startswith("text/javascript")
    assert {client.get(path).status_code for path in ("/assets/b.js", "/assets/..%2Findex.html", "/api/x")} == {404}
