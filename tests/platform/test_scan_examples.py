"""Each example is scanned and then run by Airflow. The scans give the whole way, and the runs add no second node."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from datetime import date
from types import SimpleNamespace

import pytest

from contrail.demo.home import create_home, environment_of
from contrail.model.definitions import JOB_SUFFIX
from contrail.store import Store
from contrail.store.database import tables as t
from tests.platform import engines
from tests.platform.machines import EXAMPLE, Platform
from tests.platform.orders_world import EXAMPLE as ORDERS
from tests.platform.orders_world import orders_world
from tests.platform.test_cosmos import Shop
from tests.platform.test_example import CHAIN, DAYS, SPARK_APP, SPARK_WRITE, edges
from tests.support.airflow import Airflow
from tests.support.events import rows
from tests.support.programs import wait_until

pytestmark = [pytest.mark.scheduler, pytest.mark.timeout(2400)]


def commands(python, environment, folder, store=None):
    def run(program, *arguments):
        command = [python, "-m", program, *map(str, arguments)]
        done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def contrail(*arguments):
        return json.loads(run("contrail", *arguments, "--json"))

    return SimpleNamespace(run=run, contrail=contrail, store=store or f"sqlite:///{folder}/contrail/contrail.db")


def nodes(shell):
    """All datasets and all jobs of the store."""
    shell.contrail("unused")  # which takes in the spool
    with Store(shell.store) as store:
        found = [rows(store, table, "namespace", "name", "hidden") for table in (t.datasets, t.jobs)]
    datasets, jobs = ({(namespace, name) for namespace, name, hidden in each if not hidden} for each in found)
    return SimpleNamespace(datasets=datasets, jobs=jobs)


def names(found):
    return {name for _, name in found}


def dbt_parse(project, environment, *options):
    command = [engines.dbt_programs() / "dbt", "parse", *options]
    done = subprocess.run(command, cwd=project, env=environment | engines.NO_TELEMETRY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_demo(tmp_path):
    day = date(2026, 5, 12)
    create_home(tmp_path, [day])
    shell = commands(sys.executable, environment_of(tmp_path), tmp_path)
    shell.contrail("scan", "database", f"sqlite:///{tmp_path}/shop/shop.db")
    assert shell.contrail("scan", "dags", "dags")["notes"] == []
    shell.run("contrail", "apply", "catalog.yaml")

    scanned, way = nodes(shell), edges(shell.contrail("lineage", "shop.db/orders"))
    lake = f"{tmp_path}/shop/lake"
    chain = ["orders", "shop_ingest.extract_orders", f"{lake}/raw/orders", "shop_ingest.process_orders"]
    chain += [f"{lake}/processed/orders", "shop_warehouse.load_orders", "warehouse.dim.orders"]
    chain += ["shop_warehouse.build_daily_revenue", "warehouse.mart.daily_revenue", "Sales Overview"]
    assert set(itertools.pairwise(chain)) <= set(way)
    impact = shell.contrail("impact", "dim.orders", "--column", "amount")
    assert [(each["name"], each["certainty"]) for each in impact["consumers"]] == [("Sales Overview", "certain")]
    assert impact["gaps"] == []

    shell.run("airflow", "db", "migrate")
    for dag in ("shop_ingest", "shop_warehouse"):
        shell.run("airflow", "dags", "test", dag, day)
    graph = shell.contrail("lineage", "shop.db/orders")
    assert {job["state"] for job in graph["jobs"] if job["dag"]} == {"COMPLETED"}
    assert nodes(shell) == scanned
    assert edges(graph) == way


NIGHTLY = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.sdk import DAG

from contrail.airflow.nightly_scan import scan_dag

with DAG("monthly", schedule=None):
    SQLExecuteQueryOperator(task_id="close", conn_id="books", sql="INSERT INTO closed (total) SELECT total FROM open")

nightly = scan_dag({{"dags": "dags {folder}"}}, schedule=None)
"""


def test_the_nightly_dag_and_a_terminal_find_a_connection_in_airflows_database(postgres, tmp_path):
    folder = tmp_path / "dags"
    folder.mkdir()
    (folder / "dags.py").write_text(NIGHTLY.format(folder=folder))
    airflow = Airflow(tmp_path / "home", folder, postgres.create_database()).prepare()
    airflow.run("airflow", "connections", "add", "books", "--conn-uri", "postgres://etl:SECRET_1@ledger/books")
    with airflow.scheduling():
        airflow.trigger("contrail_scan")
        assert airflow.wait_for("contrail_scan") == {"dags": "success"}
    shell = commands(airflow.python, airflow.environment, airflow.home)
    assert nodes(shell).datasets == {("postgres://ledger:5432", f"books.public.{name}") for name in ("open", "closed")}
    again = shell.contrail("scan", "dags", folder)
    assert (again["new"], again["changed"], again["withdrawn"], again["notes"]) == (0, 0, [], [])


def test_the_platform(postgres, minio, tmp_path):
    with contextlib.ExitStack() as services:
        platform = Platform(tmp_path, services, postgres, minio)
        airflow = platform.airflow
        project = airflow.home / "project"
        login = {"HOST": "127.0.0.1", "PORT": str(postgres.port), "DATABASE": "warehouse", "USER": postgres.user}
        environment = airflow.environment | {f"WAREHOUSE_{name}": value for name, value in login.items()}
        environment |= {"DBT_ENV_SECRET_WAREHOUSE_PASSWORD": "x", "CONTRAIL_TOKEN": platform.contrail.tokens["admin"]}
        shell = commands(airflow.python, environment, project, platform.contrail.store_url)
        dbt_parse(project / "dbt", environment)
        shell.contrail("scan", "database", "--conn-id", "shop")
        shell.contrail("scan", "dags", "dags")
        shell.contrail("scan", "dbt", "dbt")
        shell.run("contrail", "apply", EXAMPLE / "contrail.yaml")

        # Only a run names Spark's own job, so the task that starts it stands in its place.
        chain = ["revenue.clean_orders" if name == SPARK_WRITE else name for name in CHAIN]
        upstream = {"name": "Revenue Overview", "job": True, "up": True}
        scanned = nodes(shell)
        way = edges(platform.contrail.backend.ask("lineage", **upstream))
        assert way == sorted([*itertools.pairwise(chain), *itertools.pairwise(DAYS)])

        airflow.trigger("revenue")
        assert set(airflow.wait_for("revenue", 900).values()) == {"success"}

        def has_all_arrived():
            jobs = platform.contrail.backend.ask("lineage", name="shop.public.orders")["jobs"]
            return {job["state"] for job in jobs if job["dag"]} == {"COMPLETED"}

        wait_until(has_all_arrived, "the last events", 90)
        ran = nodes(shell)
        assert names(ran.datasets - scanned.datasets) <= {"revenue.build_mart.return_value"}
        started = {name for name in names(ran.jobs - scanned.jobs) if not name.startswith(SPARK_APP)}
        assert started == {"revenue.build_mart.dbt"}
        way = edges(platform.contrail.backend.ask("lineage", **upstream))
        assert way == sorted([*itertools.pairwise(CHAIN), *itertools.pairwise(DAYS)])


def test_the_orders(postgres, minio, podman, tmp_path):
    with pytest.MonkeyPatch.context() as patch, orders_world(tmp_path, postgres, minio, podman, patch) as world:
        airflow = world.airflow
        shell = commands(airflow.python, airflow.environment, airflow.home)
        shell.contrail("scan", "database", "--conn-id", "shop")
        shell.contrail("scan", "database", "--conn-id", "snowflake", "--history-days", "0")
        outcome = shell.contrail("scan", "dags", ORDERS / "dags")
        assert outcome["notes"][-1].endswith("orders.clean_orders, orders.load_customers, orders.load_orders.")
        scanned = nodes(shell)
        reached = shell.contrail("impact", "RAW.ORDERS")["datasets"]
        assert {"ANALYTICS.MART.DAILY_REVENUE", "/v2/contacts"} <= {each["name"] for each in reached}

        with airflow.scheduling():
            airflow.run("airflow", "dags", "trigger", "orders", "--logical-date", "2026-05-12")
            assert set(airflow.wait_for("orders", 1800).values()) == {"success"}
        ran = nodes(shell)
    assert ran.jobs == scanned.jobs
    assert ran.datasets - scanned.datasets == {("s3://acme-lake", "clean/orders/orders.parquet")}  # the container's


def test_cosmos(postgres, tmp_path):
    shop = Shop(tmp_path, postgres)
    airflow, project = shop.airflow, shop.folder / "shop"
    shell = commands(airflow.python, airflow.environment, airflow.home)
    profiles = json.loads((shop.folder / "profiles.yml").read_text())
    profiles["shop"]["outputs"]["prod"]["dbname"] = shop.databases["shop"]
    (tmp_path / "profiles.yml").write_text(json.dumps(profiles))
    dbt_parse(project, dict(os.environ), "--profiles-dir", tmp_path)
    shell.contrail("scan", "database", "--conn-id", "warehouse")
    shell.contrail("scan", "dags", shop.folder / "dags/shop.py")
    shell.contrail("scan", "dbt", project, "--profiles-dir", tmp_path, "--cosmos", "shop")
    scanned = nodes(shell)
    impact = shell.contrail("impact", "landing.orders")
    assert f"{shop.databases['shop']}.shop.daily_revenue" in {each["name"] for each in impact["datasets"]}
    assert impact["partly_seen"] == ["shop"]

    with airflow.scheduling():
        airflow.trigger("shop")
        assert set(airflow.wait_for("shop", 1200).values()) == {"success"}
    ran = nodes(shell)
    assert ran.datasets == scanned.datasets
    views = {f"{shop.databases['shop']}.shop.stg_{name}{JOB_SUFFIX}" for name in ("customers", "orders")}
    assert names(ran.jobs ^ scanned.jobs) == views  # which the database has only now
    assert shell.contrail("impact", "landing.orders")["partly_seen"] == []
