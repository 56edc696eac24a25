"""A task fails above a dashboard and recovers, under the real scheduler. Nothing here asks for a round."""

import contextlib
import json
import textwrap
import time

import httpx
import pytest

from contrail.airflow.events import scheduler_upkeep
from contrail.model import times
from tests.support import receivers
from tests.support.airflow import Airflow
from tests.support.programs import wait_until
from tests.support.server import run_server

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1500)]

BOTH = ["shop.load failed", "Cleared: shop.load failed"]
DAG = """
    from datetime import datetime, timedelta
    from pathlib import Path

    from airflow.sdk import DAG, task

    DATA = Path({data!r})

    with DAG("shop", schedule="0 2 * * *", start_date=datetime(2020, 1, 1)):

        @task(retries=1, retry_delay=timedelta(seconds=1))
        def load():
            (DATA / "orders.csv").write_text((DATA / "source.csv").read_text())

        @task
        def report():
            (DATA / "revenue.csv").write_text((DATA / "orders.csv").read_text())

        load() >> report()
"""
CATALOG = """
consumers: [{{name: Sales, owner: finance, reads: ["file://{data}/revenue.csv"]}}]
alerts:
  - to: {hook}/$HOOK_TOKEN
  - {{to: "{mail}", owners: [finance]}}
"""


class Shop:
    def __init__(self, folder, database, settings):
        self.data = folder / "data"
        self.data.mkdir()
        self.source = self.data / "source.csv"
        self.source.write_text("id\n1\n")
        (folder / "dags").mkdir()
        (folder / "dags" / "shop.py").write_text(textwrap.dedent(DAG.format(data=str(self.data))))
        self.airflow = Airflow(folder / "home", folder / "dags", database, settings).prepare()

    def ask(self, *arguments):
        return json.loads(self.airflow.run("contrail", *arguments, "--json").stdout)

    def begin(self, hook, mail):
        assert self.airflow.wait_for("shop") == {"load": "success", "report": "success"}
        catalog = self.airflow.home / "contrail.yaml"
        catalog.write_text(CATALOG.format(data=self.data, hook=hook.url, mail=mail.url))
        self.airflow.run("contrail", "apply", catalog)

    def run(self, *, fails):
        self.source.unlink(missing_ok=True)
        if not fails:
            self.source.write_text("id\n2\n")
        self.airflow.trigger("shop")
        assert self.airflow.wait_for("shop")["load"] == ("failed" if fails else "success")


def wait_for(count, hook, mail):
    wait_until(lambda: min(len(hook.messages), len(mail.messages)) >= count, f"message {count}", 400)


def check_messages(hook, mail):
    assert hook.titles() == mail.titles() == BOTH
    assert {each["path"] for each in hook.messages} == {"/hook/s3cret"}
    text = mail.messages[0].get_content()
    assert "Dashboard: Sales (finance)" in text
    assert "try_number=2" in text  # the first try raised nothing


def test_the_scheduler_sends_two_messages(tmp_path, postgres_url):
    shop = Shop(tmp_path, postgres_url, {"HOOK_TOKEN": "s3cret"})
    with receivers.webhook() as hook, receivers.mail_server() as mail, shop.airflow.scheduling():
        shop.begin(hook, mail)
        shop.run(fails=True)
        wait_for(1, hook, mail)
        shop.run(fails=False)
        wait_for(2, hook, mail)
        time.sleep(1.5 * scheduler_upkeep.ALERT_SECONDS)
        check_messages(hook, mail)
    _check_schedule_and_pause(shop)


def _check_schedule_and_pause(shop):
    """With the provider's own timetable, and Airflow's own database."""
    from contrail import answers
    from contrail.store import Store

    def due_in_three_days():
        shop.airflow.run("contrail", "flush")
        later = times.now() + 3 * times.DAY
        with (
            Store(f"sqlite:///{shop.airflow.home}/contrail/contrail.db") as store,
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.setattr(times, "now", lambda: later)
            found = answers.ask(store, "incidents", {})["incidents"]
        return [symptom["evidence"] for incident in found for symptom in incident["symptoms"]]

    assert "The DAG shop runs on the schedule 0 2 * * * (UTC)" in due_in_three_days()[0]
    for action, count in (("pause", 0), ("unpause", 1)):
        shop.airflow.run("airflow", "dags", action, "shop")
        shop.airflow.run("contrail.airflow.events.paused_dags")
        assert len(due_in_three_days()) == count


def test_two_replicas_send_two_messages_although_one_is_killed(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "s3cret")
    store = postgres.create_database()
    with contextlib.ExitStack() as stack:
        hook, mail = stack.enter_context(receivers.webhook()), stack.enter_context(receivers.mail_server())
        first, second = (stack.enter_context(run_server(store, tmp_path)) for _ in range(2))
        shop = Shop(tmp_path, postgres.create_database(), {"AIRFLOW__CONTRAIL__URL": second.url})
        stack.enter_context(shop.airflow.scheduling())
        shop.begin(hook, mail)
        shop.run(fails=True)
        wait_for(1, hook, mail)
        time.sleep(25)  # both make rounds while it is open
        for replica in (first, second):
            assert "\ncontrail_open_incidents 1.0\n" in httpx.get(f"{replica.url}/metrics").text
        first.kill()
        shop.run(fails=False)
        wait_for(2, hook, mail)
        stack.enter_context(run_server(store, tmp_path))
        time.sleep(35)
        check_messages(hook, mail)
        assert shop.ask("alerts", "send") == {"open": 0, "receivers": 2, "sent": 0, "failures": []}
    assert "s3cret" not in "".join(log.read_text() for log in tmp_path.glob("server-*.log"))
