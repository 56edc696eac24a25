"""Eight weeks of history arrive as they happen, with a round every hour. The clocks go back in the fourth week."""

import random
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from tests.support.columns import derived
from tests.support.events import dataset, event, run_id
from tests.support.scheduled import DagRun, cron, on_assets
from tests.support.why import FAILED_CHECK

BERLIN = ZoneInfo("Europe/Berlin")
AUTUMN = datetime(2026, 10, 1, tzinfo=BERLIN)
SPRING = datetime(2026, 3, 5, tzinfo=BERLIN)
DAYS = 56
ORDERS = "s3://lake/orders"
CATALOG = """
consumers:
  - {name: Sales, reads: [{dataset: "postgres://db:5432/mart.revenue", columns: [total]}]}
datasets:
  "postgres://db:5432/source": {columns: {email: {tags: pii}}}
  "postgres://db:5432/mart.revenue": {fresh_within: 26h}
  "postgres://db:5432/books": {fresh_within: 32d}
  "postgres://db:5432/rates": {fresh_within: 32h}
"""
FAULTS = {
    13: ("failure", "orders.load failed"),
    18: ("weekday missing", "weekdays did not run"),
    21: ("hang", "weekdays.report is late"),
    27: ("check", "raw.orders failed a check"),
    31: ("monthly missing", "monthly did not run"),
    34: ("collapse", "The rows of raw.orders collapsed"),
    37: ("dropped", "mart.revenue lost a column that is read"),
    40: ("asset missing", "revenue did not run"),
    43: ("not written", "rates is stale"),
    46: ("silence", "orders did not run"),
    50: ("unscheduled missing", "cron_job did not run"),
    53: ("personal data", "Personal data reached mart.revenue"),
}


def one_day(midnight, chance, fault):
    def at(hour, minute=0):
        wall_clock = midnight.replace(hour=hour, minute=minute)
        return wall_clock.astimezone(timezone.utc) + timedelta(seconds=chance.randrange(240))

    def tries():
        return {"ends": ["FAIL"] * chance.choice([0, 0, 0, 1, 2]) + ["COMPLETE"], "retries": 2, "pause": 15}

    if fault == "silence":
        return
    is_weekday = midnight.weekday() < 5
    rows = 3 if fault == "collapse" else round(chance.gauss(1000 if is_weekday else 350, 30))
    raw = derived("raw.orders", amount="source:amount", email="source:email")
    raw["own"] = {"outputStatistics": {"rowCount": rows}}
    # 02:30 comes twice on one night, and not at all on another.
    orders = DagRun("orders", at(2, 30), cron("30 2 * * *", "Europe/Berlin"))
    if fault == "failure":
        yield orders.task("load", ["source"], ends=["FAIL"] * 3, retries=2, outlet=ORDERS).end("FAIL")
    else:
        orders.task("load", ["source"], [raw], minutes=chance.uniform(2, 6), outlet=ORDERS, **tries())
        checked = dataset("raw.orders", own_facets=FAILED_CHECK if fault == "check" else None)
        if midnight.day % 9 == 0:  # a branch that is seldom taken
            orders.task("vacuum", ["raw.orders"])
        yield orders.task("check", [checked]).end()
        columns = {"sum" if fault == "dropped" else "total": "raw.orders:amount"}
        if fault == "personal data":
            columns["email"] = "raw.orders:email"
        if fault != "asset missing":
            revenue = DagRun("revenue", orders.at, on_assets(ORDERS))
            yield revenue.task("sum", ["raw.orders"], [derived("mart.revenue", **columns)]).end()

    if is_weekday and fault != "weekday missing":
        weekdays = DagRun("weekdays", at(7), cron("0 7 * * 1-5", "Europe/Berlin"))
        minutes = 300 if fault == "hang" else chance.uniform(5, 15)
        yield weekdays.task("report", ["mart.revenue"], ["report"], minutes=minutes, **tries()).end()
    if midnight.day == 1 and fault != "monthly missing":
        monthly = DagRun("monthly", at(5), cron("0 5 1 * *", "Europe/Berlin"))
        yield monthly.task("close", ["mart.revenue"], ["books"], minutes=50, **tries()).end()
    if chance.random() < 0.3:
        yield DagRun("by_hand", at(15), {}).task("fix", ["report"], ["notes"], **tries()).end()
    if fault != "unscheduled missing":
        outputs = [] if fault == "not written" else ["rates"]
        yield [event("COMPLETE", "cron_job", at(12).isoformat(), run_id(midnight), [], outputs)]


def live_through(world, hook, first_day, faults):
    chance = random.Random(5)
    days = [first_day + timedelta(days=number) for number in range(DAYS)]
    runs = [run for number, day in enumerate(days) for run in one_day(day, chance, faults.get(number, [None])[0])]
    events = sorted((event for run in runs for event in run), key=lambda event: event["eventTime"], reverse=True)
    world.now = first_day.astimezone(timezone.utc)
    world.apply(f"{CATALOG}alerts: [{hook.url}]")
    for _ in range(DAYS * 24):
        world.now += timedelta(hours=1)
        arrived = []
        while events and datetime.fromisoformat(events[-1]["eventTime"]) <= world.now:
            arrived.append(events.pop())
        world.store.ingest(arrived)
        world.round(unattended=False)


@pytest.mark.parametrize("first_day", [AUTUMN, SPRING], ids=["autumn", "spring"])
def test_healthy_history_raises_no_alert(world, hook, first_day):
    live_through(world, hook, first_day, {})
    assert hook.titles() == []


def test_each_planted_fault_raises_one(world, hook):
    live_through(world, hook, AUTUMN, FAULTS)
    opened = [title for title in hook.titles() if not title.startswith("Cleared")]
    assert opened == [title for _, title in FAULTS.values()]
    still_open = {"monthly did not run", "Personal data reached mart.revenue"}
    assert {each["title"] for each in world.incidents()} <= still_open
    assert len(hook.titles()) == 2 * len(opened) - len(world.incidents())
