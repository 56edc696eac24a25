"""`scan database --conn-id`, from a terminal and from the ready-made DAG under a real scheduler."""

import json
import textwrap

import psycopg
import pytest

from tests.support.airflow import Airflow
from tests.support.fixtures.postgres import run_postgres
from tests.support.server import contrail_command, run_server

pytestmark = pytest.mark.scheduler

DAGS = """
    from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
    from airflow.providers.postgres.hooks.postgres import PostgresHook
    from airflow.sdk import DAG, task

    from contrail.airflow.nightly_scan import scan_dag

    with DAG("shop", schedule=None):
        fill = SQLExecuteQueryOperator(task_id="fill", conn_id="shop", sql="INSERT INTO totals SELECT * FROM sums")

        @task
        def peek():
            PostgresHook("shop").get_df("SELECT total FROM totals WHERE total > 5")

        fill >> peek()

    scans = {{"missing": "database --conn-id missing", "shop": "database --conn-id shop --store {server}"}}
    nightly = scan_dag(scans, schedule=None, variables={{"CONTRAIL_TOKEN": "scan_token"}})
"""
SHOP = """
CREATE EXTENSION pg_stat_statements; CREATE ROLE ann LOGIN SUPERUSER;
CREATE TABLE orders (amount int); CREATE TABLE totals (total int); CREATE TABLE forgotten (id int);
CREATE VIEW sums AS SELECT sum(amount) AS total FROM orders
"""


def test_a_connection_is_scanned_before_and_after_its_dag_has_run(tmp_path):
    store = f"sqlite:///{tmp_path}/home/contrail/contrail.db"
    token = contrail_command(store, "token", "create", "scan", "--scope", "admin")[1].strip()
    with (
        run_postgres(settings=["shared_preload_libraries=pg_stat_statements"]) as postgres,
        run_server(store, tmp_path, "--require-tokens") as server,
    ):
        shop = postgres.create_database()
        with psycopg.connect(shop) as connection:
            connection.execute(SHOP)
        (tmp_path / "dags").mkdir()
        (tmp_path / "dags" / "dags.py").write_text(textwrap.dedent(DAGS).format(server=server.url))
        settings = {"AIRFLOW_VAR_SCAN_TOKEN": token}
        airflow = Airflow(tmp_path / "home", tmp_path / "dags", postgres.create_database(), settings).prepare()
        airflow.run("airflow", "connections", "add", "shop", "--conn-uri", shop.replace("postgresql:", "postgres:"))

        def contrail(*arguments):
            return json.loads(airflow.run("contrail", *arguments, "--json").stdout)

        first = contrail("scan", "database", "--conn-id", "shop")
        assert first["found"] == {"datasets": 4, "definitions": 1, "jobs": 0, "readers": 0}

        with psycopg.connect(shop.replace("tester", "ann")) as connection:
            connection.execute("SELECT amount FROM orders")
        with airflow.scheduling():
            airflow.trigger("shop")
            assert airflow.wait_for("shop") == {"fill": "success", "peek": "success"}
            contrail("unused")  # which takes in the spool
            airflow.trigger("contrail_scan")
            assert airflow.wait_for("contrail_scan") == {"missing": "failed", "shop": "success"}

        impact = contrail("impact", "orders")
        assert [each["name"].rpartition(".")[2] for each in impact["datasets"]] == ["sums", "totals"]
        assert [each["name"].split()[:2] for each in impact["consumers"]] == [["ann", "reading"]]
        assert impact["gaps"] == []
        assert [each["name"].rpartition(".")[2] for each in contrail("unused")["untouched"]] == ["forgotten"]
        again = contrail("scan", "database", "--conn-id", "shop")
        assert (again["found"]["readers"], again["found"]["jobs"], again["new"]) == (1, 0, 0)

        logs = "".join(path.read_text() for path in (tmp_path / "home").rglob("*.log"))
        exported = airflow.run("contrail", "export").stdout
        assert "the Airflow connection 'missing' does not exist" in logs
        assert not [secret for secret in (token, postgres.password) if secret in logs + exported]
