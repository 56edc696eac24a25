"""What Contrail adds to code that does one small thing very often, at two sizes."""

import asyncio
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from tests.support.fixtures.postgres import run_postgres

ROUNDS = 2
TABLE = "CREATE TABLE IF NOT EXISTS events (id int, note text)"


def dump(count):
    rows = "".join(f"INSERT INTO events VALUES ({n}, 'note {n}');\n" for n in range(count))
    return f"BEGIN; {TABLE};\n{rows}COMMIT;"


def sqlite_dump(count, url):
    sqlite3.connect("wh.db").executescript(dump(count))


def psycopg2_dump(count, url):
    import psycopg2

    with closing(psycopg2.connect(url)) as connection:
        connection.cursor().execute(dump(count))


def renamed_folders(count, url):
    for n in range(count):
        os.mkdir(f"new_{n}")
        Path(f"new_{n}/rows.csv").write_text("id\n1\n")
    for n in range(count):
        os.rename(f"new_{n}", f"done_{n}")


def renames_after_children(count, url):
    for n in range(count // 20):
        child = multiprocessing.get_context("fork").Process(target=Path(f"child_{n}.csv").write_text, args=("id\n1\n",))
        child.start()
        child.join()
    for n in range(count):
        Path(f"part_{n}.tmp").write_text("id\n1\n")
        os.replace(f"part_{n}.tmp", f"part_{n}.csv")


def asyncpg_pool(count, url):
    import asyncpg

    async def main():
        async with asyncpg.create_pool(url, min_size=8, max_size=8) as pool:

            async def worker():
                for n in range(count // 8):
                    await pool.execute("INSERT INTO events VALUES ($1, 'a')", n)

            await asyncio.gather(*(worker() for _ in range(8)))

    asyncio.run(main())


def set_local(count, url):
    import psycopg2

    with closing(psycopg2.connect(url)) as connection:
        for n in range(count):
            with connection, connection.cursor() as cursor:
                cursor.execute("SET LOCAL statement_timeout = '5s'")
                cursor.execute("INSERT INTO events VALUES (%s, 'a')", (n,))


def postgres_connections(count, url):
    import psycopg2

    for n in range(count):
        with closing(psycopg2.connect(url)) as connection, connection:
            connection.cursor().execute("INSERT INTO events VALUES (%s, 'a')", (n,))


def sqlite_connections(count, url):
    sqlite3.connect("wh.db").execute(TABLE)
    for n in range(count):
        with closing(sqlite3.connect("wh.db")) as connection:
            connection.execute("SELECT note FROM events WHERE id = ?", (n,)).fetchall()


def duckdb_cursors(count, url):
    import duckdb

    connection = duckdb.connect("wh.duckdb")
    connection.execute(TABLE)
    for n in range(count):
        connection.cursor().execute("SELECT note FROM events WHERE id = ?", (n,)).fetchall()


def sqlite_loop(count, url):
    with sqlite3.connect("wh.db") as connection:
        connection.execute(TABLE)
        for n in range(count):
            connection.execute("INSERT INTO events VALUES (?, ?)", (n, "a"))


def write_small_file(n):
    with open(f"out/part_{n}.json", "w") as file:
        file.write('{"id": 1}')


def small_files(count, url):
    os.mkdir("out")
    for n in range(count // 2):
        write_small_file(n)
    for n in range(count // 2):
        Path(f"out/part_{n}.json").read_text()


def files_in_threads(count, url):
    os.mkdir("out")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write_small_file, range(count)))


def child_pythons(count, url):
    for _ in range(count):
        subprocess.run([sys.executable, "-c", "pass"], check=True)


def distinct_statements(count, url):
    with sqlite3.connect("wh.db") as connection:
        connection.execute(TABLE)
        for n in range(count):
            connection.execute(f"INSERT INTO events SELECT id + 1 AS c{n}, upper(note) FROM events WHERE id < 0")


def duckdb_tables(count, url):
    import duckdb

    connection = duckdb.connect("wh.duckdb")
    connection.execute("CREATE TABLE t0 AS SELECT range AS id, range * 2 AS amount FROM range(100)")
    for n in range(count):
        connection.execute(f"CREATE TABLE t{n + 1} AS SELECT id, amount + 1 AS amount FROM t{n}")


WORK = {
    # What it is, and its larger size
    "INSERTs in one SQLite script": (sqlite_dump, 50_000),
    "INSERTs in one psycopg2 text": (psycopg2_dump, 50_000),
    "Folders that are filled and renamed": (renamed_folders, 2_000),
    "Renames, after a twentieth as many children": (renames_after_children, 2_000),
    "INSERTs through an asyncpg pool": (asyncpg_pool, 20_000),
    "Transactions that begin with `SET LOCAL`": (set_local, 20_000),
    "Queries, each on a new PostgreSQL connection": (postgres_connections, 1_000),
    "Queries, each on a new SQLite connection": (sqlite_connections, 20_000),
    "Queries, each on a new DuckDB cursor": (duckdb_cursors, 5_000),
    "INSERTs in a SQLite loop": (sqlite_loop, 1_000_000),
    "Small files, written and read": (small_files, 20_000),
    "Files that a thread pool writes": (files_in_threads, 20_000),
    "Child Pythons that do nothing": (child_pythons, 100),
    "Distinct SQLite statements": (distinct_statements, 2_000),
    "DuckDB's CREATE TABLE AS": (duckdb_tables, 200),
}


def seconds_of(work, count, url, watched):
    """In a fresh process, from the start of the recording to the end of its summary."""
    import asyncpg  # noqa: F401
    import duckdb  # noqa: F401
    import psycopg2  # noqa: F401

    from contrail.capture import process

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["AIRFLOW_HOME"] = f"{folder}/home"
        start = time.perf_counter()
        if watched:
            process.start()
        work(count, url)
        reasons = process.stop().reasons if watched else []
        return time.perf_counter() - start, reasons


def in_fresh_process(*arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(seconds_of, *arguments).result()


def fastest(work, count, url):
    """Unwatched and watched, which take turns."""
    runs = [[in_fresh_process(work, count, url, watched) for watched in (False, True)] for _ in range(ROUNDS)]
    assert not any(reasons for _, (_, reasons) in runs), runs
    return [min(seconds for seconds, _ in side) for side in zip(*runs, strict=True)]


def main():
    import psycopg2

    print("| Work | Count | Unwatched, ms | Watched, ms | Ratio | A tenth as many: ratio | Added, ms |")
    print("|---|---|---|---|---|---|---|")
    with run_postgres() as postgres:
        url = postgres.create_database()
        with closing(psycopg2.connect(url)) as connection, connection:
            connection.cursor().execute(TABLE)
        for name, (work, count) in WORK.items():
            alone, watched = fastest(work, count, url)
            few_alone, few_watched = fastest(work, count // 10, url)
            large = f"{count:,} | {1000 * alone:,.0f} | {1000 * watched:,.0f} | {watched / alone:.2f}"
            small = f"{few_watched / few_alone:.2f} | {1000 * (few_watched - few_alone):,.0f}"
            print(f"| {name} | {large} | {small} |", flush=True)
