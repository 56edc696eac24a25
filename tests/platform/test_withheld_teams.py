"""On a multi-team Airflow, writers that end together tell a reader of another team, each from a machine of its own."""

import json

import pytest

from tests.support.airflow import Airflow
from tests.support.lineage_events import Events, file_transport
from tests.support.programs import wait_until
from tests.support.unspelled import leaked, value

pytestmark = pytest.mark.scheduler

WRITERS = 4
START = """
import os, time
from pathlib import Path
from airflow.sdk import DAG, task

DATA = Path(os.environ["TEST_DATA"])

def move(ti):
    os.environ["AIRFLOW_HOME"] = str(DATA.parent / "machines" / f"{ti.task_id}{ti.map_index}")
"""
DAGS = {
    "red": """
with DAG("red"):
    @task
    def write(number, ti=None):
        move(ti)
        (DATA / f"{number}_{(DATA.parent / 'who.csv').read_text()}.csv").touch()
        while len(os.listdir(DATA)) < WRITERS:
            time.sleep(0.001)

    write.expand(number=list(range(WRITERS)))
""",
    "blue": """
with DAG("blue"):
    @task
    def read(ti=None):
        move(ti)
        for file in DATA.iterdir():
            file.read_text()

    read()
""",
}


def test_no_writers_note_is_lost_or_hidden_from_another_team(tmp_path, postgres_url):
    (tmp_path / "data").mkdir()
    (tmp_path / "who.csv").write_text(value(0))
    settings = {
        "TEST_DATA": str(tmp_path / "data"),
        "AIRFLOW__CORE__MULTI_TEAM": "true",
        "AIRFLOW__CORE__PARALLELISM": str(WRITERS),
        "AIRFLOW_VAR_CONTRAIL_WITHHELD_V1": "a secrets backend answers before the database",
        **file_transport(tmp_path / "events.jsonl"),
    }
    airflow = Airflow(tmp_path / "home", tmp_path / "none", postgres_url, settings)
    airflow.run("airflow", "db", "migrate")
    bundles = []
    for team, dag in DAGS.items():
        airflow.run("airflow", "teams", "create", team)
        (tmp_path / team).mkdir()
        (tmp_path / team / "dag.py").write_text(START + dag.replace("WRITERS", str(WRITERS)))
        kind = "airflow.dag_processing.bundles.local.LocalDagBundle"
        bundles.append({"name": team, "team_name": team, "classpath": kind, "kwargs": {"path": str(tmp_path / team)}})
    airflow.environment["AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST"] = json.dumps(bundles)
    airflow.run("airflow", "dags", "reserialize")

    with airflow.scheduling():
        for team in DAGS:
            airflow.trigger(team)
            assert set(airflow.wait_for(team).values()) == {"success"}
        wait_until(lambda: len(Events.read(tmp_path / "events.jsonl").of("blue.read")) == 2, "the reader's end")

    events = Events.read(tmp_path / "events.jsonl", tmp_path / "data")
    assert set(events.datasets("blue.read", "inputs")) == {f"{number}_{{value}}.csv" for number in range(WRITERS)}
    assert not leaked(events.text)
