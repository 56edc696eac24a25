"""A DAG that runs on every supported Airflow."""

import os
from decimal import Decimal
from pathlib import Path

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

try:
    from airflow.sdk import DAG, task
except ImportError:
    from airflow import DAG
    from airflow.decorators import task

DATA = Path(os.environ["TEST_DATA"])

with DAG("everywhere", schedule=None):

    @task
    def fetch():
        return [(Decimal(id) / 3, {id}) for (id,) in PostgresHook("warehouse").get_records("SELECT id FROM dst")]

    @task
    def each(pair):
        assert pair == (Decimal(1) / 3, {1})
        return pair[0]

    @task
    def save(thirds):
        (DATA / "out.csv").write_text(str(sum(thirds)))

    @task
    def fail(dag_run=None):
        raise ValueError(f"{dag_run.conf['who']} and {PostgresHook.get_connection('warehouse').password}")

    @task(params={"openlineage_disabled": True})
    def silent():
        pass

    sql = "INSERT INTO dst SELECT * FROM src WHERE id::text <> 'SECRET_LITERAL'"
    pairs = SQLExecuteQueryOperator(task_id="copy", conn_id="warehouse", sql=sql) >> fetch()
    save(each.expand(pair=pairs)), fail(), silent()
