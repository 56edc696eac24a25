"""The web app in Airflow's own UI: at the root and below a path prefix, for an admin and for users of one DAG."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from contrail.store import Store
from tests.airflow.test_ui import log_in
from tests.support import company
from tests.support.airflow import Airflow
from tests.support.company_checks import CHECKS, Visit
from tests.support.tour import card

USERS = """
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

with get_application_builder() as builder:
    manager = builder.sm
    needed = ["DAG:sales", "Website", "Plugins", "DAG Runs", "Task Instances"]
    for name, resources in {"seller": needed, "coder": [*needed, "DAG Code"]}.items():
        role = manager.add_role(name)
        for resource in resources:
            manager.add_permission_to_role(role, manager.create_permission("can_read", resource))
    for name in ("Admin", "seller", "coder"):
        assert manager.add_user(name, name, name, f"{name}@example.com", manager.find_role(name), "a password")
"""
TASK_TAB = "dags/sales/tasks/load_orders/plugin/task-lineage"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, postgres):
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags/sales.py").write_text(company.DAG_FILE)
    settings = {
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__FAB__AUTH_RATE_LIMITED": "false",
    }
    airflow = Airflow(home, home / "dags", postgres.create_database(), settings).prepare()
    subprocess.run([sys.executable, "-c", USERS], env=airflow.environment, cwd=home, check=True, capture_output=True)
    with Store(f"sqlite:///{home / 'contrail/contrail.db'}") as store:
        company.fill(store)
        airflow.ids = company.ids(store)
    return airflow


@pytest.fixture(scope="module", params=["/team/airflow", ""], ids=["prefix", "root"])
def airflow(request, prepared):
    prepared.url = f"http://127.0.0.1:{prepared.port}{request.param}"
    prepared.environment["AIRFLOW__API__BASE_URL"] = f"{prepared.url}/"
    with prepared.service("api-server", port=prepared.port):
        yield prepared


def visit_frame(page, airflow, user):
    frame = page.locator("iframe[title=Lineage]").element_handle(timeout=120_000).content_frame()
    expect(frame.get_by_role("navigation", name="Questions")).to_be_visible(timeout=120_000)
    return Visit(page, frame, airflow.ids, is_limited=user != "Admin")


def visit_at(page, airflow, user, path):
    log_in(page, airflow, user)
    page.goto(f"{airflow.url}/{path}")
    return visit_frame(page, airflow, user)


@pytest.mark.parametrize("user", ["Admin", "seller"])
def test_every_check_holds_in_the_frame(page, airflow, user):
    """In one visit, since Airflow's own page is slow to load."""
    visit = visit_at(page, airflow, user, "plugin/lineage")
    for check in CHECKS:
        expect(visit.open("nowhere").get_by_role("heading", name="no such page")).to_be_visible()
        check(visit)


@pytest.mark.parametrize("user", ["Admin", "seller"])
def test_a_tab_keeps_its_view_over_a_reload_and_links_stay_in_airflow(page, airflow, user):
    visit = visit_at(page, airflow, user, TASK_TAB)
    visit.node("public.orders").get_by_role("link").click()
    expect(visit.app.get_by_role("heading", level=1)).to_have_text("shop.public.orders")
    visit.tab("Impact")
    visit.app.get_by_label("Column", exact=True).select_option("amount")
    expect(page).to_have_url(re.compile(f"{TASK_TAB}#/dataset/.*/impact\\?column=amount$"))
    page.reload()
    app = visit_frame(page, airflow, user).app
    expect(card(app, "Datasets")).to_contain_text("copy_13")
    expect(app.get_by_label("Column", exact=True)).to_have_value("amount")

    page.locator("a[href$='/dags/sales']").first.click()
    page.locator("a[href$='/sales/plugin/dag-lineage']").click()
    expect(page.frame_locator("iframe[title=Lineage]").get_by_role("heading", level=1)).to_have_text("sales")

    page.goto(f"{airflow.url}/contrail/#/job/{airflow.ids['sales.load_orders']}/details")
    log = card(page, "Runs").get_by_role("link", name="Log")
    expect(log).to_have_attribute("href", f"{airflow.url}/dags/sales/runs/day0/tasks/load_orders")
    expect(card(page, "Code").get_by_role("link")).to_have_attribute("href", f"{airflow.url}/dags/sales/code")


@pytest.mark.parametrize(("user", "may_read"), [("coder", True), ("seller", False)])
def test_a_tasks_code_is_shown_to_those_whom_airflow_lets_read_it(page, airflow, user, may_read):
    visit = visit_at(page, airflow, user, TASK_TAB)
    visit.tab("Details")
    code = card(visit.app, "Code")
    if may_read:
        expect(code.locator("pre")).to_contain_text("the body of load_orders")
        expect(code.locator("mark")).to_have_text("@task")
    else:
        expect(code).to_contain_text("Your role in Airflow may not read this DAG's code")
        expect(code.locator("pre")).to_have_count(0)


def test_a_full_graph_still_shows_what_is_chosen(page, airflow):
    visit = visit_at(page, airflow, "Admin", "plugin/lineage")
    app = visit.open("dataset/{core.calendar}", open=f"{visit.ids['core.calendar']}-down-all")
    expect(app.get_by_text("This is only a part, with 400 nodes")).to_be_visible()
    app.locator(".box.job .more").first.press("Enter")
    app.locator(".chooser input[type=checkbox]").click()
    expect(app.locator(".box")).to_have_count(401)
