"""schemathesis finds no 5xx, from Contrail's own OpenAPI document or from Marquez's."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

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
    """Names drawn by chance would all end at a 404, so each text parameter may also be one that exists.

    Nulls are left out, since Marquez's file has some where OpenAPI allows none.
    """
    if isinstance(node, list):
        return list(map(with_real_values, node))
    if not isinstance(node, dict):
        return node
    if "in" in node and node["name"] in REAL_VALUES and node["schema"].get("type") == "string":
        return node | {"schema": {"anyOf": [{"type": "string", "enum": REAL_VALUES[node["name"]]}, node["schema"]]}}
    return {key: with_real_values(value) for key, value in node.items() if value is not None}


@pytest.mark.parametrize(("document", "database"), [("contrail", "postgres"), ("marquez", "sqlite")])
def test_no_request_gives_a_server_error(request, tmp_path, document, database):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else f"sqlite:///{tmp_path}/store.db"
    with run_server(url, tmp_path) as server, httpx.Client(base_url=server.url, timeout=60) as client:
        send(client, EVENTS)
        if document == "contrail":
            described, base = fetch(client, "/openapi.json"), server.url
        else:
            described = yaml.safe_load((request.getfixturevalue("shared") / "spec/marquez-openapi.yml").read_text())
            base = f"{server.url}/api/v1"
        described.pop("servers", None)
        (tmp_path / "openapi.yml").write_text(yaml.safe_dump(with_real_values(described)))
        command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.yml", "--url", base, "--seed", "1"]
        command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--max-examples", EXAMPLES, "--no-color"]
        command += ["--suppress-health-check", "all", "--warnings", "off"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    log = next(tmp_path.glob("server-*.log")).read_text()
    assert (result.returncode, "Traceback" in log) == (0, False), (
        result.stdout[:6000] + result.stderr[-2000:] + log[-6000:]
    )
