"""The Lineage page in a real Airflow API server, with the FAB provider's users and per-DAG permissions."""

import re
import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from contrail.store import Store
from tests.support import shop, tour
from tests.support.airflow import Airflow
from tests.support.events import ask
from tests.support.tour import card

JSON = {"Content-Type": "application/json"}
DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

with DAG("ingest"):
    EmptyOperator(task_id="extract_orders")
with DAG("warehouse"):
    EmptyOperator(task_id="build_revenue")
"""
USERS = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    manager = builder.sm
    role = manager.add_role("ingest")
    for resource in ("DAG:ingest", "Website", "Plugins", "DAG Runs", "Task Instances"):
        manager.add_permission_to_role(role, manager.create_permission("can_read", resource))
    for name in ("Admin", "Viewer", "ingest"):
        assert manager.add_user(name, name, name, f"{name}@example.com", manager.find_role(name), "a password")
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, postgres):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags/shop.py").write_text(DAGS)
    settings = {
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__FAB__AUTH_RATE_LIMITED": "false",
    }
    airflow = Airflow(home, home / "dags", postgres.create_database(), settings).prepare()
    subprocess.run([sys.executable, "-c", USERS], env=airflow.environment, cwd=home, check=True, capture_output=True)
    with Store(f"sqlite:///{home / 'contrail/contrail.db'}") as store:
        shop.fill(store)
        airflow.revenue_job = ask(store, "airflow_job", dag="warehouse", task="build_revenue")["id"]
    with airflow.service("api-server", port=airflow.port):
        yield airflow


def log_in(page, airflow, name):
    page.goto(f"{airflow.url}/auth/login/", timeout=120_000)
    page.locator("#username").fill(name)
    page.locator("#password").fill("a password")
    page.locator("#password").press("Enter")
    page.wait_for_url(f"{airflow.url}/", timeout=120_000)


def open_lineage(page):
    page.get_by_role("link", name="Lineage").click(timeout=120_000)
    return page.frame_locator("iframe[title=Lineage]")


def api(page, airflow, path, **arguments):
    return page.request.post(f"{airflow.url}/contrail/api/contrail/v1/{path}", data=arguments or "{}", headers=JSON)


def test_the_four_questions_and_the_links_from_and_to_airflow(page, airflow):
    log_in(page, airflow, "Admin")
    app = open_lineage(page)
    tour.ask_all(app, page)
    expect(page).to_have_url(re.compile("#/unused$"))
    page.reload()
    expect(card(app, "Written and not read")).to_be_visible()

    page.goto(f"{airflow.url}/dags/warehouse/plugin/dag-lineage")
    expect(app.locator(".box.job")).to_have_count(4)
    page.goto(f"{airflow.url}/dags/warehouse/tasks/build_revenue/plugin/task-lineage")
    app.get_by_role("link", name="Details").click()
    app.get_by_role("link", name="Open in Airflow").click()
    expect(page).to_have_url(f"{airflow.url}/dags/warehouse/code")
    assert api(page, airflow, "change/tag", name="dim.orders", tag="gold").ok


def test_a_logged_out_visitor_gets_nothing(page, airflow):
    page.goto(f"{airflow.url}/contrail/#/pii", timeout=120_000)
    expect(page.get_by_role("heading", name="Log in to Airflow")).to_be_visible()
    assert {api(page, airflow, path).status for path in ("ask/pii", "ask/overview", "change/rebuild")} == {401}
    assert {page.request.get(f"{airflow.url}/contrail/{path}").status for path in ("docs", "openapi.json")} == {404}


def test_a_user_limited_to_one_dag_sees_no_other(page, airflow):
    replies = []
    page.on("response", lambda reply: "/contrail/api/" in reply.url and replies.append(reply))
    log_in(page, airflow, "ingest")
    app = open_lineage(page)
    expect(card(app, "Failed or late")).to_contain_text("ingest.extract_orders")
    for name in ("Personal data", "Unused"):
        tour.section(app, name)
        expect(app.locator(".caveats")).to_be_visible()
    tour.pick(app, "Search", "raw/customers")
    expect(app.locator(".box.job")).to_contain_text(["extract_customers"])
    app.get_by_role("navigation", name="Views").get_by_role("link", name="Impact").click()
    expect(app.get_by_text("only the DAGs that you may see")).to_be_visible()
    assert not re.findall("warehouse|revenue|Sales", "".join(reply.text() for reply in replies))
    assert api(page, airflow, "ask/job", id=airflow.revenue_job).status == 404
    assert api(page, airflow, "change/tag", name="raw/orders", tag="x").status == 403


def test_an_assistant_with_airflows_token_sees_what_its_user_sees(airflow):
    def jobs(**headers):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_jobs"}}
        headers["Accept"] = "application/json, text/event-stream"
        return httpx.post(f"{airflow.url}/contrail/mcp", json=call, headers=headers, timeout=120)

    assert jobs().status_code == 401
    for name, total in (("ingest", 3), ("Viewer", 9)):
        login = httpx.post(f"{airflow.url}/auth/token", json={"username": name, "password": "a password"}, timeout=120)
        reply = jobs(Authorization=f"Bearer {login.json()['access_token']}")
        assert reply.json()["result"]["structuredContent"]["total"] == total


def test_a_viewer_sees_all_and_changes_nothing(page, airflow):
    log_in(page, airflow, "Viewer")
    page.goto(f"{airflow.url}/contrail/")  # Airflow shows this role no plugin in its menu
    expect(card(page, "Failed or late")).to_contain_text("Sales Overview")
    assert api(page, airflow, "change/purge", name="dim.orders").status == 403


def test_the_plugin_loads_none_of_the_server(monkeypatch):
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://example.com/team/")
    script = """
import sys
from contrail.airflow.plugin import ContrailPlugin
print(ContrailPlugin.external_views[0]["href"], [name for name in sys.modules if name.startswith(tuple(sys.argv[1:]))])
"""
    heavy = [f"contrail.{name}" for name in ("server", "store", "web", "answers")]
    result = subprocess.run([sys.executable, "-c", script, *heavy], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "/team/contrail/ []"


def test_the_page_is_left_out_where_it_cannot_be_shown_or_is_not_wanted():
    script = """
import os, sys
from unittest import mock
from airflow.plugins_manager import AirflowPlugin
from contrail.airflow.ui import registration as ui

def report():
    print("offered", len(ui.fastapi_apps()), len(ui.external_views()))

report()
for value in ("false", "perhaps"):
    with mock.patch.dict(os.environ, AIRFLOW__CONTRAIL__UI=value):
        report()
with mock.patch.dict(sys.modules, fastapi=None):
    report()
del AirflowPlugin.external_views  # as before Airflow 3.1
report()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert re.findall("^offered (.*)", result.stdout, re.MULTILINE) == ["1 4", *["0 0"] * 4]
