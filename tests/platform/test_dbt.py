"""Real dbt under a real scheduler, with no setting and no server, beside a transport of the user's."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from tests.platform import engines
from tests.support.airflow import Airflow
from tests.support.environments import ROOT
from tests.support.lineage_events import Events, file_transport

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(1800)]

LANDING = """
CREATE SCHEMA landing;
CREATE TABLE landing.orders (order_id bigint, customer_key text, day date, net_amount numeric);
INSERT INTO landing.orders VALUES (1, 'LEAK_ROW', '2026-05-11', 9.5);
"""
MORE_FILES = {
    "models/by_region.sql": "select day from {{ ref('stg_orders') }} where customer_key <> '{{ var('region', '') }}'",
    "models/bad.sql": "{{ config(materialized='table') }} select customer_key::int as n from {{ ref('stg_orders') }}",
    "seeds/regions.csv": "code,name\nn,North\n",
}


@pytest.fixture(scope="module")
def ran(postgres, tmp_path_factory):
    folder, warehouse = tmp_path_factory.mktemp("dbt"), postgres.create_database()
    project = shutil.copytree(ROOT / "examples/platform/dbt", folder / "project")
    for name, text in MORE_FILES.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    with psycopg.connect(warehouse) as connection:
        connection.execute(LANDING)
    database = warehouse.rpartition("/")[2]
    settings = engines.environment(folder / "spark") | file_transport(folder / "users.jsonl")
    settings |= {
        "DBT_PROJECT": str(project),
        "WAREHOUSE_HOST": "127.0.0.1",
        "WAREHOUSE_PORT": str(postgres.port),
        "WAREHOUSE_DATABASE": database,
        "WAREHOUSE_USER": postgres.user,
        "DBT_ENV_SECRET_WAREHOUSE_PASSWORD": postgres.password,
    }
    dag = Path(__file__).parent / "dags/dbt_tasks.py"
    airflow = Airflow(folder / "home", dag, postgres.create_database(), settings, engines.airflow_python()).prepare()
    with airflow.scheduling():
        airflow.trigger("dbt")
        states = airflow.wait_for("dbt")
    (folder / "stored.jsonl").write_text(airflow.run("contrail", "export").stdout)
    events = {name: Events.read(folder / f"{name}.jsonl", database, folder) for name in ("stored", "users", "own")}
    return SimpleNamespace(airflow=airflow, states=states, model=f"{database}.mart.revenue.", **events)


def test_only_the_bad_model_fails_its_task(ran):
    assert [task for task, state in ran.states.items() if state != "success"] == ["failing"]
    assert ran.stored.states(f"{ran.model}bad") == [["START", "FAIL"]]


@pytest.mark.parametrize("task", ["in_a_script", "live", "failing"])
def test_dbts_run_sits_under_its_task(ran, task):
    parent = ran.stored.run_facet(f"dbt.{task}.dbt", "parent")
    assert parent["run"]["runId"] == ran.stored.last(f"dbt.{task}")["run"]["runId"]
    assert parent["root"]["run"]["runId"] == ran.stored.last("dbt")["run"]["runId"]


def test_the_models_have_the_edges_and_the_task_has_only_the_rest_of_its_script(ran):
    assert ran.stored.flow(f"{ran.model}daily_revenue.build.run") == "mart.stg_orders > mart.daily_revenue"
    assert ran.stored.flow("model.revenue.by_region") == "mart.stg_orders > mart.by_region"
    assert ran.stored.flow("dbt.in_a_script") == "> dbt.in_a_script.return_value done.csv"
    assert ran.stored.run_facet("dbt.in_a_script", "contrail_observation")["coverage"] == "full"


def test_the_users_backend_gets_the_same_events(ran):
    def identities(events):
        runs = [event for event in events.all if "run" in event]  # the others hold definitions of views
        return sorted((event["run"]["runId"], event["eventType"]) for event in runs)

    assert identities(ran.users) == identities(ran.stored)


def test_no_variable_row_or_password_is_in_an_event(ran, postgres):
    assert "customer_key <>" in ran.stored.text
    for text in (ran.stored.text, ran.users.text):
        assert "LEAK_" not in text
        assert postgres.password not in text
    assert list(ran.airflow.home.glob("contrail/inbox/*")) == []


def test_with_a_transport_of_its_own_it_gets_only_its_parent_and_is_watched(ran):
    assert ran.own.run_facet("dbt.own_transport.dbt", "parent")["job"]["name"] == "dbt.own_transport"
    assert ran.stored.of("dbt.own_transport.dbt") == []
    assert ran.stored.flow("dbt.own_transport") == "mart.stg_orders > dbt.own_transport.return_value mart.daily_revenue"


def test_plain_dbt_is_watched_without_its_scratch_tables_and_files(ran):
    outputs = ["dbt.plain.return_value", "mart.by_region", "mart.daily_revenue", "mart.regions", "mart.stg_orders"]
    assert sorted(ran.stored.datasets("dbt.plain", "outputs")) == outputs
    assert set(ran.stored.datasets("dbt.plain", "inputs")) - {*outputs} == {
        "landing.orders",
        "project/seeds/regions.csv",
    }
    assert "mart.stg_orders.net_amount > mart.daily_revenue.revenue" in ran.stored.columns("dbt.plain")
    assert ran.stored.run_facet("dbt.plain", "contrail_observation")["coverage"] == "full"
