"""Load the processed orders into the warehouse whenever there are new ones, and build the marts."""

from pathlib import Path
from typing import Any

from airflow.sdk import DAG, Asset, chain, task

SHOP = Path(__file__).parents[1] / "shop"
ORDERS, WAREHOUSE = SHOP / "lake" / "processed" / "orders", SHOP / "warehouse.duckdb"


@task
def load_orders() -> None:
    import duckdb

    with duckdb.connect(WAREHOUSE) as warehouse:
        warehouse.execute(
            """
            CREATE OR REPLACE TABLE dim.orders AS
            SELECT order_id, customer_id, email, country, CAST(ordered_on AS DATE) AS order_date, amount
            FROM read_parquet(?)
            """,
            [f"{ORDERS}/*/*.parquet"],
        )


@task
def build_daily_revenue() -> None:
    import duckdb

    with duckdb.connect(WAREHOUSE) as warehouse:
        warehouse.execute(
            """
            CREATE OR REPLACE TABLE mart.daily_revenue AS
            SELECT order_date, country, sum(amount) AS revenue, count(DISTINCT email) AS buyers
            FROM dim.orders WHERE amount > 0 GROUP BY order_date, country
            """
        )


@task
def rank_customers() -> Any:
    import duckdb

    with duckdb.connect(WAREHOUSE) as warehouse:
        return warehouse.execute("SELECT email, sum(amount) AS spent FROM dim.orders GROUP BY email").df()


@task
def save_top_customers(ranking: Any) -> None:
    import duckdb

    with duckdb.connect(WAREHOUSE) as warehouse:
        warehouse.execute("CREATE OR REPLACE TABLE mart.top_customers AS SELECT * FROM ranking WHERE spent > 400")


with DAG("shop_warehouse", schedule=[Asset(ORDERS.as_uri())], default_args={"owner": "analytics"}):
    ranking = rank_customers()
    chain(load_orders(), build_daily_revenue(), ranking, save_top_customers(ranking))
