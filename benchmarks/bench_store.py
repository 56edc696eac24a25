"""The store beside a bare loop that only decodes, compresses and inserts; and what stays the same as history grows.

For some of the parts, or with less history: `python -m benchmarks.bench_store graph identical --runs 100000`.
"""

import argparse
import contextlib
import itertools
import random
import shutil
import sqlite3
import statistics
import tempfile
import time
import uuid
from pathlib import Path

import msgspec
import zstandard
from sqlalchemy import func, select

from contrail import answers
from contrail.model.times import SECOND, format_time, parse_time
from contrail.store import Store
from contrail.store.database import tables as t
from tests.support.events import dataset, run, task

PARTS = ("ingest", "mapped", "names", "identical", "graph")
RUNS = 1_000_000
MAP_INDEXES = 1000
NAMED_RUNS = (1_000, 10_000)
TIMED_EVENTS = 100
JOBS = 10_000
LAYER = 500
BATCH = 500
LOADING_BATCH = 50_000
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

    def ingest(batch):
        with connection:
            connection.executemany("INSERT INTO events VALUES (?, ?, ?)", bare_rows(batch))

    return ingest


def bare_rows(batch):
    compress = zstandard.ZstdCompressor().compress
    decoded = map(msgspec.json.decode, batch)
    return [
        (event["run"]["runId"], event["eventTime"], compress(body)) for event, body in zip(decoded, batch, strict=True)
    ]


def take(stream, number):
    return list(itertools.islice(stream, number))


def seconds(action, *arguments):
    """Of this process's CPU time, so without waiting for the disk."""
    start = time.process_time()
    action(*arguments)
    return time.process_time() - start


def compare_ingest(folder, jobs, like_airflow, batches):
    """Both sides take each batch in turn. The first run of every job is timed apart, since it builds the graph."""
    stream, bare = events(jobs, like_airflow=like_airflow), bare_loop(folder / f"bare-{jobs}-{like_airflow}.db")
    kind = "like Airflow's" if like_airflow else "tables in every event"
    with Store(f"sqlite:///{folder}/ingest-{jobs}-{like_airflow}.db") as store:
        for phase, commits in (("first", -(-2 * jobs // BATCH)), ("later", batches)):
            ours = theirs = size = 0
            for batch in (take(stream, BATCH) for _ in range(commits)):
                ours += seconds(store.ingest, batch)
                theirs += seconds(bare, batch)
                size += sum(map(len, batch))
            total = commits * BATCH
            if phase == "later" or jobs == JOBS:
                row(
                    f"{size / total / 1000:.1f} KB, {kind}",
                    f"{jobs:,}",
                    phase,
                    f"{total / ours:,.0f}",
                    f"{total / theirs:,.0f}",
                    f"{theirs / ours:.2f}",
                )


def _map_indexes(day, indexes):
    """They run in turn, and each writes a table of its own. The code changes after the first day."""
    for index in range(indexes):
        when = {"day": day, "minute": index * 1000 / indexes, "code": "new" if day else "old"}
        yield from task("dag", "mapped", inputs=["source"], outputs=[f"t_{day}_{index}"], map_index=index, **when)


def _one_by_one(store, sent):
    """Milliseconds of CPU time for an event that is a commit of its own."""
    return 1000 * statistics.mean(seconds(store.ingest, [event]) for event in sent)


def compare_map_indexes(folder):
    days = (0, 1, 2, 10)
    heading("Map indexes, ms an event", "Before the change of code", *(f"Day {day}" for day in days[1:]), "Day 10 / 2")
    for indexes in (MAP_INDEXES // 10, MAP_INDEXES):
        taken = []
        with Store(f"sqlite:///{folder}/mapped-{indexes}.db") as store:
            for day in range(days[-1] + 1):
                sent = list(_map_indexes(day, indexes))
                middle = len(sent) // 2
                store.ingest(sent[:middle])
                if day in days:
                    taken.append(_one_by_one(store, sent[middle : middle + TIMED_EVENTS]))
                store.ingest(sent[middle:])
        row(f"{indexes:,}", *(f"{each:.1f}" for each in taken), f"{taken[-1] / taken[-2]:.2f}")


def compare_new_names(folder):
    """The job's code changes after its first run."""
    heading("A new name in each run, ms an event", *(f"Run {runs:,}" for runs in NAMED_RUNS), "Ratio", "Outputs")
    kinds = {
        "A UUID": lambda _: f"{uuid.uuid4()}.parquet",
        "An epoch time": lambda number: f"orders_{1_780_000_000 + 300 * number}.csv",
        "A counter": lambda number: f"batch_{number:06}.csv",
    }
    for label, name in kinds.items():
        stream = itertools.chain.from_iterable(
            run("job", 0, ["source"], [dataset(f"out/{name(n)}", "s3://lake")], minute=2 * n, code=str(n > 0))
            for n in itertools.count()
        )
        taken = []
        with Store(f"sqlite:///{folder}/{label}.db") as store:
            for runs in NAMED_RUNS:
                store.ingest(take(stream, 2 * (runs - count(store, t.runs))))
                taken.append(_one_by_one(store, take(stream, TIMED_EVENTS)))
            outputs = count(store, t.datasets) - 1
        row(label, *(f"{each:.1f}" for each in taken), f"{taken[1] / taken[0]:.2f}", f"{outputs:,}")


def completions(jobs):
    """Each run as its COMPLETE alone, with schemas, column lineage and SQL."""
    return itertools.islice(events(jobs, like_airflow=False), 1, None, 2)


def fill(store, stream, runs):
    """Ingest until the store holds so many runs, and return how many it then counts."""
    for start in range(count(store, t.runs), runs, LOADING_BATCH):
        store.ingest(take(stream, min(LOADING_BATCH, runs - start)))
    return count(store, t.runs)


def count(store, table, *conditions):
    with store.read() as db:
        return db.values(select(func.count()).select_from(table).where(*conditions))[0]


def count_documents(folder, runs):
    heading("Identical runs, with an untyped column", "Schemas stored", "Column mappings stored", "All documents")
    stream = (text.replace(b'"status","type":"varchar"', b'"status"') for text in completions(1))
    with Store(f"sqlite:///{folder}/identical.db") as store:
        stored = fill(store, stream, runs)
        kinds = [
            count(store, t.documents, t.documents.c.id.in_(select(t.links.c[f"{kind}_id"])))
            for kind in ("schema", "mapping")
        ]
        row(*(f"{number:,}" for number in (stored, *kinds, count(store, t.documents))))


def compare_graphs(folder, sizes):
    """Every run goes through `ingest`. The smaller store is a copy of the larger one as it was on the way."""
    heading(f"Runs of {JOBS:,} jobs, each ingested as one event", "Depth-5 graph, ms", "Ratio")
    stream, path, stored = completions(JOBS), folder / "growing.db", []
    for runs in sizes:
        with Store(f"sqlite:///{path}") as store:
            stored.append(fill(store, stream, runs))
        shutil.copy(path, folder / f"{stored[-1]}.db")
    time_graphs(folder, stored)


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


def main(parts=PARTS, runs=RUNS):
    with tempfile.TemporaryDirectory(prefix="bench-store-") as name:
        folder = Path(name)
        if "ingest" in parts:
            heading(f"Events, {BATCH} a commit", "Jobs", "Runs", "Contrail, events/s", "Bare loop", "Ratio")
            for like_airflow, jobs in itertools.product((True, False), (200, JOBS)):
                compare_ingest(folder, jobs, like_airflow, batches=40)
        if "mapped" in parts:
            compare_map_indexes(folder)
        if "names" in parts:
            compare_new_names(folder)
        if "identical" in parts:
            count_documents(folder, runs // 10)
        if "graph" in parts:
            compare_graphs(folder, (max(runs // 10, JOBS), runs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--runs", type=int, default=RUNS, help="in the larger store; the others hold a tenth")
    given = parser.parse_args()
    main(given.parts or PARTS, given.runs)
