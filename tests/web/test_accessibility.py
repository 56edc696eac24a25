"""axe-core on every page: in the light theme at a desk's width, and in the dark one at a phone's."""

from playwright.sync_api import expect

from contrail.store import Store
from tests.support import shop
from tests.support.events import ask
from tests.support.fixtures.browser import ROOT
from tests.web.test_app import serving

AXE = ROOT / "web/node_modules/axe-core/axe.min.js"
VIEWS = [
    *("", "map", "browse?system=postgres", "browse?kind=dag", "incidents", "coverage", "impact", "pii", "unused"),
    *(f"dataset/{{orders}}/{tab}" for tab in ("", "details", "impact", "why")),
    *("job/{job}", "job/{job}/details", "job/{board}/details"),
]
SERIOUS_FAULTS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes[0].html} ${each.nodes[0].failureSummary}`)"""
WIDEST = "Math.max(document.body.scrollWidth, document.querySelector('main').scrollWidth)"


def test_no_page_has_a_serious_fault_or_is_wider_than_its_window(page, tmp_path):
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        shop.fill(store)
        orders = ask(store, "search", text="dim.orders")["datasets"][0]["id"]
        job = ask(store, "airflow_job", dag="warehouse", task="build_revenue")["id"]
        board = ask(store, "search", text="Sales Overview")["jobs"][0]["id"]
    page.add_init_script(path=AXE)
    faults = []
    with serving(tmp_path) as site:
        for view in VIEWS:
            page.goto("about:blank")
            page.goto(f"{site}#/{view.format(orders=orders, job=job, board=board)}")
            expect(page.locator("main h1")).to_be_visible()
            expect(page.locator(".waiting")).to_have_count(0)
            for theme, width in (("light", 1400), ("dark", 360)):
                page.emulate_media(color_scheme=theme)
                page.set_viewport_size({"width": width, "height": 800})
                expect(page.locator("html")).to_have_attribute("data-theme", theme)
                faults += [(view, theme, fault) for fault in page.evaluate(SERIOUS_FAULTS)]
                assert page.evaluate(WIDEST) == width, view
        page.get_by_role("button", name="Save or print").click()
        faults += page.evaluate(SERIOUS_FAULTS)
        page.route("**/session", lambda route: route.fulfill(status=401, json={}))
        page.reload()
        expect(page.get_by_label("Token")).to_be_visible()
        faults += page.evaluate(SERIOUS_FAULTS)
    assert faults == []
