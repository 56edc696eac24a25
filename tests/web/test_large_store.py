"""The web app on a store of a company's size. `tests/platform/test_web_in_airflow.py` makes the same checks there."""

import re

import pytest
from playwright.sync_api import expect

from contrail.server.auth.tokens import Tokens
from contrail.store import Store
from tests.support import company
from tests.support.company_checks import CHECKS, Visit
from tests.support.events import ask
from tests.support.fixtures.browser import ROOT
from tests.support.tour import card, section
from tests.web.test_app import serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("company")
    with Store(f"sqlite:///{folder / 'store.db'}") as store:
        company.fill(store)
        with serving(folder) as address:
            yield store, address, company.ids(store)


@pytest.fixture
def visit(page, served):
    _, address, ids = served
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    page.goto(f"{address}#/nowhere")
    return Visit(page, page, ids)


@pytest.mark.parametrize("check", CHECKS)
def test_standalone(visit, check):
    check(visit)


def test_a_double_click_dismisses_one_suggestion_which_can_be_undone(visit, served):
    def suggested():
        return [each["column"] for each in ask(served[0], "pii")["suggestions"]]

    before = suggested()
    rows = card(visit.open("pii"), "Not tagged, but they look personal").get_by_role("listitem")
    rows.first.get_by_role("button", name="Dismiss").hover()
    for clicks in (1, 2):
        visit.page.mouse.down(click_count=clicks)
        visit.page.mouse.up(click_count=clicks)
        expect(rows.first).to_contain_text("Dismissed")
    expect(rows.get_by_role("button", name="Dismiss")).to_have_count(len(before) - 1)
    assert suggested() == before[1:] != []
    visit.button("Undo").click()
    expect(rows.get_by_role("button", name="Dismiss")).to_have_count(len(before))
    assert suggested() == before


def test_the_page_and_the_report_count_masked_findings_alike(visit, served):
    assert "<h2>Masked (2)</h2>" in ask(served[0], "pii_report", format="html")["text"]
    expect(visit.open("pii").get_by_role("button", name="masked").locator("strong")).to_have_text("2")


def test_a_python_task_links_to_its_code(visit):
    code = card(visit.open("job/{sales.load_orders}/details"), "Code")
    expect(code).to_contain_text("/opt/airflow/dags/sales.py:5")
    expect(code.get_by_role("link")).to_have_attribute("href", "http://worker.internal:8080/dags/sales/code")


def test_an_answer_outlasts_a_failed_refresh(visit):
    page = visit.page
    page.clock.install()
    visit.open("job/{sales.mirror}/details")
    expect(card(page, "SQL")).to_be_visible()
    page.route("**/ask/job", lambda route: route.fulfill(status=500))
    page.clock.fast_forward(60_000)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange', {bubbles: true}))")
    expect(page.get_by_text("could not be refreshed")).to_be_visible()
    expect(card(page, "SQL")).to_be_visible()


def test_a_phone_has_buttons_for_fingers_and_breaks_no_word(visit):
    visit.page.set_viewport_size({"width": 360, "height": 740})
    visit.open("dataset/{chain.step_8}")
    expect(visit.node("chain.step_8")).to_be_in_viewport()
    size = visit.button("Show more upstream").bounding_box()
    assert min(size["width"], size["height"]) >= 24
    broken_words = """() => {
        const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
        const broken = [];
        while (texts.nextNode())
            for (const word of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
                const range = new Range();
                range.setStart(texts.currentNode, word.index);
                range.setEnd(texts.currentNode, word.index + word[0].length);
                if (range.getClientRects().length > 1 && !texts.currentNode.parentElement.closest(".unseen-text"))
                    broken.push(word[0]);
            }
        return broken;
    }"""
    cards = {"pii": "Datasets that hold it", "unused": "Written and not read", "job/{sales}/details": "Tasks"}
    cards |= {"dataset/{core.calendar}/details": "Consumers", "dataset/{shop.public.orders}/impact": "Datasets"}
    for path, name in cards.items():
        expect(card(visit.open(path), name).get_by_role("link").first).to_be_visible()
        assert visit.page.evaluate(broken_words) == [], path


def test_axe_finds_no_serious_fault_in_a_graph_with_a_path_and_a_time(visit):
    opened = f"{visit.ids['shop.public.orders']}-down"
    visit.open("dataset/{processed/orders}", column="amount", at="2026-05-12", open=opened)
    expect(visit.app.locator(".box.dimmed").first).to_be_visible()
    visit.page.evaluate((ROOT / "web/node_modules/axe-core/axe.min.js").read_text())
    for theme in ("light", "dark"):
        visit.page.emulate_media(color_scheme=theme)
        expect(visit.app.locator("html")).to_have_attribute("data-theme", theme)
        faults = visit.page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        assert [each["nodes"][0]["html"] for each in faults if each["impact"] in ("serious", "critical")] == []


def test_a_failed_logout_and_a_revoked_token_are_told_plainly(page, tmp_path):
    with Store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        token, admin = (Tokens(store).create_token(scope, scope)["token"] for scope in ("read", "admin"))
    with serving(tmp_path, "--require-tokens") as site:
        page.goto(site)
        page.get_by_label("Token").fill("x" * 300)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("The value given for “token” is not valid.")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text("No lineage yet")).to_be_visible()

        page.route("**/session", lambda route: route.abort())
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_role("alert")).to_contain_text("You are still logged in. The server does not answer.")
        page.unroute("**/session")

        assert page.request.delete(
            f"{site}api/contrail/v1/tokens/read", headers={"Authorization": f"Bearer {admin}"}
        ).ok
        section(page, "Unused")
        expect(page.get_by_role("status")).to_have_text(re.compile("Your login has ended"))
        expect(page.get_by_label("Token")).to_be_visible()
