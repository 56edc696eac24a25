"""Ask the shop the four questions through the web app. `app` is a Playwright page, or the frame that shows the app."""

import csv

from playwright.sync_api import expect

from tests.support.shop import HOSTILE


def section(app, name):
    app.get_by_role("navigation", name="Questions").get_by_role("link", name=name).click()


def card(app, name):
    return app.get_by_role("region", name=name, exact=True)


def pick(app, label, text):
    app.get_by_role("combobox", name=label).fill(text)
    app.get_by_role("combobox", name=label).press("Enter")


def ask_impact(app):
    section(app, "Impact")
    pick(app, "Which dataset or column", "dim.orders.amount")
    expect(card(app, "Dashboards and other consumers")).to_contain_text("Sales Overview")
    expect(card(app, "Datasets").get_by_role("listitem")).to_contain_text(["daily_revenue", "possibly"])
    expect(card(app, "Whom to tell").get_by_role("listitem")).to_have_text(["analytics", "finance"])


def ask_why(app):
    section(app, "Root cause")
    pick(app, "Which dataset looks wrong", "daily_revenue")
    causes = app.get_by_role("list", name="Causes").get_by_role("listitem")
    expect(causes).to_contain_text(["ingest.extract_orders failed", "dim.orders fell to 40"])
    expect(causes.first).to_contain_text(HOSTILE)


def ask_pii(app, page):
    section(app, "Personal data")
    holders = card(app, "Datasets that hold it").get_by_role("listitem")
    for name, certainty in {"raw/customers": "certain", HOSTILE: "masked", "crm.csv": "possible"}.items():
        expect(holders.filter(has=app.locator(".subject", has_text=name))).to_contain_text(certainty)
    with page.expect_download() as download:
        app.get_by_role("button", name="CSV").click()
    with open(download.value.path(), newline="", encoding="utf-8") as report:
        assert [row["name"] for row in csv.DictReader(report) if row["certainty"] == "masked"] == [f"'{HOSTILE}"]


def ask_unused(app):
    section(app, "Unused")
    expect(card(app, "Written and not read")).to_contain_text("exports/crm.csv")
    expect(card(app, "Written and not read")).not_to_contain_text("daily_revenue")
    expect(card(app, "Jobs that feed nothing else")).to_contain_text("warehouse.build_audience")
    expect(app.get_by_text("This rests on 9 days of history")).to_be_visible()


def ask_all(app, page):
    ask_impact(app)
    ask_why(app)
    ask_pii(app, page)
    ask_unused(app)
    expect(app.locator("main img")).to_have_count(0)
