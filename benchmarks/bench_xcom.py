"""XComs: Contrail's backend against the stock object-storage backend, on local files and on MinIO.

As in Airflow, each push and each pull runs in a new fork of a process that has imported Airflow. One tiny value opens
the connection first. The sides take turns, and the median of each is kept. The trip through Airflow's API server is
left out, since both sides make the same one. The stock backend refuses arrays, so their peer is a raw write and read.

    python -m benchmarks.bench_xcom [--repeat N] [--only NAME...] [--stores local minio] [--cpu]
"""

import argparse
import contextlib
import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import statistics
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks.xcom_values import MAKERS

SIDES = {
    "Contrail": ("contrail.airflow:XComBackend", ""),
    "Contrail with zstd": ("contrail.airflow:XComBackend", "zstd"),
    "stock": ("airflow.providers.common.io.xcom.backend:XComObjectStorageBackend", ""),
    "stock with zstd": ("airflow.providers.common.io.xcom.backend:XComObjectStorageBackend", "zstd"),
    "raw": ("benchmarks.bench_xcom:RawBackend", ""),
}
STORES = {"local": "Local files", "minio": "MinIO"}
IDS = {"key": "return_value", "dag_id": "bench", "run_id": "run", "task_id": "task"}
PATH_VARIABLE = "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH"
LARGE_BYTES = 2 * 10**9


class Comparison(NamedTuple):
    title: str
    value: str
    ours: str
    peer: str
    steps: tuple = ("push", "pull")
    stores: tuple = tuple(STORES)
    count: int | None = None


def at_two_sizes(title, value, count, stores=("local",)):
    return [
        Comparison(title.format(f"{size:,}"), value, "Contrail", "stock", stores=stores, count=size)
        for size in (count // 10, count)
    ]


COMPARISONS = [
    *at_two_sizes("A dict of {} items", "dict", 50_000, tuple(STORES)),
    *at_two_sizes("{} dataclasses", "items", 50_000),
    *at_two_sizes("{} pydantic models", "models", 50_000),
    *at_two_sizes("{} nested dataclasses with times and Decimals", "orders", 20_000),
    *at_two_sizes("{} dicts with a UUID and a time", "records", 50_000),
    *at_two_sizes("A frame with {} date objects", "dates", 10**6),
    *at_two_sizes("A column of {} dates in a cycle", "regular_dates", 10**6),
    *at_two_sizes("A column of {} dates and Nones", "dates_with_gaps", 10**6),
    *at_two_sizes("A frame with {} arrays", "arrays", 200_000),
    *at_two_sizes("A column of {} short ranges as arrays, and Nones", "ragged_arrays", 200_000),
    *at_two_sizes("A frame with {} Decimals and Nones", "decimals", 200_000),
    Comparison("A frame of 1M rows", "frame", "Contrail", "stock"),
    Comparison("The same, both with zstd", "frame", "Contrail with zstd", "stock with zstd"),
    Comparison("A 100 MB array of random floats", "array", "Contrail", "raw"),
    Comparison("A 100 MB array of small integers", "regular_array", "Contrail", "raw"),
    Comparison("Pulling 1,000 mapped values", "mapped", "Contrail", "stock", steps=("pull",), stores=("minio",)),
]
WITHOUT_PANDAS = ("dict", "items", "models", "orders", "records", "mapped")
LARGE_VALUES = {"large_array": "An array", "large_frame": "A frame of numbers", "large_text_frame": "A frame of text"}


def make_values(name, count):
    """The values of one task: one, or one for each map index."""
    if name in MAKERS:
        return [MAKERS[name](count)]
    if name == "mapped":
        return [{"shard": shard, "ids": list(range(shard, shard + 300))} for shard in range(1000)]
    import numpy as np

    random = np.random.default_rng(1)
    if name.endswith("array"):
        count = (LARGE_BYTES if name == "large_array" else 10**8) // 8
        return [random.integers(0, 10**6, count) if name == "regular_array" else random.random(count)]
    import pandas as pd

    if name == "large_frame":  # one block, so that each column is scattered in memory
        return [pd.DataFrame(random.random((LARGE_BYTES // 80, 10)), copy=False)]
    if name == "large_text_frame":
        blocks = (random.bytes(500_000).hex() for _ in range(LARGE_BYTES // 10**6))
        texts = [block[start : start + 1000] for block in blocks for start in range(0, len(block), 1000)]
        return [pd.DataFrame({"text": pd.Series(texts, dtype=object)})]
    rows = 10**6
    columns = {
        "order": np.arange(rows),
        "placed": pd.date_range("2025-01-01", periods=rows, freq="s", tz="UTC"),
        "customer": [f"customer-{number}" for number in random.integers(0, 50_000, rows)],
        "country": pd.Categorical.from_codes(random.integers(0, 5, rows), ["de", "fr", "jp", "uk", "us"]),
        "items": random.integers(1, 20, rows),
        "total": random.random(rows) * 100,
        "paid": random.random(rows) < 0.9,
    }
    return [pd.DataFrame(columns)]


class RawBackend:
    """An array's bytes, written and read back with no format and no check: a plain file, or obstore's put and get."""

    @staticmethod
    def serialize_value(value, **_):
        url, data = f"{os.environ[PATH_VARIABLE]}/{uuid.uuid4().hex}", memoryview(value).cast("B")
        if url.startswith("s3:"):
            RawBackend.bucket().put(url.split("/", 3)[3], data.obj.view("u1"))
        else:
            Path(url.removeprefix("file://")).write_bytes(data)
        return [url, value.dtype.str]

    @staticmethod
    def deserialize_value(result):
        import numpy as np

        url, dtype = result.value
        if url.startswith("s3:"):
            return np.frombuffer(RawBackend.bucket().get(url.split("/", 3)[3]).bytes(), dtype)
        return np.frombuffer(Path(url.removeprefix("file://")).read_bytes(), dtype)

    @staticmethod
    def bucket():
        from obstore.store import S3Store

        return S3Store(os.environ[PATH_VARIABLE].split("/")[2], client_options={"allow_http": True})


def memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def in_child(function, *arguments, start="fork"):
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        return pool.submit(function, *arguments).result()


def is_same(got, pushed):
    if isinstance(pushed, dict | list):
        return got == pushed
    if hasattr(pushed, "equals") and "cell" in pushed:  # cells may be arrays or None, which `==` cannot compare
        return got.equals(pushed)
    return (got == pushed).all(axis=None)


def run_step(side, value_name, count, environment, rows=None):
    """Pull these rows, or with none, push. Gives the seconds by each clock, the rise in memory and the rows."""
    from airflow.sdk.execution_time import comms, task_runner

    backend_name, compression = SIDES[side]
    os.environ.update(environment, AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_COMPRESSION=compression)
    backend, is_push = pkgutil.resolve_name(backend_name), rows is None
    values = make_values(value_name, count) if is_push else None
    first = importlib.import_module("numpy").zeros(1) if value_name.endswith("array") else [1]
    backend.deserialize_value(SimpleNamespace(value=backend.serialize_value(first, **IDS)))
    if not is_push:
        reply = comms.XComSequenceSliceResult(root=rows)
        task_runner.SUPERVISOR_COMMS = SimpleNamespace(send=lambda msg: reply)

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start, cpu_start = memory("VmRSS"), time.perf_counter(), time.process_time()
    if is_push:
        rows = [backend.serialize_value(value, map_index=index, **IDS) for index, value in enumerate(values)]
    elif len(rows) > 1:
        values = backend.get_all(**IDS)
    else:
        values = [backend.deserialize_value(SimpleNamespace(value=rows[0]))]
    seconds = {"wall": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
    added = memory("VmHWM") - before

    if not is_push and not side.startswith("stock"):  # which changes the types of some values
        for got, pushed in zip(values, make_values(value_name, count), strict=True):
            assert is_same(got, pushed), "the pulled value differs from the pushed one"
    return SimpleNamespace(seconds=seconds, memory=added, rows=json.loads(json.dumps(rows)))


@contextlib.contextmanager
def empty_path(minio):
    """The environment that names a new base path: in a bucket, or with no server, in a folder."""
    with tempfile.TemporaryDirectory() as folder:
        bucket = minio.create_bucket() if minio else None
        path = f"s3://{bucket}/xcom" if minio else f"file://{folder}"
        yield {PATH_VARIABLE: path, **(minio.environment if minio else {})}
    if minio:
        client = minio.client()
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket):
            keys = [{"Key": found["Key"]} for found in page["Contents"]]
            client.delete_objects(Bucket=bucket, Delete={"Objects": keys})


def compare(comparison, minio, repeat, clock):
    """The median milliseconds of each step, for our side and then the peer's."""
    if comparison.value not in WITHOUT_PANDAS:
        importlib.import_module("pandas")  # a task that uses frames imports it with any backend
    times = {side: {"push": [], "pull": []} for side in (comparison.ours, comparison.peer)}
    value = (comparison.value, comparison.count)
    # Where only the pull counts, one push serves them all.
    pushes, pulls = (repeat, 1) if "push" in comparison.steps else (1, repeat)
    for _ in range(pushes):
        with empty_path(minio) as environment:
            pushed = {side: in_child(run_step, side, *value, environment) for side in times}
            for side in list(times) * pulls:
                pulled = in_child(run_step, side, *value, environment, pushed[side].rows)
                times[side]["push"].append(pushed[side].seconds[clock])
                times[side]["pull"].append(pulled.seconds[clock])
    return [[statistics.median(steps[step]) * 1000 for step in comparison.steps] for steps in times.values()]


def print_speeds(servers, options):
    print("| Value | Store | Contrail: push + pull, ms | Peer: push + pull, ms | Times as fast |")
    print("|---|---|---|---|---|", flush=True)
    for comparison in (each for each in COMPARISONS if each.value in options.only):
        for store in (each for each in servers if each in comparison.stores):
            ours, peer = in_child(compare, comparison, servers[store], options.repeat, options.clock)
            ratio = sum(peer) / sum(ours)
            ours_text, peer_text = (" + ".join(f"{ms:,.1f}" for ms in side) for side in (ours, peer))
            print(
                f"| {comparison.title} | {STORES[store]} | {ours_text} | {comparison.peer}, {peer_text} "
                f"| {ratio:.2f} |",
                flush=True,
            )


def print_memory(servers, options):
    print(f"\n| MB of memory that pushing {LARGE_BYTES / 10**9:g} GB adds | {' | '.join(map(STORES.get, servers))} |")
    print(f"|---|{'---|' * len(servers)}", flush=True)
    for value in (each for each in LARGE_VALUES if each in options.only):
        added = []
        for minio in servers.values():
            with empty_path(minio) as environment:
                added.append(f"{in_child(run_step, 'Contrail', value, None, environment).memory / 10**6:,.0f}")
        print(f"| {LARGE_VALUES[value]} | {' | '.join(added)} |", flush=True)


def run(options):
    from tests.support.fixtures.minio import run_minio

    with contextlib.ExitStack() as stack:
        os.environ.update(
            AIRFLOW_HOME=stack.enter_context(tempfile.TemporaryDirectory()),
            AIRFLOW__CONTRAIL__DISABLED="true",
            AIRFLOW__CORE__ALLOWED_DESERIALIZATION_CLASSES="airflow.* benchmarks.xcom_values.*",
            AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR",  # Airflow logs to standard output, which is for the tables
            AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD="0",
        )
        importlib.import_module("airflow.sdk.execution_time.task_runner")
        servers = {store: stack.enter_context(run_minio()) if store == "minio" else None for store in options.stores}
        print_speeds(servers, options)
        print_memory(servers, options)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeat", type=int, default=5)
    names = [*dict.fromkeys(comparison.value for comparison in COMPARISONS), *LARGE_VALUES]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--stores", nargs="+", choices=STORES, default=list(STORES))
    parser.add_argument(
        "--cpu", dest="clock", action="store_const", const="cpu", default="wall", help="CPU time, for a busy machine"
    )
    # A new interpreter, so that the forks inherit nothing from the benchmarks that ran before.
    in_child(run, parser.parse_args(arguments), start="spawn")


if __name__ == "__main__":
    main(sys.argv[1:])
