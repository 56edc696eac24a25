"""What Contrail adds to a task, against Airflow's OpenLineage provider alone."""

import contextlib
import json
import multiprocessing
import re
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

import psycopg

from tests.support.airflow import Airflow
from tests.support.fixtures.postgres import run_postgres
from tests.support.lineage_events import file_transport

ROUNDS, TASKS = 6, 4
KINDS = {
    "empty": "An empty `@task`",
    "python": "An empty `PythonOperator`",
    "outlet": "An empty `@task` with an `s3://` outlet",
    "converted": "An empty `@task` with a `trino://` outlet",
    "sql": "A SQL operator",
}
INSERTS, PAIRS, BLOCK = 100_000, 10, 250

DAG = f"""
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, Asset, chain, task

def nothing():
    pass

def each_kind(n):
    sql = "INSERT INTO dst SELECT id, amount * 2 FROM src WHERE id > 0"
    yield task(nothing, task_id=f"empty__{{n}}")()
    yield PythonOperator(task_id=f"python__{{n}}", python_callable=nothing)
    yield task(nothing, task_id=f"outlet__{{n}}", outlets=[Asset("s3://lake/done")])()
    yield task(nothing, task_id=f"converted__{{n}}", outlets=[Asset("trino://wh:8080/lake/mart/done")])()
    yield SQLExecuteQueryOperator(task_id=f"sql__{{n}}", conn_id="warehouse", sql=sql)

with DAG("timed"):
    chain(*[each for n in range({TASKS}) for each in each_kind(n)])
"""
# Times a task's whole process: from its fork until every listener has heard that it stops.
STOPWATCH = """
import json, os, time
from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

os.register_at_fork(after_in_child=lambda: os.environ.update(FORKED_AT=str(time.monotonic())))

class Stopwatch:
    @hookimpl(hookwrapper=True, tryfirst=True)
    def before_stopping(self, component):
        yield
        if kind := os.environ.get("AIRFLOW_CTX_TASK_ID", "").partition("__")[0]:
            with open(os.path.join(os.environ["AIRFLOW_HOME"], "times"), "a") as file:
                print(json.dumps([kind, time.monotonic() - float(os.environ["FORKED_AT"])]), file=file)

class Plugin(AirflowPlugin):
    name = "stopwatch"
    listeners = [Stopwatch()]
"""


def task_milliseconds(postgres, warehouse, folder):
    """The median time of each kind of task, without Contrail and with it. The two Airflows take turns."""
    sides = []
    for name, disabled in (("provider", "true"), ("contrail", "false")):
        home = folder / name
        for path, text in (("dags/timed.py", DAG), ("plugins/stopwatch.py", STOPWATCH)):
            (home / path).parent.mkdir(parents=True)
            (home / path).write_text(text)
        settings = {
            "AIRFLOW__CONTRAIL__DISABLED": disabled,
            "AIRFLOW_CONN_WAREHOUSE": warehouse.replace("postgresql:", "postgres:"),
            **file_transport(home / "events.jsonl"),
        }
        sides.append(Airflow(home, home / "dags", postgres.create_database(), settings).prepare())
    with contextlib.ExitStack() as running:
        for airflow in sides:
            running.enter_context(airflow.scheduling())
        for airflow in sides * ROUNDS:
            airflow.trigger("timed")
            assert set(airflow.wait_for("timed").values()) == {"success"}
    times = [[json.loads(line) for line in (airflow.home / "times").read_text().splitlines()] for airflow in sides]
    return {
        kind: [1000 * statistics.median(seconds for each, seconds in side if each == kind) for side in times]
        for kind in KINDS
    }


def insert_on_request(pipe, driver, url, watched):
    from contrail.capture import process

    if watched:
        process.start()
    connection = __import__(driver).connect(url)
    cursor = connection.cursor()
    while pipe.recv():
        start = time.perf_counter()
        for number in range(BLOCK):
            cursor.execute("INSERT INTO dst (id, amount) VALUES (%s, %s)", (number, 1.5))
        pipe.send(time.perf_counter() - start)
    connection.commit()
    if watched:
        (written,) = process.stop().outputs.values()
        assert written.rows == INSERTS // PAIRS


def insert_milliseconds(driver, url):
    """Summed over fresh pairs of processes, since where the kernel places one moves its time by several percent."""
    return [sum(side) for side in zip(*(pair_milliseconds(driver, url) for _ in range(PAIRS)), strict=True)]


def pair_milliseconds(driver, url):
    """Two processes insert in turns. Each side's time is its median block, times the number of blocks."""
    context, pipes, workers = multiprocessing.get_context("spawn"), [], []
    for watched in (False, True):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        workers.append(context.Process(target=insert_on_request, args=(theirs, driver, url, watched)))
        workers[-1].start()
    blocks = [[], []]
    for turn in range(INSERTS // PAIRS // BLOCK):
        for side in (turn % 2, 1 - turn % 2):
            pipes[side].send(True)
            blocks[side].append(pipes[side].recv())
    for pipe, worker in zip(pipes, workers, strict=True):
        pipe.send(False)
        worker.join()
        assert worker.exitcode == 0
    return [1000 * statistics.median(side) * len(side) for side in blocks]


def peak_megabytes(statements, watched):
    """Each statement has literals of its own, and every hundredth a shape of its own."""
    from contrail.capture import process

    if watched:
        process.start()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(sqlite3.connect(f"{folder}/wh.db")) as db:
        db.execute("CREATE TABLE dst (id, note)")
        for n in range(statements):
            db.execute(
                f"INSERT INTO dst VALUES ({n}, 'note {n}')" if n % 100 else f"SELECT id AS c{n} FROM dst LIMIT 1"
            )
        db.commit()
        assert not watched or process.stop().outputs
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def print_memory():
    print("\n| Statements | Peak MB alone | With Contrail | Ratio |\n|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for statements in (500_000, 1_000_000):
            alone, watched = (pool.apply(peak_megabytes, (statements, watched)) for watched in (False, True))
            print(f"| {statements:,} | {alone:.0f} | {watched:.0f} | {watched / alone:.2f} |")


def main():
    with run_postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        warehouse = postgres.create_database()
        with psycopg.connect(warehouse) as db:
            db.execute("CREATE TABLE src AS SELECT 1 AS id, 2.0 AS amount; CREATE TABLE dst (id int, amount float8)")
        tasks = task_milliseconds(postgres, warehouse, Path(folder))
        rows = {label: tasks[kind] for kind, label in KINDS.items()}
        rows |= {
            f"{INSERTS:,} INSERTs, {name}": insert_milliseconds(name, warehouse) for name in ("psycopg2", "psycopg")
        }
    print("| Work | Provider alone, ms | With Contrail, ms | Difference, ms | Ratio |\n|---|---|---|---|---|")
    for name, (alone, watched) in rows.items():
        print(f"| {name} | {alone:,.0f} | {watched:,.0f} | {watched - alone:+,.0f} | {watched / alone:.3f} |")
    print_memory()
