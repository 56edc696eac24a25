"""The made-up shop that the demo's DAGs work on."""

import random
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from pathlib import Path

CUSTOMERS = 20_000
ORDERS_A_DAY = 30_000


def create_shop(folder: Path, days: Sequence[date]) -> None:
    import duckdb

    folder.mkdir(parents=True)
    chance = random.Random(0)
    countries, states = ["BR", "DE", "IN", "JP", "US"], ["paid"] * 9 + ["cancelled"]
    customers = [(number, f"customer{number}@example.com", chance.choice(countries)) for number in range(CUSTOMERS)]
    orders = [
        (chance.randrange(CUSTOMERS), day.isoformat(), round(chance.uniform(3, 180), 2), chance.choice(states))
        for day in days
        for _ in range(round(ORDERS_A_DAY * chance.uniform(0.9, 1.1)))
    ]
    with closing(sqlite3.connect(folder / "shop.db")) as shop, shop:
        shop.execute("CREATE TABLE customers (customer_id INTEGER PRIMARY KEY, email TEXT, country TEXT)")
        shop.execute(
            "CREATE TABLE orders"
            " (order_id INTEGER PRIMARY KEY, customer_id INTEGER, ordered_on TEXT, amount REAL, status TEXT)"
        )
        shop.executemany("INSERT INTO customers VALUES (?, ?, ?)", customers)
        shop.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?)", orders)
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        warehouse.execute("CREATE SCHEMA dim; CREATE SCHEMA mart")


def spoil_an_order(folder: Path, day: date) -> None:
    """An amount with a decimal comma, which fails that day's extraction."""
    with closing(sqlite3.connect(folder / "shop.db")) as shop, shop:
        shop.execute("INSERT INTO orders VALUES (NULL, 1, ?, '12,50', 'paid')", [day.isoformat()])
