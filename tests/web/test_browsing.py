"""Browse, the map, incidents, coverage and the home page; saving and printing."""

import csv
import re
import struct
from datetime import datetime, timedelta, timezone

import pytest
from playwright.sync_api import expect

from contrail.alerts.rounds import make_round
from contrail.containers.reading import SWITCHED_OFF
from contrail.model.gaps import Gap
from contrail.store import Store
from tests.support import shop, tour
from tests.support.events import MONDAY, ask, dag_run, dataset, load, task
from tests.support.tour import card
from tests.web.test_app import serving

READERS = 70
ODD_NAMES = ["007", "+sum(a1)", "a|b *c* [d](e) <f>", "two\nlines"]


def _company():
    """DAGs that each read the shop's orders. Three run an unwatched container, and one a program."""
    gaps = {0: [SWITCHED_OFF], 1: [SWITCHED_OFF], 2: [SWITCHED_OFF], 3: [Gap("ran sas", "program", "sas")]}
    for n in range(READERS):
        outputs = [dataset(f"db{n % 2}.s{n % 4}.copy{n:02}", "postgres://far:5432")]
        outputs += [dataset(name, "kafka://bus:9092") for name in ODD_NAMES if n == 0]
        yield from dag_run(f"team{n:02}", 9, ["copy"])
        yield from task(f"team{n:02}", "copy", 9, ["dim.orders"], outputs, minute=30, coverage="full", gaps=gaps.get(n))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    with Store(f"sqlite:///{folder / 'store.db'}") as store:
        shop.fill(store)
        load(store, list(_company()))
        orders = ask(store, "search", text="dim.orders")["datasets"][0]["id"]
    with serving(folder) as site:
        yield site, {"orders": orders}


@pytest.fixture
def visit(page, served):
    site, ids = served

    def visit(view):
        page.goto("about:blank")
        page.goto(f"{site}#/{view.format(**ids)}")
        expect(page.locator("main h1")).to_be_visible()
        expect(page.locator(".waiting")).to_have_count(0)
        return page

    return visit


def rows(app):
    return app.locator("main tbody tr")


def box(app, name):
    return app.locator(".map .box").filter(has=app.get_by_text(name, exact=True))


def choose(app, within, name):
    app.get_by_role("navigation", name=within).get_by_role("link", name=name).click()


def saved(app, choice):
    app.get_by_role("button", name="Save or print").click()
    with app.expect_download() as download:
        app.get_by_role("button", name=f"Save as {choice}").click()
    return download.value.path()


def saved_rows(app):
    with open(saved(app, "CSV"), newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_home_page_tells_the_totals_and_leads_to_every_dag(visit):
    app = visit("")
    card(app, "DAGs").get_by_role("link", name="Browse all 72").click()
    expect(app.get_by_text("1–50 of 72")).to_be_visible()  # noqa: RUF001
    choose(app, "Pages", "Next")
    expect(rows(app)).to_have_count(22)
    expect(rows(app).last).to_contain_text("warehouse")


def test_a_failed_refresh_leaves_the_home_page_as_it_was(page, visit):
    page.clock.install()
    app = visit("")
    expect(card(app, "DAGs")).to_contain_text("Browse all 72")
    app.route("**/ask/*", lambda route: route.fulfill(status=500, json={"message": "the store is locked"}))
    app.clock.fast_forward(31_000)
    expect(app.get_by_text("could not be refreshed")).to_be_visible()
    expect(card(app, "Failed or late")).to_contain_text("ingest.extract_orders")
    expect(card(app, "DAGs")).to_contain_text("Browse all 72")


def test_browse_narrows_by_place_and_by_filter_and_keeps_both_in_its_address(visit):
    app = visit("browse")
    for level, name in {"System": "postgres", "Database": "db1 35", "Schema": "s3 17"}.items():
        choose(app, level, name)
    expect(rows(app)).to_have_count(17)
    app.get_by_label("Coverage").select_option("partly seen")
    for _ in ("chosen", "loaded from its address"):
        expect(rows(app)).to_contain_text(["db1.s3.copy03"])
        expect(rows(app)).to_have_count(1)
        app.reload()

    app = visit("browse?offset=50")
    app.get_by_label("Filter by name").press_sequentially("customers")
    expect(rows(app)).to_have_count(2)
    app.get_by_label("Tag").select_option("pii")
    expect(rows(app)).to_have_text([re.compile("shop.customers")])
    app.get_by_role("link", name="Clear the filters").click()
    app.get_by_label("Owner").select_option("finance")
    choose(app, "Kind", "Dashboards 1")
    expect(rows(app)).to_have_text([re.compile("Sales Overview")])


def test_the_map_counts_what_is_off_its_page_and_opens_into_the_graph(visit):
    app = visit("map")
    expect(card(app, "Map")).to_contain_text("60 of 72 DAGs")
    expect(box(app, "ingest")).to_contain_text("1 failed")
    app.get_by_role("link", name="1 more downstream of ingest").click()
    expect(app.locator(".map .box bdi").filter(has_text=re.compile("ingest|warehouse|team"))).to_have_count(2)
    app.get_by_role("link", name="70 more downstream of warehouse").click()
    choose(app, "Pages", "Next")
    expect(box(app, "team69")).to_be_visible()
    box(app, "warehouse").get_by_role("link").first.click()
    expect(card(app, "Graph")).to_contain_text("build_revenue")


def test_incidents_open_and_past(page, tmp_path):
    today = (datetime.now(timezone.utc) - MONDAY) / timedelta(days=1)
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        load(store, *(task("d", name, today - 0.1, [], [name], end="FAIL") for name in ("broken", "mended")))
        make_round(store)
        load(store, task("d", "mended", today - 0.01, [], ["mended"]))
        make_round(store)
    with serving(tmp_path) as site:
        page.goto(site)
        tour.section(page, "Incidents")
        expect(card(page, "Open")).to_contain_text("d.broken failed")
        expect(card(page, "Open")).not_to_contain_text("d.mended failed")
        choose(page, "Which incidents", "Past")
        expect(card(page, "Cleared")).to_contain_text("d.mended failed")
        assert [row["Incident"] for row in saved_rows(page)] == ["d.mended failed"]


def test_coverage_names_the_best_step_and_the_tasks_of_each(visit):
    app = visit("coverage")
    expect(card(app, "The step that would mend the most")).to_contain_text("Have Contrail watch these tasks")
    expect(rows(app)).to_have_count(10)
    card(app, "Other steps").get_by_role("link", name="Helps 3 tasks").click()
    expect(rows(app)).to_have_text([re.compile(f"team0{n}.copy.*container") for n in range(3)])


@pytest.mark.parametrize("has_clipboard", [True, False])
def test_copy_link(page, visit, has_clipboard):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    app = visit(f"browse?kind=dag&text={has_clipboard}")
    if not has_clipboard:
        app.evaluate("() => { navigator.clipboard.writeText = undefined }")
    app.get_by_role("button", name="Copy link").click()
    expect(app.get_by_text("Link copied")).to_be_visible()
    assert app.evaluate("navigator.clipboard.readText()") == app.url


def test_a_saved_list_has_every_page_and_its_names_stay_text(visit):
    app = visit("browse")
    names = [row["Name"] for row in saved_rows(app)]
    assert len(names) == 8 + READERS + len(ODD_NAMES)
    assert {"'007", "'+sum(a1)", f"'{shop.HOSTILE}", "two\nlines", "db0.s0.copy00"} <= set(names)
    markdown = saved(app, "Markdown").read_text()
    assert r"| a\|b \*c\* \[d\](e) \<f\> |" in markdown
    assert "| two lines |" in markdown
    assert "| mart.daily_revenue |" in markdown


ANSWERS = [
    ("", "ingest.extract_orders", False),
    ("dataset/{orders}/impact", "db1.s1.copy69", True),
    ("dataset/{orders}/why", "ingest.extract_orders", True),
    ("pii", "raw/customers", True),
    ("unused", "exports/crm.csv", True),
    ("coverage", "ran sas", False),
    ("map?dag=ingest", "warehouse", False),
    ("browse?kind=task", "team69.copy", False),
]


def test_each_answer_saves_with_its_gaps(visit):
    for view, cell, has_gaps in ANSWERS:
        cells = [value for row in saved_rows(visit(view)) for value in row.values()]
        assert cell in cells, view
        assert any(value.startswith("Gap: ") for value in cells) == has_gaps, view


@pytest.mark.parametrize("view", ["map?dag=ingest", "dataset/{orders}"])
def test_an_image_has_the_whole_drawing_however_small_the_window(page, visit, view):
    page.set_viewport_size({"width": 400, "height": 600})
    app = visit(view)
    expect(app.locator(".box").first).to_be_attached()
    image = saved(app, "image").read_bytes()
    assert image.startswith(b"\x89PNG")
    (width,) = struct.unpack(">I", image[16:20])
    assert width > 1200
    assert len(image) > 20_000


def test_saving_and_printing_from_a_frame_with_the_sandbox_of_airflow(page, served):
    site, _ = served
    sandbox = "allow-scripts allow-same-origin allow-forms allow-downloads"
    host = f'<iframe src="/#/map?dag=ingest" width="1300" height="800" sandbox="{sandbox}"></iframe>'
    page.route("**/host", lambda route: route.fulfill(content_type="text/html", body=host))
    page.goto(f"{site}host")
    frame = page.frame_locator("body > iframe")
    expect(box(frame, "warehouse")).to_be_visible()
    for choice, start in {"image": b"\x89PNG", "Markdown": b"# Map"}.items():
        frame.get_by_role("button", name="Save or print").click()
        with page.expect_download() as download:
            frame.get_by_role("button", name=f"Save as {choice}").click()
        assert download.value.path().read_bytes().startswith(start)
    frame.get_by_role("button", name="Save or print").click()
    with page.context.expect_page() as opened:
        frame.get_by_role("button", name="Open in a tab to print").click()
    expect(box(opened.value, "warehouse")).to_be_visible()


def test_printing_gives_the_whole_answer_and_then_folds_it_again(visit):
    app = visit("dataset/{orders}/impact")
    listed = card(app, "Datasets").get_by_role("listitem")
    expect(listed).to_have_count(50)
    app.evaluate("addEventListener('beforeprint', () => { window.printed = document.body.textContent })")
    assert len(re.findall(rb"/Type\s*/Page\b", app.pdf())) > 4
    assert all(f"copy{n:02}" in app.evaluate("printed") for n in range(READERS))
    expect(listed).to_have_count(50)
