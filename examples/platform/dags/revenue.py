"""From the shop's orders to the revenue mart, through PostgreSQL, S3, Spark and dbt. Nothing here is about lineage."""

import os
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import dag, task

PROJECT = Path(__file__).resolve().parents[1]


def lake():
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"), region=os.environ["AWS_DEFAULT_REGION"])


@dag(default_args={"owner": "data-eng", "retries": 2, "retry_delay": timedelta(seconds=5)})
def revenue():
    @task
    def list_days() -> list[date]:
        return [day for (day,) in PostgresHook("shop").get_records("SELECT DISTINCT ordered_on FROM orders ORDER BY 1")]

    @task
    def export_orders(day: date) -> tuple[date, Decimal]:
        """Write one day's partition, and return the revenue that the shop has for it."""
        query = "SELECT id, customer_email, status, amount, discount FROM orders WHERE ordered_on = %(day)s"
        orders = PostgresHook("shop").get_df(query, parameters={"day": day}, coerce_float=False)
        orders.to_parquet(f"lake/raw/orders/day={day}/part-0.parquet", filesystem=lake(), index=False)
        paid = orders[orders.status == "paid"]
        return day, sum(paid.amount - paid.discount, Decimal())

    clean_orders = SparkSubmitOperator(
        task_id="clean_orders",
        conn_id="spark",
        application=str(PROJECT / "spark" / "clean_orders.py"),
        application_args=["s3a://lake/raw/orders", "s3a://lake/clean/orders"],
    )

    @task
    def load_warehouse() -> None:
        import pandas as pd
        from sqlalchemy import Date, Numeric, text

        orders = pd.read_parquet("lake/clean/orders", filesystem=lake())
        orders["day"] = orders["day"].astype(str).map(date.fromisoformat)
        with PostgresHook("warehouse").get_sqlalchemy_engine().begin() as warehouse:
            warehouse.execute(text("CREATE SCHEMA IF NOT EXISTS landing"))
            types = {"day": Date(), "net_amount": Numeric(12, 2)}
            orders.head(0).to_sql("orders", warehouse, schema="landing", if_exists="append", index=False, dtype=types)
            warehouse.execute(text("TRUNCATE landing.orders"))  # replacing the table would break dbt's view on it
            orders.to_sql("orders", warehouse, schema="landing", if_exists="append", index=False, dtype=types)

    build_mart = BashOperator(
        task_id="build_mart",
        bash_command="dbt-ol build",
        cwd=str(PROJECT / "dbt"),
        append_env=True,
        env={
            "WAREHOUSE_HOST": "{{ conn.warehouse.host }}",
            "WAREHOUSE_PORT": "{{ conn.warehouse.port or 5432 }}",
            "WAREHOUSE_DATABASE": "{{ conn.warehouse.schema }}",
            "WAREHOUSE_USER": "{{ conn.warehouse.login }}",
            "DBT_ENV_SECRET_WAREHOUSE_PASSWORD": "{{ conn.warehouse.password }}",
        },
    )

    @task
    def reconcile(totals: list[tuple[date, Decimal]]) -> None:
        """The mart must agree with the shop to the cent."""
        in_mart = PostgresHook("warehouse").get_records("SELECT day, revenue FROM mart.daily_revenue")
        if dict(in_mart) != dict(totals):
            raise ValueError("The mart's revenue differs from the shop's.")

    totals = export_orders.expand(day=list_days())
    totals >> clean_orders >> load_warehouse() >> build_mart >> reconcile(totals)


revenue()
