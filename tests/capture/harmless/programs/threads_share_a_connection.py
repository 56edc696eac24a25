"""Threads send statements of different kinds in one transaction, and one cancels another's."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import psycopg2

for driver in (psycopg2, psycopg):
    db = driver.connect(os.environ["DATABASE_URL"])
    name = driver.__name__

    def fill(number, db=db, name=name):
        db.cursor().execute(f"CREATE TABLE {name}_{number} (n int)")
        for row in range(20):
            db.cursor().execute(f"INSERT INTO {name}_{number} VALUES (%s)", [row])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(8)))
    db.commit()
    threading.Timer(0.3, db.cancel).start()
    try:
        db.cursor().execute("SELECT pg_sleep(60)")
    except driver.Error as error:
        print(type(error).__name__)
    db.close()
print("done")
