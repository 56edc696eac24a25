from datetime import datetime, timedelta, timezone

import pytest

from contrail.alerts.rounds import make_round
from contrail.model import times
from contrail.store import Store
from tests.answers.conftest import _every_reply_has_its_declared_type  # noqa: F401
from tests.support import receivers
from tests.support.columns import derived
from tests.support.events import ask, change, load
from tests.support.scheduled import DagRun, cron

START = datetime(2026, 5, 11, tzinfo=timezone.utc)
BOARD = "consumers: [{name: Sales, owner: finance, url: 'https://bi.example.com/d/1', reads: [mart.revenue]}]\n"


class World:
    """A store and a clock. Its DAG `shop` is due at 02:00 each day: source -> raw.orders -> mart.revenue."""

    def __init__(self, store, monkeypatch):
        self.store = store
        self.now = START
        monkeypatch.setattr(times, "now", lambda: int(self.now.timestamp() * times.SECOND))

    def at(self, day, hour=2.0):
        return START + timedelta(days=day, hours=hour)

    def go_to(self, day, hour):
        self.now = self.at(day, hour)
        return self

    def load(self, *runs):
        last = max(datetime.fromisoformat(event["eventTime"]) for events in runs for event in events)
        self.now = max(self.now, last + timedelta(seconds=1))
        load(self.store, [event for events in runs for event in events])
        return self

    def shop(self, day, hour=2.0, *, fails=False, raw=None, mart=None):
        run = DagRun("shop", self.at(day, hour), cron("0 2 * * *"))
        raw = raw or derived("raw.orders", id="source:id", amount="source:amount")
        run.task("load", ["source"], [raw], ends=["FAIL" if fails else "COMPLETE"])
        if fails:
            return run.end("FAIL")
        return run.task("sum", ["raw.orders"], [mart or derived("mart.revenue", total="raw.orders:amount")]).end()

    def healthy(self, days=4):
        return self.load(*map(self.shop, range(days)))

    def apply(self, text):
        return change(self.store, "apply", text=text)

    def alerts_to(self, url, more=""):
        self.apply(f"{BOARD}alerts: [{{to: '{url}'}}]\n{more}")
        return self

    def round(self, **options):
        return make_round(self.store, **options)

    def incidents(self):
        return ask(self.store, "incidents")["incidents"]

    def wrong(self):
        return sorted((each["kind"], each["name"]) for each in self.incidents())


@pytest.fixture
def world(tmp_path, monkeypatch):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        yield World(store, monkeypatch)


@pytest.fixture
def either(store, monkeypatch):
    """On SQLite, and on PostgreSQL."""
    return World(store, monkeypatch)


@pytest.fixture
def hook():
    with receivers.webhook() as server:
        yield server


@pytest.fixture
def mail():
    with receivers.mail_server() as mailbox:
        yield mailbox
