"""What the web app must show of `company`, wherever it is served. Each check takes a `Visit`."""

import re
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import expect

from tests.support import company
from tests.support.events import when
from tests.support.tour import card, pick

CHECKS = []


@dataclass
class Visit:
    page: Any
    app: Any
    """The page again, or the frame that shows the app."""
    ids: dict
    is_limited: bool = False

    def open(self, path, **query):
        """As in `dataset/{core.calendar}/details`."""
        path = re.sub(r"\{(.*?)\}", lambda name: self.ids[name[1]], path)
        script = "([path, query]) => { location.hash = `#/${path}?${new URLSearchParams(query)}` }"
        self.app.evaluate(script, [path, query])
        return self.app

    def node(self, name):
        return self.app.locator(".box").filter(has=self.app.locator(".head bdi").get_by_text(name, exact=True))

    def button(self, name):
        return self.app.get_by_role("button", name=name)

    def tab(self, name):
        self.app.get_by_role("navigation", name="Views").get_by_role("link", name=name).click()


def check(function):
    CHECKS.append(function)
    return function


@check
def enter_takes_the_table_of_that_name_and_never_guesses_between_two(visit):
    app = visit.open("impact")
    pick(app, "Which dataset or column", "orders.amount")
    expect(app.get_by_role("heading", level=1)).to_have_text("shop.public.orders")
    expect(app.get_by_label("Column", exact=True)).to_have_value("amount")

    visit.open("impact")
    pick(app, "Which dataset or column", "sales.accounts")
    expect(app.get_by_text("Several have this name")).to_be_visible()
    app.get_by_role("option", name="staging.sales.accounts").click()
    expect(app.get_by_role("heading", level=1)).to_have_text("staging.sales.accounts")


@check
def search_opens_the_rest_of_its_hits(visit):
    app = visit.open("why")
    app.get_by_role("combobox", name="Which dataset").fill("weekly")
    app.get_by_role("option", name=f"{company.READERS - 6} more").click()
    expect(app.get_by_role("option", name="reports.weekly")).to_have_count(56)


@check
def a_columns_path_goes_on_as_possible(visit):
    app = visit.open("dataset/{shop.public.orders}")
    visit.node("public.orders").get_by_role("button", name="amount").click()
    expect(visit.node("finance.report")).to_contain_text("possibly")
    possible = app.locator(".box.possible .head bdi")
    expect(possible).to_have_text(["export", "finance.export", "report", "finance.report"])

    visit.open("dataset/{finance.report}", column="total")
    expect(possible).to_have_text(["public.orders", "load_orders", "processed/orders", "export"])


@check
def a_large_dag_opens_at_its_failed_task(visit):
    app = visit.open("job/{sales}")
    expect(app.locator(".box.failed")).to_have_text(re.compile("zz_publish"))
    expect(app.locator(".box.failed")).to_be_in_viewport()
    expect(app.get_by_text(re.compile(r"\d+ more tasks"))).to_be_visible()
    visit.tab("Details")
    expect(card(app, "Tasks").get_by_role("listitem").first).to_contain_text("zz_publish")


@check
def the_past_has_its_own_states_and_back_and_links_keep_it(visit):
    app = visit.open("job/{sales.zz_publish}")
    states = [app.locator(".subject-head .state"), visit.node("zz_publish").locator(".state")]

    def expect_state(state, time):
        expect(app.locator(".past-note")).to_contain_text(f"As it was at {time} UTC")
        for shown in states:
            expect(shown).to_have_text(state)

    expect(states[0]).to_have_text("failed")
    expect(visit.button("One run earlier")).to_be_enabled()
    app.get_by_role("slider", name="Time").press("ArrowLeft")
    expect_state("running", "2026-05-11 00:30:00")
    visit.button("One run earlier").click()
    expect_state("succeeded", "2026-05-10 00:31:00")
    app.evaluate("history.back()")
    expect_state("running", "2026-05-11 00:30:00")

    visit.tab("Details")
    expect(app.locator(".past-note")).to_contain_text("This tab shows the present")
    visit.tab("Graph")
    visit.node("mart.draft").get_by_role("link").click()
    expect(app.get_by_role("heading", level=1)).to_have_text("mart.draft")
    expect(states[1]).to_have_text("running")

    visit.button("Back to now").click()
    expect(states[1]).to_have_text("failed")
    app.get_by_role("slider", name="Time").fill("100")
    expect(states[1]).to_have_text("succeeded")
    app.evaluate("history.back()")
    expect(states[1]).to_have_text("failed")


@check
def a_chain_opens_and_collapses_and_the_focus_stays_in_view(visit):
    app = visit.open("dataset/{chain.step_8}")
    visit.button("Show more upstream of chain.step_7: 1").click()
    expect(app.locator(".box")).to_have_count(5)
    visit.button("Collapse upstream of chain.step_7").click()
    expect(app.locator(".box")).to_have_count(3)
    visit.button("All upstream").click()
    expect(app.locator(".box")).to_have_count(17)

    visit.page.keyboard.press("Shift")
    stops = app.locator(".box :is(a, button)")
    stops.first.focus()
    for position in range(1, stops.count()):
        visit.page.keyboard.press("Tab")
        expect(stops.nth(position)).to_be_focused()
        expect(stops.nth(position)).to_be_in_viewport(ratio=0.99)
    visit.button("Collapse all").click()
    expect(app.locator(".box")).to_have_count(3)


@check
def every_reader_and_column_of_a_hub_can_be_shown(visit):
    total = company.READERS + (not visit.is_limited)
    app = visit.open("dataset/{core.calendar}")
    app.get_by_label("Filter the columns of core.calendar").fill("249")
    expect(visit.node("core.calendar").get_by_role("listitem")).to_have_text(["column_249"])

    visit.button(f"Show more downstream of core.calendar: {total - 8}").click()
    chooser = app.get_by_role("dialog", name="Downstream of core.calendar")
    chooser.get_by_role("button", name=f"Show more ({total - 50} left)").click()
    expect(chooser.get_by_role("checkbox")).to_have_count(250)
    chooser.get_by_role("searchbox").fill("secretly")
    expect(chooser.get_by_role("checkbox")).to_have_count(0 if visit.is_limited else 1)
    chooser.get_by_role("searchbox").fill("read_300")
    for jobs in (10, 9):
        chooser.get_by_role("checkbox", name="read_300").click()
        expect(app.locator(".box.job")).to_have_count(jobs)
    visit.page.keyboard.press("Escape")
    expect(visit.button("Show more downstream of core.calendar")).to_be_focused()

    visit.tab("Details")
    expect(card(app, "Consumers").locator(".count")).to_have_text(str(total))
    app.get_by_label("Filter consumers").fill("299")
    expect(card(app, "Consumers").get_by_role("link")).to_have_text(["sales.read_299"])
    app.get_by_label("Filter columns").fill("249")
    expect(card(app, "Columns").locator("tbody tr")).to_contain_text(["column_249"])


@check
def root_cause_says_when_its_times_make_no_sense(visit):
    app = visit.open("dataset/{mart.mirror}/why", since=when(0, 10), at=when(-1, 10))
    expect(app.get_by_role("heading", name="The two times are in the wrong order")).to_be_visible()
    visit.button("Swap the times").click()
    expect(app.locator(".page-head")).to_contain_text("Written")

    held = []
    visit.page.route("**/ask/why", lambda route: held.append(route))
    with visit.page.expect_request("**/ask/why"):
        app.get_by_label("It was last right at").fill("2020-01-01T00:00")
    expect(app.get_by_role("status", name="Loading")).to_be_visible()
    expect(app.locator(".page-head")).not_to_contain_text("Written")
    visit.page.unroute("**/ask/why")
    expect(app.get_by_text("The “last right” time is before its first version")).to_be_visible()
    expect(app.locator(".empty.good")).to_have_count(0)

    app.get_by_label("It was wrong at").fill("2021-01-01T00:00")
    expect(app.get_by_role("heading", name="That time is before its first version")).to_be_visible()
    expect(app.locator(".empty")).to_contain_text("is from 2026-05-10 00:01:00 UTC")


@check
def an_aborted_run_is_called_that_and_its_time_reads_the_same_everywhere(visit):
    app = visit.open("dataset/{mart.archive}/why")
    cause = app.get_by_role("list", name="Causes").get_by_role("listitem").first
    expect(cause.get_by_role("heading")).to_have_text("Aborted run")
    expect(cause).to_contain_text("was aborted at 2026-05-11 00:01:00 UTC")
    cause.get_by_role("link", name="sales.archive").click()
    expect(card(app, "Runs").get_by_role("listitem").first).to_contain_text("aborted2026-05-11 00:00:00 UTC")


@check
def sql_is_shown_with_the_run_that_sent_it(visit):
    sql = card(visit.open("job/{sales.mirror}/details"), "SQL")
    expect(sql.locator(".hint")).to_have_text("of the run of 2026-05-10 00:00:00 UTC")
    expect(sql).to_contain_text("The latest run has sent no SQL")


@check
def namesakes_have_labels_that_differ(visit):
    labels = ["staging.sales.accounts", "prod.sales.accounts (postgres · db)"]
    labels.append("prod.sales.accounts (postgres · replica)")
    app = visit.open("dataset/{staging.sales.accounts}")
    visit.button("All downstream").click()
    expect(app.locator(".box.dataset .head bdi")).to_have_text(labels)
    visit.tab("Impact")
    expect(card(app, "Datasets").locator(".subject")).to_have_text(labels[1:])
    expect(card(app, "Datasets").locator(".path").last.locator(".stop")).to_have_text(labels)


@check
def impact_lists_every_column(visit):
    app = visit.open("dataset/{shop.public.orders}/impact", column="amount")
    copies = card(app, "Datasets").get_by_role("listitem").filter(has_text="mart.copies")
    expect(copies.locator(".badge.accent")).to_have_text(company.FED)


@check
def unused_counts_the_jobs_upstream(visit):
    app = visit.open("unused")
    expect(card(app, "Jobs that feed only those")).to_contain_text("sales.crunch")
    counts = [card(app, f"Jobs that feed {what}").locator(".count") for what in ("nothing else", "only those")]
    jobs = sum(int(count.inner_text()) for count in counts)
    expect(app.locator(".figures dd").nth(1)).to_have_text(str(jobs))
    hours = float(app.locator(".figures dd").nth(2).inner_text().removesuffix(" h"))
    assert 90 + (jobs - 1) / 60 - 0.1 < hours < 90 + (jobs + 5) / 60


@check
def a_wrong_address_gets_a_plain_message(visit):
    for days in ("-1", "soon", "1e9"):
        app = visit.open("unused", days=days)
        expect(app.locator(".empty")).to_contain_text("The number of days must be more than 0")
    visit.open("dataset/{mart.draft}", open="1-sideways")
    expect(app.locator(".empty p")).to_have_text("The value given for “opened” is not valid.")
