"""The store beside a bare loop that only decodes, compresses and inserts; and a graph's time as history grows.

For one of the two: `python -m benchmarks.bench_store ingest`, or `graph`.
"""

import contextlib
import itertools
import random
import shutil
import sqlite3
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import msgspec
import zstandard

from contrail import answers
from contrail.model.times import SECOND, format_time, parse_time
from contrail.store import Store

PARTS = ("ingest", "graph")
HISTORIES = (100_000, 1_000_000)
JOBS = 10_000
LAYER = 500
BATCH = 500
COLUMNS = ["id", "customer_id", "amount", "currency", "status", "country", "created_at", "updated_at"]
WAREHOUSE = "postgres://warehouse:5432"
BASE = {"_producer": "https://example.com/benchmark/1.0", "_schemaURL": "https://example.com/facets/1-0-0/Facet.json"}


def _table(number):
    fields = [{"name": name, "type": "varchar"} for name in COLUMNS]
    return {
        "namespace": WAREHOUSE,
        "name": f"shop.mart.table_{number}",
        "facets": {"schema": BASE | {"fields": fields}},
    }


def _airflow_facet(dag_id, task_id):
    """About as large as the provider's, and with as many values that change from run to run."""
    settings = {f"setting_of_the_operator_{number}": [False, "all_success", 0][number % 3] for number in range(36)}
    times = dict.fromkeys(["data_interval_start", "data_interval_end", "logical_date", "start_date"], "@time")
    return BASE | {
        "dag": {"dag_id": dag_id, "fileloc": f"/opt/airflow/dags/{dag_id}.py", "owner": "data", "tags": "[]"},
        "dagRun": {"dag_id": dag_id, "run_id": "scheduled__@time", "run_type": "scheduled", **times},
        "task": {"task_id": task_id, "operator_class": "SQLExecuteQueryOperator", **settings},
        "taskInstance": {"try_number": 1, "queued_dttm": "@time", "log_url": f"http://airflow/{dag_id}/@time"},
        "taskUuid": "@run",
    }


def _template(number, width, *, with_tables, with_airflow):
    """A job that reads two tables of the layer before its own, and writes one."""
    layer = number // width * width
    inputs = [_table(number), _table(layer + (number * 7 + 1) % width)]
    output = _table(number + width)
    sources = itertools.cycle(table["name"] for table in inputs)
    fields = {
        name: {"inputFields": [{"namespace": WAREHOUSE, "name": next(sources), "field": name}]} for name in COLUMNS
    }
    output["facets"]["columnLineage"] = BASE | {"fields": fields}
    output["outputFacets"] = {"outputStatistics": BASE | {"rowCount": "@rows"}}
    joined = " JOIN ".join(table["name"] for table in inputs)
    query = (
        f"INSERT INTO {output['name']} SELECT {', '.join(COLUMNS)} FROM {joined} USING (id) WHERE created_at < '@time'"
    )
    dag = {"namespace": "airflow", "name": f"dag_{number // 10}"}
    event = {
        "eventTime": "@time",
        "eventType": "@type",
        "producer": BASE["_producer"],
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": "@run", "facets": {"parent": BASE | {"run": {"runId": "@parent"}, "job": dag}}},
        "job": {
            "namespace": "airflow",
            "name": f"{dag['name']}.task_{number}",
            "facets": {
                "sql": BASE | {"query": query},
                "jobType": BASE | {"processingType": "BATCH", "integration": "AIRFLOW", "jobType": "TASK"},
            },
        },
        "inputs": inputs if with_tables else [],
        "outputs": [output] if with_tables else [],
    }
    if with_airflow:
        event["run"]["facets"]["airflow"] = _airflow_facet(dag["name"], f"task_{number}")
    text = msgspec.json.encode(event)
    for name in (b"time", b"type", b"run", b"parent"):
        text = text.replace(b"@" + name, b"%(" + name + b")s")
    return text.replace(b'"@rows"', b"%(rows)d")


def events(jobs, layer=LAYER, *, like_airflow=True):
    """A START and a COMPLETE for each run, every job in turn and without end.

    Like Airflow's, each has the provider's large run facet, and only COMPLETE has the tables. Otherwise both have the
    tables and little else, which is the most work for the store and the least for the bare loop.
    """
    templates = {
        (kind, number): _template(
            number, layer, with_tables=kind == b"COMPLETE" or not like_airflow, with_airflow=like_airflow
        )
        for kind in (b"START", b"COMPLETE")
        for number in range(jobs)
    }
    chance = random.Random(0)
    at = parse_time("2026-01-01")

    def time_ordered_id():
        return str(uuid.UUID(int=at // 1000 << 80 | chance.getrandbits(80))).encode()

    for number in itertools.cycle(range(jobs)):
        if number % 10 == 0:
            parent = time_ordered_id()
        values = {b"run": time_ordered_id(), b"parent": parent, b"rows": chance.randrange(10**6)}
        for kind in (b"START", b"COMPLETE"):
            at += SECOND + chance.randrange(SECOND)
            yield templates[kind, number] % (values | {b"time": format_time(at).encode(), b"type": kind})


def bare_loop(path):
    connection = sqlite3.connect(path)
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE events (run TEXT, at TEXT, body BLOB)"
    )
    compress = zstandard.ZstdCompressor().compress

    def ingest(batch):
        decoded = map(msgspec.json.decode, batch)
        rows = [
            (event["run"]["runId"], event["eventTime"], compress(body))
            for event, body in zip(decoded, batch, strict=True)
        ]
        with connection:
            connection.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)

    return ingest


def take(stream, count):
    return list(itertools.islice(stream, count))


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def compare_ingest(folder, jobs, like_airflow, batches):
    """Both sides take each batch in turn. The first run of every job is timed apart, since it builds the graph."""
    stream, bare = events(jobs, like_airflow=like_airflow), bare_loop(folder / f"bare-{jobs}-{like_airflow}.db")
    kind = "like Airflow's" if like_airflow else "tables in every event"
    with Store(f"sqlite:///{folder}/ingest-{jobs}-{like_airflow}.db") as store:
        for phase, count in (("first", -(-2 * jobs // BATCH)), ("later", batches)):
            ours = theirs = size = 0
            for batch in (take(stream, BATCH) for _ in range(count)):
                ours += seconds(store.ingest, batch)
                theirs += seconds(bare, batch)
                size += sum(map(len, batch))
            total = count * BATCH
            if phase == "later" or jobs == JOBS:
                row(
                    f"{size / total / 1000:.1f} KB, {kind}",
                    f"{jobs:,}",
                    phase,
                    f"{total / ours:,.0f}",
                    f"{total / theirs:,.0f}",
                    f"{theirs / ours:.2f}",
                )


def bare_runs():
    """The same jobs, each run a COMPLETE without facets, which fills a store several times as fast."""
    templates = []
    for text in take(events(JOBS), 2 * JOBS)[1::2]:
        event = msgspec.json.decode(text)
        for part in (event["job"], *event["inputs"], *event["outputs"]):
            del part["facets"]
        templates.append(event)
    start = parse_time("2026-01-01")
    for number, event in enumerate(itertools.cycle(templates)):
        yield event | {"eventTime": format_time(start + number * SECOND), "run": {"runId": str(uuid.UUID(int=number))}}


def compare_graphs(folder, sizes):
    stream, path, loaded = bare_runs(), folder / "growing.db", 0
    for runs in sizes:
        with Store(f"sqlite:///{path}") as store:
            while loaded < runs:
                loaded += store.ingest(take(stream, 5 * JOBS)).added
        shutil.copy(path, folder / f"{runs}.db")
    time_graphs(folder, sizes)


def time_graphs(folder, sizes):
    """The same 200 questions, each to every store in turn."""
    with contextlib.ExitStack() as stack:
        stores = {runs: stack.enter_context(Store(f"sqlite:///{folder}/{runs}.db")) for runs in sizes}
        times = {runs: [] for runs in sizes}
        for table in random.Random(0).sample(range(5 * LAYER, JOBS - 5 * LAYER), 200):
            for runs, store in stores.items():
                arguments = {"name": f"shop.mart.table_{table}", "depth": 5}
                times[runs].append(seconds(answers.ask, store, "lineage", arguments))
    medians = {runs: statistics.median(times[runs]) for runs in sizes}
    for runs, median in medians.items():
        row(f"{runs:,}", f"{median * 1000:.1f}", f"{median / medians[sizes[0]]:.2f}")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def main(parts=PARTS):
    with tempfile.TemporaryDirectory(prefix="bench-store-") as name:
        if "ingest" in parts:
            heading(f"Events, {BATCH} a commit", "Jobs", "Runs", "Contrail, events/s", "Bare loop", "Ratio")
            for like_airflow, jobs in itertools.product((True, False), (200, JOBS)):
                compare_ingest(Path(name), jobs, like_airflow, batches=40)
        if "graph" in parts:
            heading(f"Runs of {JOBS:,} jobs", "Depth-5 graph, ms", "Ratio")
            compare_graphs(Path(name), HISTORIES)


if __name__ == "__main__":
    main(sys.argv[1:] or PARTS)
