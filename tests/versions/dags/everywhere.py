"""A DAG that runs on every supported Airflow."""

import os
import signal
import threading
from decimal import Decimal
from pathlib import Path

from airflow.exceptions import AirflowSkipException
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook

try:
    from airflow.sdk import DAG, Asset, AssetAlias, BaseOperator, Variable, task
except ImportError:
    from airflow import DAG
    from airflow.datasets import Dataset as Asset
    from airflow.datasets import DatasetAlias as AssetAlias
    from airflow.decorators import task
    from airflow.models import BaseOperator, Variable

DATA = Path(os.environ["TEST_DATA"])


class CutOff(BaseOperator):
    """The forks that make its events are killed while they ask Airflow for something."""

    def get_openlineage_facets_on_start(self):
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGKILL]).start()
        while True:
            Variable.get("missing", None)

    def execute(self, context):
        assert context["ti"].xcom_pull(task_ids="fetch") == [(Decimal(1) / 3, {1})]
        (DATA / "cut_off.csv").write_text("x")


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

    @task(outlets=[Asset("s3://lake/not_written.csv")])
    def skip():
        (DATA / "skipped.csv").write_text("x")
        raise AirflowSkipException

    @task(outlets=[AssetAlias("exports"), Asset("s3://lake/{{task.task_id}}.csv")])
    def publish(outlet_events=None):
        outlet_events[AssetAlias("exports")].add(Asset("s3://lake/aliased.csv"))

    @task(inlets=[AssetAlias("exports")])
    def consume():
        pass

    publish() >> consume()
    sql = "INSERT INTO dst SELECT * FROM src WHERE id::text <> 'SECRET_LITERAL'"
    pairs = SQLExecuteQueryOperator(task_id="copy", conn_id="warehouse", sql=sql) >> fetch()
    save(each.expand(pair=pairs)), fail(), silent(), skip()
    pairs >> CutOff(task_id="cut_off")

with DAG("others", schedule=None, default_args={"run_as_user": "nobody"}):

    @task(run_as_user=None)
    def card(dag_run=None):
        (DATA / "open" / f"card_{dag_run.conf['who']}.csv").write_text("x")

    @task
    def write():
        for file in (DATA / "open").iterdir():
            file.read_text()
        (DATA / "open" / "nobody.csv").write_text("x")

    @task
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    card() >> write(), killed()
