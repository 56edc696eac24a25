"""Tasks that retry, map, defer, branch and die. These need the real scheduler."""

import os
import signal
import time
from datetime import timedelta
from pathlib import Path

import acme
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import DAG, BaseOperator, task

import contrail
from contrail.airflow.task import own_events

DATA = Path(os.environ["TEST_DATA"])
EVENTS = DATA.parent / "events.jsonl"
HEADER = (DATA / "in.csv").read_text().split()[0]


class Deferring(BaseOperator):
    def execute(self, context):
        (DATA / "before_deferral.csv").write_text((DATA / "in.csv").read_text())
        # Long enough for a busy scheduler to see the deferral first: Airflow fails a task that resumes sooner.
        self.defer(trigger=TimeDeltaTrigger(timedelta(seconds=15)), method_name="resume")

    def resume(self, context, event=None):
        (DATA / "after_deferral.csv").write_text("x")


with DAG("lifecycle"):
    Deferring(task_id="deferred")

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def retried(ti=None):
        (DATA / f"try_{ti.try_number}.csv").write_text("x")
        assert ti.try_number == 2

    @task
    def parts():
        return ["a", "b"]

    @task
    def mapped(part):
        (DATA / f"mapped_{part}.csv").write_text(part)
        return len(part)

    @task
    def reduced(lengths):
        assert sum(lengths) == 2

    @task.branch
    def branch():
        return "chosen"

    @task(outlets=[contrail.Table(schema="mart", name="declared", conn_id="warehouse")])
    def chosen():
        assert HEADER

    @task.virtualenv(system_site_packages=False, expect_airflow=False)
    def in_virtualenv(folder):
        import shutil

        shutil.copy(f"{folder}/in.csv", f"{folder}/from_virtualenv.csv")

    @task.sensor(mode="reschedule", poke_interval=15)
    def rescheduled():
        send = own_events.send_progress
        own_events.send_progress = lambda *report: (time.sleep(3), send(*report))  # as a slow backend would
        is_first = not (DATA / "first_poke.csv").exists()
        (DATA / ("first_poke.csv" if is_first else "second_poke.csv")).write_text("x")
        return not is_first

    rescheduled(), retried()
    listed = parts()
    reduced(mapped.expand(part=listed))
    listed >> acme.Asking(task_id="asking")
    branch() >> chosen()
    in_virtualenv(str(DATA))

with DAG("doomed"):

    @task
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    @task
    def marked():
        pass

    marked() >> killed()


def on_a_machine_of_its_own(ti):
    os.environ["AIRFLOW__CONTRAIL__SPOOL"] = str(DATA.parent / "contrail" / "spool")
    os.environ["AIRFLOW_HOME"] = str(DATA.parent / "machines" / ti.task_id)


def wait_for_the_reader(context):
    """As a slow notification would, this keeps the writer's listeners from being called."""
    (DATA / "callback.csv").write_text("x")
    for _ in range(600):
        if '"handing_on.reader' in "".join(line for line in EVENTS.open() if '"eventType": "COMPLETE"' in line):
            return
        time.sleep(0.1)


with DAG("handing_on"):

    @task(on_success_callback=wait_for_the_reader)
    def writer(ti=None):
        on_a_machine_of_its_own(ti)
        people = (DATA / "people.csv").read_text().split()[1:]
        (DATA / "cards" / f"{people[0]}.csv").write_text(",".join(["id", *people]) + "\n1,2,3\n")
        return [{"id": day, **{who: len(who) for who in people}} for day in (1, 2)]

    @task
    def reader(records, ti=None):
        import pandas as pd

        on_a_machine_of_its_own(ti)
        pd.DataFrame(records).to_csv(DATA / "records.csv")
        for file in (*(DATA / "cards").iterdir(), *(DATA / "landing").iterdir()):
            pd.read_csv(file)

    reader(writer())

with DAG("during_outage"):

    @task
    def copy():
        (DATA / "copied.csv").write_text((DATA / "in.csv").read_text())

    copy()

with DAG("opted_out", params={"openlineage_disabled": True}):

    @task
    def silent():
        (DATA / "unrecorded.csv").write_text("x")

    silent()
