"""One real scheduler runs the demo's DAGs and the tasks whose life only a scheduler can give."""

import copy
import json
import shutil
from datetime import date
from pathlib import Path

import httpx
import pytest

from contrail.demo.shop import create_shop
from tests.support.airflow import Airflow
from tests.support.demo_edges import DEMO_EDGES, edges_of
from tests.support.lineage_events import Events, file_transport
from tests.support.programs import free_port, wait_until
from tests.support.server import run_server
from tests.support.unspelled import leaked, name, value

pytestmark = pytest.mark.scheduler

DEMO_DAGS = Path(__file__).parents[2] / "src" / "contrail" / "demo" / "dags"


def mark_as_failed(airflow, dag_id, run_id, task_id):
    token = httpx.get(f"{airflow.url}/auth/token", timeout=60).json()["access_token"]
    url = f"{airflow.url}/api/v2/dags/{dag_id}/dagRuns/{run_id}/taskInstances/{task_id}"
    headers = {"Authorization": f"Bearer {token}"}
    httpx.patch(url, json={"new_state": "failed"}, headers=headers, timeout=60).raise_for_status()


@pytest.fixture(scope="module")
def airflow(postgres, tmp_path_factory):
    home = tmp_path_factory.mktemp("scheduler")
    shutil.copytree(DEMO_DAGS, home / "dags")
    shutil.copy(Path(__file__).with_name("dags") / "lifecycle.py", home / "dags")
    create_shop(home / "shop", [date(2026, 5, 12)])
    (home / "data").mkdir()
    (home / "data" / "in.csv").write_text("id\n1\n")
    (home / "data" / "people.csv").write_text(f"who\n{value(0)}\n{value(1)}\n")
    for folder in ("cards", "landing"):
        (home / "data" / folder).mkdir()
    (home / "data" / "landing" / f"{name(0)}.csv").write_text(f"{name(1)}\n1\n")
    settings = {
        "TEST_DATA": str(home / "data"),
        "AIRFLOW_CONN_WAREHOUSE": "postgres://etl:SECRET_PASSWORD@db.invalid/wh",
        "PYTHONPATH": str(Path(__file__).with_name("plugins")),
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "true",
        "AIRFLOW__CORE__XCOM_BACKEND": "contrail.airflow.XComBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{home}/xcom",
        **file_transport(home / "events.jsonl"),
    }
    airflow = Airflow(home, home / "dags", postgres.create_database(), settings).prepare()
    with airflow.scheduling(triggerer=True):
        airflow.run("airflow", "dags", "trigger", "shop_ingest", "--logical-date", "2026-05-12")
        airflow.trigger("lifecycle")
        opted_out = airflow.trigger("opted_out")
        airflow.states = {
            dag: airflow.wait_for(dag) for dag in ("shop_ingest", "shop_warehouse", "lifecycle", "opted_out")
        }
        airflow.trigger("handing_on")
        airflow.states["handing_on"] = airflow.wait_for("handing_on")
        doomed = airflow.trigger("doomed")  # last, so that only the scheduler's upkeep can end its run
        airflow.states["doomed"] = airflow.wait_for("doomed")
        mark_as_failed(airflow, "opted_out", opted_out, "silent")
        mark_as_failed(airflow, "doomed", doomed, "marked")

        def has_sent_all():
            sent = Events.read(home / "events.jsonl")
            jobs = ("lifecycle", "shop_warehouse", "doomed.killed", "handing_on.writer")
            return all(len(sent.of(job)) == 2 for job in jobs) and len(sent.of("doomed.marked")) == 3

        wait_until(has_sent_all, "the last events")
    return airflow


@pytest.fixture(scope="module")
def events(airflow):
    return Events.read(airflow.home / "events.jsonl", airflow.home / "data")


def test_only_the_killed_task_fails(airflow):
    states = {task: state for tasks in airflow.states.values() for task, state in tasks.items()}
    assert {task: state for task, state in states.items() if state != "success"} == {"killed": "failed"}


def test_the_demo_has_the_same_edges_as_under_dags_test(airflow):
    assert edges_of(airflow.run("contrail", "export").stdout, airflow.home) == DEMO_EDGES


def test_the_store_and_the_users_transport_get_the_same_events(airflow, events):
    def summary(sent):
        return sorted(
            (event["job"]["name"], event["eventType"], json.dumps(event["outputs"], sort_keys=True))
            for event in sent.all
        )

    assert set(summary(Events(airflow.run("contrail", "export").stdout))) == set(summary(events))


def test_an_asset_links_the_producing_run_to_the_triggered_one(events):
    (upstream,) = events.run_facet("shop_warehouse", "jobDependencies")["upstream"]
    assert upstream["run"]["runId"] == events.last("shop_ingest.process_orders")["run"]["runId"]


def test_an_offloaded_xcom_names_its_place_and_size(events):
    (xcom,) = events.datasets("shop_warehouse.rank_customers", "outputs").values()
    stored = xcom["outputFacets"]["contrail_xcom"]
    assert Path(stored["location"].removeprefix("file://")).stat().st_size == stored["size"]
    assert [field["name"] for field in xcom["facets"]["schema"]["fields"]] == ["email", "spent"]


def test_a_reader_on_another_machine_withholds_what_its_writer_made_from_cells(airflow, events):
    files = events.datasets("handing_on.reader", "inputs") | events.datasets("handing_on.reader", "outputs")
    del files["handing_on.writer.return_value"]
    assert {file: [field["name"] for field in each["facets"]["schema"]["fields"]] for file, each in files.items()} == {
        "cards/{value}.csv": ["id", "***"],
        "records.csv": ["id", "***"],
        f"landing/{name(0)}.csv": [name(1)],
    }
    assert "callback.csv" in events.datasets("handing_on.writer", "outputs")
    ((notes,),) = airflow.query("SELECT val FROM variable WHERE key = 'contrail_withheld_v1'")
    assert not leaked(events.text + notes)


def test_each_try_is_a_run_with_its_own_files(events):
    assert events.states("lifecycle.retried") == [["START", "FAIL"], ["START", "COMPLETE"]]
    assert [events.short(output) for output in events.last("lifecycle.retried")["outputs"]] == ["try_2.csv"]


def test_a_start_that_is_sent_from_the_task_itself_is_no_part_of_its_lineage(events):
    assert events.flow("lifecycle.parts") == "> lifecycle.parts.return_value"
    assert events.run_facet("lifecycle.parts", "contrail_observation")["coverage"] == "full"
    assert "contrail_code" in events.of("lifecycle.parts")[0]["job"]["facets"]


def test_a_killed_tasks_run_ends_as_failed(events):
    assert events.states("doomed.killed") == [["START", "FAIL"]]
    assert events.run_facet("doomed.killed", "contrail_observation")["coverage"] == "none"


def test_a_deferred_task_keeps_both_its_halves(events):
    assert events.flow("lifecycle.deferred") == "in.csv > after_deferral.csv before_deferral.csv"
    assert len(events.states("lifecycle.deferred")) == 1
    assert events.run_facet("lifecycle.deferred", "contrail_observation")["coverage"] == "partial"


def test_a_slow_report_takes_nothing_from_the_time_between_two_pokes(airflow, events):
    assert events.flow("lifecycle.rescheduled") == "> first_poke.csv second_poke.csv"
    ((poked, due),) = airflow.query("SELECT end_date, reschedule_date FROM task_reschedule")
    assert (due - poked).total_seconds() > 15 + 2


def test_xcoms_join_mapped_tasks(events):
    assert events.flow("lifecycle.mapped") == (
        "lifecycle.parts.return_value > lifecycle.mapped.return_value mapped_a.csv mapped_b.csv"
    )
    assert events.flow("lifecycle.reduced") == "lifecycle.mapped.return_value >"


def test_a_branch_decision_is_no_dataset(events):
    assert events.flow("lifecycle.branch") == ">"


def test_a_table_outlet_takes_its_namespace_from_its_connection(events):
    (table,) = events.datasets("lifecycle.chosen", "outputs").values()
    assert (table["namespace"], table["name"]) == ("postgres://db.invalid:5432", "wh.mart.declared")


def test_what_the_dag_file_has_read_is_an_input_of_the_task_that_uses_it(events):
    assert "in.csv" in events.datasets("lifecycle.chosen", "inputs")
    assert "in.csv" not in events.datasets("lifecycle.retried", "inputs")


def test_a_virtualenv_is_seen_into(events):
    assert events.flow("lifecycle.in_virtualenv") == "in.csv > from_virtualenv.csv"
    assert events.run_facet("lifecycle.in_virtualenv", "contrail_observation")["coverage"] == "full"


def test_a_late_answer_to_an_extractor_does_not_reach_the_task(airflow, events):
    assert airflow.states["lifecycle"]["asking"] == "success"
    (error,) = events.of("lifecycle.asking")[0]["run"]["facets"]["extractionError"]["errors"]
    assert error["errorMessage"].startswith("TimeoutError")


def test_an_opted_out_dag_sends_nothing_even_for_a_state_set_by_hand(events):
    assert events.states("doomed.marked") == [["START", "COMPLETE", "FAIL"]]
    assert "opted_out" not in events.text and "unrecorded" not in events.text


def test_a_server_outage_fails_no_task_and_loses_no_event(airflow, tmp_path):
    port, remote = free_port(), copy.copy(airflow)
    remote.environment = airflow.environment | {
        "AIRFLOW__CONTRAIL__URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CONTRAIL__SPOOL": str(tmp_path / "spool"),
        **file_transport(tmp_path / "events.jsonl"),
    }
    with remote.scheduling():
        remote.trigger("during_outage")
        assert remote.wait_for("during_outage") == {"copy": "success"}
        with run_server(f"sqlite:///{tmp_path}/store.db", tmp_path, port=port) as server:

            def received():
                events = Events(remote.run("contrail", "export", "--store", server.url).stdout, airflow.home / "data")
                # This scheduler may also end a run that the last one has left.
                return sum(each["job"]["name"].startswith("during_outage") for each in events.all) == 4 and events

            events = wait_until(received, "the scheduler to send the spool")
    assert events.states("during_outage") == events.states("during_outage.copy") == [["START", "COMPLETE"]]
    assert events.flow("during_outage.copy") == "in.csv > copied.csv"
