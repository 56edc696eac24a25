"""The web app in Chromium, served by `contrail serve`."""

import contextlib
import re
import sys

import pytest
from playwright.sync_api import expect

from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.support import shop, tour
from tests.support.events import ask, dataset, event, load, run_id, task, when
from tests.support.programs import free_port, running
from tests.support.tour import card, pick


@contextlib.contextmanager
def serving(folder, *options):
    port, url = free_port(), f"sqlite:///{folder / 'store.db'}"
    command = [sys.executable, "-m", "contrail", "serve", "--port", str(port), "--store", url, *options]
    with running(command, folder / "serve.log", port=port):
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Store(f"sqlite:///{folder / 'store.db'}") as store:
        shop.fill(store)
    with serving(folder) as address:
        yield address


@pytest.fixture
def app(page, site):
    page.goto(site)
    return page


def node(app, name):
    return app.locator(".box").filter(has=app.locator(".head bdi").get_by_text(name, exact=True))


def test_the_four_questions(app):
    tour.ask_all(app, app)


def test_the_overview_leads_from_a_failure_to_its_log(app):
    expect(card(app, "Failed or late")).to_contain_text("Sales Overview")
    card(app, "Failed or late").get_by_role("link", name="ingest.extract_orders").click()
    expect(card(app, "Runs").get_by_role("listitem").first).to_contain_text(f"connection refused: {shop.HOSTILE}")
    log = card(app, "Runs").get_by_role("link", name="Log").first
    expect(log).to_have_attribute("href", "http://airflow.example.com/dags/ingest/runs/day9/tasks/extract_orders")
    code = card(app, "Code").get_by_role("link")
    expect(code).to_have_attribute("href", "http://airflow.example.com/dags/ingest/code")


def test_the_graph_opens_lights_a_path_and_keeps_both_in_its_address(app):
    pick(app, "Search", "daily_revenue")
    expect(app.locator(".box")).to_have_count(4)
    app.get_by_role("button", name="Show more downstream of dim.orders").click()
    expect(node(app, "export")).to_contain_text("unseen")
    expect(node(app, shop.HOSTILE)).to_be_visible()
    node(app, "mart.daily_revenue").get_by_role("button", name="revenue", exact=True).click()
    for _ in ("clicked", "loaded from its address"):
        expect(app.locator(".box li .lit")).to_have_text([re.compile("^amount")] * 3 + ["revenue"])
        expect(app.locator(".dag")).to_have_text(["warehouse", "ingest"])
        expect(node(app, "extract_orders")).to_contain_text("failed")
        expect(app.locator("g.route.declared")).to_have_count(2)
        app.reload()
    app.go_back()
    expect(app.locator(".box")).to_have_count(8)


def test_the_time_control(app):
    pick(app, "Search", "daily_revenue")
    expect(node(app, "Sales Overview")).to_be_visible()
    app.get_by_role("slider", name="Time").fill("100")
    expect(app.locator(".box")).to_have_count(3)
    app.get_by_label("Show the graph as it was at").fill("2026-05-01T00:00")
    expect(app.get_by_text("Nothing was known")).to_be_visible()
    app.get_by_role("button", name="Back to now").click()
    expect(app.locator(".box")).to_have_count(4)


def test_by_keyboard_to_a_jobs_sql(app):
    expect(app.get_by_role("heading", name="Overview")).to_be_visible()
    app.keyboard.press("/")
    app.keyboard.type("revenue")
    expect(app.get_by_role("option")).to_have_count(3)
    for key in ("ArrowUp", "Enter"):
        app.keyboard.press(key)
    expect(app.get_by_role("heading", name="build_revenue")).to_be_visible()
    for key in ("Tab", "Tab", "Tab", "Enter"):
        app.keyboard.press(key)
    expect(card(app, "SQL").locator("pre")).to_have_text(shop.REVENUE_SQL)


def test_a_tag_from_the_app_is_followed_and_can_be_removed(app):
    pick(app, "Search", "shop.orders")
    app.get_by_role("link", name="Details").click()
    details = app.url
    app.get_by_role("button", name="Tag status").click()
    app.keyboard.type("pii\n")
    expect(app.get_by_role("button", name="Remove the tag pii")).to_be_visible()
    tour.section(app, "Personal data")
    expect(card(app, "Datasets that hold it").locator("summary", has_text="status")).to_have_count(3)
    app.goto(details)
    app.get_by_role("button", name="Remove the tag pii").click()
    expect(app.get_by_role("button", name="Remove the tag pii")).to_have_count(0)


def test_the_keyboard_keeps_its_place_when_a_control_goes_away(app):
    pick(app, "Search", "daily_revenue")
    app.get_by_role("button", name="Tag this dataset").press("Enter")
    app.keyboard.press("Escape")
    expect(app.get_by_role("button", name="Tag this dataset")).to_be_focused()
    app.get_by_role("button", name="Show more upstream of dim.orders").press("Enter")
    expect(node(app, "load_orders")).to_be_visible()
    expect(node(app, "dim.orders").get_by_role("link")).to_be_focused()


def test_a_dashboard_says_what_is_wrong_upstream_and_an_empty_chart_says_why(app):
    card(app, "Dashboards and other consumers").get_by_role("link", name="Sales Overview").click()
    expect(card(app, "Reads")).to_contain_text("failed runingest.extract_orders")
    app.get_by_role("link", name="See the root cause").click()
    app.get_by_role("link", name="Details").click()
    expect(card(app, "Volume")).to_contain_text("The last 10 runs that wrote it reported no row count or size")


def test_the_root_cause_names_a_file_that_may_have_another_name(page, tmp_path):
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        load(store, task("w", "write", 1, ["patients"], [dataset("/report_{value}.csv", "file")]))
        load(store, task("r", "read", 1, [dataset("/report_Ann.csv", "file")], ["summary"]))
        summary = ask(store, "search", text="summary")["datasets"][0]["id"]
    with serving(tmp_path) as site:
        page.goto(f"{site}#/dataset/{summary}/why")
        expect(page.get_by_text("report_Ann.csv may be the same file as file:///report_{value}.csv")).to_be_visible()


def test_a_silent_store_is_no_all_clear_and_no_duration_is_not_zero(page, tmp_path):
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        load(store, [event("COMPLETE", "nightly", when(day), run_id(day)) for day in range(3)])
        job = ask(store, "search", text="nightly")["jobs"][0]["id"]
    with serving(tmp_path) as site:
        page.goto(site)
        expect(page.get_by_text("Contrail has heard of no run since")).to_be_visible()
        page.goto(f"{site}#/job/{job}/details")
        expect(card(page, "Runs")).to_contain_text("all 3, which sent no duration")
        expect(card(page, "Runs").get_by_role("figure")).to_have_count(0)


def test_a_wrong_time_in_the_address_leads_back_to_the_view(app):
    pick(app, "Search", "daily_revenue")
    expect(app.locator(".box")).to_have_count(4)
    app.goto(f"{app.url}?at=soon")
    app.get_by_role("link", name="Reset this view").click()
    expect(app.locator(".box")).to_have_count(4)


def test_the_graph_fits_a_phone(app):
    app.set_viewport_size({"width": 360, "height": 740})
    pick(app, "Search", "daily_revenue")
    app.get_by_role("slider", name="Time").fill("100")
    for part in (app.get_by_role("button", name="Back to now"), app.get_by_role("slider"), app.get_by_label("Legend")):
        expect(part).to_be_in_viewport(ratio=1)


def test_the_theme_follows_the_system_until_it_is_chosen(app):
    app.emulate_media(color_scheme="dark")
    expect(app.locator("html")).to_have_css("background-color", "rgb(14, 17, 23)")
    app.get_by_role("button", name="Switch theme").click()
    app.reload()
    expect(app.locator("html")).to_have_css("background-color", "rgb(247, 248, 250)")


def test_an_unknown_address_and_a_lost_server(app, site):
    app.goto(f"{site}#/dataset/0123")
    expect(app.get_by_role("heading", name="Not found")).to_be_visible()
    app.route("**/ask/unused", lambda route: route.abort())
    tour.section(app, "Unused")
    expect(app.get_by_role("alert")).to_contain_text("Contrail is out of reach")
    app.unroute("**/ask/unused")
    app.get_by_role("button", name="Try again").click()
    expect(card(app, "Written and not read")).to_be_visible()


def test_a_visitor_sees_nothing_before_logging_in_and_then_an_empty_store(page, tmp_path):
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        token = Tokens(store).create_token("visitor", "read")["token"]
    with serving(tmp_path, "--require-tokens") as site:
        page.goto(f"{site}#/")
        assert page.request.get(f"{site}api/contrail/v1/ask/overview").status == 401
        expect(page.get_by_label("Token")).to_be_focused()
        for given, shown in (("wrong", page.get_by_role("alert")), (token, page.get_by_text("No lineage yet"))):
            page.get_by_label("Token").fill(given)
            page.get_by_role("button", name="Log in").click()
            expect(shown).to_be_visible()
        for name, said in {"Impact": "No lineage yet", "Unused": "too little history"}.items():
            tour.section(page, name)
            expect(page.get_by_role("heading", name=said)).to_be_visible()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Token")).to_be_visible()
