"""Copy a day of the shop's orders and customers into the lake, and clean them."""

from datetime import datetime
from pathlib import Path

from airflow.sdk import DAG, Asset, task

SHOP = Path(__file__).parents[1] / "shop"
RAW, PROCESSED = SHOP / "lake" / "raw", SHOP / "lake" / "processed"


def partition(dataset: Path, day: str | None) -> Path:
    folder = dataset / f"dt={day}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / "part-0.parquet"


@task
def extract_orders(ds: str | None = None) -> None:
    import sqlite3

    import pandas as pd

    query = "SELECT order_id, customer_id, ordered_on, amount, status FROM orders WHERE ordered_on = ?"
    with sqlite3.connect(SHOP / "shop.db") as shop:
        orders = pd.read_sql(query, shop, params=[ds])
    orders.astype({"amount": float}).to_parquet(partition(RAW / "orders", ds))


@task
def extract_customers(ds: str | None = None) -> None:
    import sqlite3

    import pandas as pd

    with sqlite3.connect(SHOP / "shop.db") as shop:
        customers = pd.read_sql("SELECT customer_id, email, country FROM customers", shop)
    customers.to_parquet(partition(RAW / "customers", ds))


@task(outlets=[Asset((PROCESSED / "orders").as_uri())])
def process_orders(ds: str | None = None) -> None:
    import polars as pl

    orders = pl.scan_parquet(partition(RAW / "orders", ds), hive_partitioning=False)
    customers = pl.scan_parquet(partition(RAW / "customers", ds), hive_partitioning=False)
    paid = orders.filter(pl.col("status") == "paid").join(customers, on="customer_id").drop("status")
    paid.collect().write_parquet(partition(PROCESSED / "orders", ds))


with DAG("shop_ingest", schedule=None, start_date=datetime(2020, 1, 1), default_args={"owner": "data-engineering"}):
    process_orders().set_upstream([extract_orders(), extract_customers()])
