"""Real Spark under Airflow, asked for its lineage by `spark_conf`."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from contrail.server.auth.tokens import Tokens
from contrail.shell.programs import SPARK_LISTENER
from contrail.store import Store
from tests.platform import engines
from tests.support.airflow import Airflow
from tests.support.lineage_events import Events
from tests.support.server import run_server

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]

USERS_LISTENER = "org.apache.spark.scheduler.StatsReportListener"
JOB = """
import os, signal, sys, time
from pyspark.sql import SparkSession, functions as f

source, target, value, ending = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
if ending == "crash":
    while not os.path.exists(spark.conf.get("spark.openlineage.transport.location")):
        time.sleep(1)
    time.sleep(1)
    os.kill(spark._jvm.ProcessHandle.current().pid(), signal.SIGKILL)
    os._exit(1)
spark.read.csv(source, schema="id int, email string").createOrReplaceTempView("people")
query = f"SELECT id, concat(email, 'LEAK_LITERAL') AS contact FROM people WHERE email <> '{value}'"
if ending == "beside":
    rows = spark.sql(query).select(f.udf(lambda contact: open(target + ".txt").read())("contact")).collect()
    with open(target + ".csv", "w") as file:
        file.write(rows[0][0])
    spark._jvm.java.io.File(target).exists()
spark.sql(query).write.parquet(target)
spark.stop()
"""
# There is no cluster here, so the driver of a submit in cluster mode runs on this machine after all.
LOCAL_CLUSTER = """#!/bin/bash
exec {spark_submit} "${{@/#cluster/client}}"
"""


@pytest.fixture(scope="module")
def airflow(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    (folder / "job.py").write_text(JOB)
    (folder / "people.csv").write_text("1,LEAK_ROW\n")
    (folder / "beside.txt").write_text("LEAK_TEXT")
    (folder / "history").mkdir()
    defaults = {
        "spark.extraListeners": USERS_LISTENER,
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": folder / "history",
    }
    settings = engines.environment(folder / "conf", defaults) | {"SPARK_FOLDER": str(folder)}
    dag = Path(__file__).parent / "dags/spark_tasks.py"
    return Airflow(folder / "home", dag, postgres.create_database(), settings, engines.airflow_python()).prepare()


def history(folder):
    return "".join(path.read_text() for path in (folder / "history").rglob("events_*"))


@pytest.fixture(scope="module")
def ran(airflow):
    with airflow.scheduling():
        airflow.trigger("spark")
        states = airflow.wait_for("spark")
    folder = airflow.home.parent
    (folder / "stored.jsonl").write_text(airflow.run("contrail", "export").stdout)
    return SimpleNamespace(states=states, events=Events.read(folder / "stored.jsonl", folder), folder=folder)


def writing_job(events):
    writers = {event["job"]["name"] for event in events.all if event.get("outputs")}
    (name,) = {name for name in writers if "beside" not in name}
    return name


def test_spark_reaches_the_embedded_store_with_no_server(ran):
    job = writing_job(ran.events)
    assert ran.events.flow(job) == "people.csv > helped"
    assert ran.events.columns(job) == {"people.csv.id > helped.id", "people.csv.email > helped.contact"}
    parent = ran.events.run_facet("spark_helped_spark", "parent")
    assert parent["run"]["runId"] == ran.events.last("spark.helped")["run"]["runId"]
    assert ran.events.flow("spark.helped") == ">"
    assert ran.events.run_facet("spark.helped", "contrail_observation")["coverage"] == "full"


def test_what_the_driver_does_without_spark_is_seen_or_a_gap(ran):
    assert ran.events.flow("spark.beside") == "beside.txt > beside.csv"
    gaps = ran.events.run_facet("spark.beside", "contrail_observation")["gaps"]
    assert {gap["reason"].partition(",")[0]: "*" in gap["systems"] for gap in gaps} == {
        "fetched a result from Spark": True,
        "called Java code through Spark's gateway": True,
        "used data both through Spark and without it": False,
    }


def test_the_users_own_listener_and_properties_stay(ran):
    assert f'"spark.extraListeners":"{USERS_LISTENER},{SPARK_LISTENER}"' in history(ran.folder)
    assert '"spark.app.note":"kept"' in history(ran.folder)


def test_no_literal_argument_or_row_is_in_an_event(ran):
    assert "LEAK_" not in ran.events.text
    assert list(ran.folder.glob("home/contrail/inbox/*")) == []


def test_the_run_of_a_driver_that_crashes_is_ended(ran):
    assert ran.states == {"helped": "success", "crashing": "failed", "beside": "success"}
    assert ran.events.states("spark_crashing_spark") == [["START", "ABORT"]]


def test_a_driver_on_a_cluster_reports_to_the_server_and_shows_its_token_nowhere(airflow, tmp_path, monkeypatch):
    store_url, folder = f"sqlite:///{tmp_path}/store.db", airflow.home.parent
    with Store(store_url) as store:
        token = Tokens(store).create_token("spark", "ingest")["token"]
    (tmp_path / "spark-submit").write_text(LOCAL_CLUSTER.format(spark_submit=engines.spark_programs() / "spark-submit"))
    (tmp_path / "spark-submit").chmod(0o755)
    (spark_home,) = engines.spark_programs().parent.glob("lib/*/site-packages/pyspark")
    with run_server(store_url, tmp_path, "--require-tokens") as server:
        settings = {"AIRFLOW__CONTRAIL__URL": server.url, "AIRFLOW__CONTRAIL__TOKEN": token}
        settings |= {"PATH": f"{tmp_path}:{airflow.environment['PATH']}", "SPARK_HOME": str(spark_home)}
        # Airflow's own masking is off, so that it is Spark that must hide the token.
        settings |= {"AIRFLOW__CORE__HIDE_SENSITIVE_VAR_CONN_FIELDS": "false"}
        monkeypatch.setattr(airflow, "environment", airflow.environment | settings)
        result = airflow.run("airflow", "dags", "test", "cluster")
    log = result.stdout + result.stderr
    with Store(store_url) as store:
        events = Events(b"\n".join(store.events(None, None)).decode(), folder)
    assert events.flow(writing_job(events)) == "people.csv > remote"
    assert events.run_facet("cluster_remote_spark", "parent")["job"]["name"] == "cluster.remote"
    assert "auth.apiKey" in log
    assert "auth.apiKey" in history(folder)
    assert "LEAK_" not in events.text
    assert token not in log + history(folder) + events.text
