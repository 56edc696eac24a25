"""schemathesis finds no 5xx, on any route of the server's OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.server.marquez.shop import EVENTS
from tests.support.events import WAREHOUSE, run_id
from tests.support.server import fetch, run_server, send

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "6")
REAL_VALUES = {
    "namespace": ["etl", WAREHOUSE],
    "dataset": ["shop.raw.orders"],
    "job": ["sales.total"],
    "field": ["amount"],
    "id": [run_id("report", 0, 30)],
    "runId": [run_id("report", 0, 30)],
    "nodeId": ["job:etl:report"],
    "name": ["shop.mart.totals"],
}


def with_real_values(node):
    """Names drawn by chance would all end at a 404, so each text parameter may also be one that exists."""
    if isinstance(node, list):
        return list(map(with_real_values, node))
    if not isinstance(node, dict):
        return node
    if "in" in node and node["name"] in REAL_VALUES and node["schema"].get("type") == "string":
        return node | {"schema": {"anyOf": [{"type": "string", "enum": REAL_VALUES[node["name"]]}, node["schema"]]}}
    return {key: with_real_values(value) for key, value in node.items()}


@pytest.mark.parametrize(
    ("routes", "database"), [([], "postgres"), (["--include-tag", "Marquez"], "sqlite")], ids=["postgres", "sqlite"]
)
def test_no_request_gives_a_server_error(request, tmp_path, routes, database):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else f"sqlite:///{tmp_path}/store.db"
    with run_server(url, tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        send(client, EVENTS)
        described = with_real_values(fetch(client, "/openapi.json"))
        (tmp_path / "openapi.json").write_text(json.dumps(described))
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json", "--url", server.url]
        command += ["--seed", "1", *routes]
        command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", EXAMPLES, "--no-color"]
        command += ["--suppress-health-check", "all", "--warnings", "off"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    log = next(tmp_path.glob("server-*.log")).read_text()
    assert (result.returncode, "Traceback" in log) == (0, False), (
        result.stdout[:6000] + result.stderr[-2000:] + log[-6000:]
    )
