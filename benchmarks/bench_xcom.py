"""XComs: Contrail's backend against the stock object-storage backend, on local files and on MinIO.

Each push and each pull runs in a process of its own, as in Airflow, after one tiny value has opened the connection.
The sides take turns, and the median of each is kept. The trip through Airflow's API server is left out, since both
sides make the same one. The array is compared with a raw write and read, since the stock backend refuses arrays.

    python -m benchmarks.bench_xcom [--repeat N] [--only NAME...] [--stores local minio]
"""

import argparse
import contextlib
import gc
import json
import os
import pkgutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

SIDES = {
    "contrail": ("contrail.airflow:XComBackend", ""),
    "contrail zstd": ("contrail.airflow:XComBackend", "zstd"),
    "stock": ("airflow.providers.common.io.xcom.backend:XComObjectStorageBackend", ""),
    "stock zstd": ("airflow.providers.common.io.xcom.backend:XComObjectStorageBackend", "zstd"),
    "raw": ("benchmarks.bench_xcom:RawBackend", ""),
}
IDS = {"key": "return_value", "dag_id": "bench", "run_id": "run", "task_id": "task"}
GIGABYTE = 10**9


class Comparison(NamedTuple):
    value: str
    ours: str
    peer: str
    target: float  # how many times as fast as the peer
    steps: tuple = ("push", "pull")
    stores: tuple = ("local", "minio")


COMPARISONS = [
    Comparison("dict", "contrail", "stock", 5),
    Comparison("frame", "contrail", "stock", 3),
    Comparison("frame", "contrail zstd", "stock zstd", 10),
    Comparison("array", "contrail", "raw", 0.5),
    Comparison("regular_array", "contrail", "raw", 0.5),
    Comparison("mapped", "contrail", "stock", 15, steps=("pull",), stores=("minio",)),
]
LARGE_VALUES = ["large_array", "large_frame", "large_text_frame"]


def make_values(name):
    """The values of one task: one, or one for each map index."""
    if name == "dict":
        return [{"rows": [{"id": number, "label": f"row-{number}"} for number in range(50_000)]}]
    if name == "mapped":
        return [{"shard": shard, "ids": list(range(shard, shard + 300))} for shard in range(1000)]
    import numpy as np

    random = np.random.default_rng(1)
    if name.endswith("array"):
        count = (2 * GIGABYTE if name == "large_array" else 10**8) // 8
        return [random.integers(0, 10**6, count) if name == "regular_array" else random.random(count)]
    import pandas as pd

    if name == "large_frame":  # one block, so that each column is scattered in memory
        return [pd.DataFrame(random.random((2 * GIGABYTE // 80, 10)), copy=False)]
    if name == "large_text_frame":
        return [pd.DataFrame({"text": pd.Series([random.bytes(500).hex() for _ in range(2 * 10**6)], dtype=object)})]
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
        url, data = f"{os.environ['BENCH_PATH']}/{uuid.uuid4().hex}", memoryview(value).cast("B")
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

        return S3Store(os.environ["BENCH_PATH"].split("/")[2], client_options={"allow_http": True})


def memory(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def run_step(step, backend_name, value_name, rows_file):
    """Push or pull in this process, and print the seconds and the rise in memory."""
    from airflow.sdk.execution_time import comms, task_runner

    backend, rows_file = pkgutil.resolve_name(backend_name), Path(rows_file)
    values = make_values(value_name) if step == "push" else None
    first = [1]
    if value_name not in ("dict", "mapped"):
        import numpy as np
        import pandas  # noqa: F401  (a task that uses frames imports it with any backend)

        first = np.zeros(1) if "array" in value_name else first
    backend.deserialize_value(SimpleNamespace(value=backend.serialize_value(first, **IDS)))
    rows = None if step == "push" else json.loads(rows_file.read_text())
    if step == "pull":
        reply = comms.XComSequenceSliceResult(root=rows)
        task_runner.SUPERVISOR_COMMS = SimpleNamespace(send=lambda msg: reply)

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before, start = memory("VmRSS"), time.perf_counter()
    if step == "push":
        rows = [backend.serialize_value(value, map_index=index, **IDS) for index, value in enumerate(values)]
    else:
        values = (
            backend.get_all(**IDS) if len(rows) > 1 else [backend.deserialize_value(SimpleNamespace(value=rows[0]))]
        )
    result = {"seconds": time.perf_counter() - start, "memory": memory("VmHWM") - before}

    if step == "push":
        rows_file.write_text(json.dumps(rows))
    else:
        for got, pushed in zip(values, make_values(value_name), strict=True):
            is_same = got == pushed if isinstance(got, dict) else (got == pushed).all(axis=None)
            assert is_same, "the pulled value differs from the pushed one"
    print(f"\n{json.dumps(result)}")


def measure(side, value, store, steps):
    backend, compression = SIDES[side]
    with store() as (path, credentials), tempfile.TemporaryDirectory() as home:
        environment = (
            os.environ
            | credentials
            | {
                "AIRFLOW_HOME": home,
                "BENCH_PATH": path,
                "AIRFLOW__CONTRAIL__DISABLED": "true",
                "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": path,
                "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
                "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_COMPRESSION": compression,
            }
        )
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        results = {}
        for step in steps:
            command = [sys.executable, "-m", "benchmarks.bench_xcom", "--step", step, backend, value, f"{home}/rows"]
            output = subprocess.check_output(command, env=environment, text=True, cwd=Path(__file__).parents[1])
            results[step] = json.loads(output.splitlines()[-1])
        return results


@contextlib.contextmanager
def local_store():
    with tempfile.TemporaryDirectory() as folder:
        yield f"file://{folder}", {}


def minio_store(server):
    @contextlib.contextmanager
    def store():
        bucket, client = server.create_bucket(), server.client()
        yield f"s3://{bucket}/xcom", server.environment
        for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket):
            client.delete_objects(
                Bucket=bucket, Delete={"Objects": [{"Key": found["Key"]} for found in page["Contents"]]}
            )

    return store


def compare(comparison, store_name, store, repeat):
    runs = {comparison.ours: [], comparison.peer: []}
    for _ in range(repeat):
        for side, results in runs.items():
            results.append(measure(side, comparison.value, store, ("push", "pull")))
    times = {
        side: [statistics.median(result[step]["seconds"] for result in results) * 1000 for step in comparison.steps]
        for side, results in runs.items()
    }
    ratio = sum(times[comparison.peer]) / sum(times[comparison.ours])
    ours, peer = (f"{side} {' + '.join(f'{ms:.0f}' for ms in steps)} ms" for side, steps in times.items())
    case = f"{comparison.value}, {' + '.join(comparison.steps)}"
    print_row(case, store_name, ours, peer, f"{ratio:.1f} times as fast", comparison.target, ratio >= comparison.target)


def weigh(value, store_name, store):
    added = measure("contrail", value, store, ("push",))["push"]["memory"]
    print_row(
        f"{value} of 2 GB, push", store_name, "", "", f"adds {added / 10**6:.0f} MB", "1000 MB", added <= GIGABYTE
    )


def print_row(case, store_name, ours, peer, result, target, is_met):
    print(
        f"| {case} | {store_name} | {ours} | {peer} | {result} | {target}, {'met' if is_met else 'MISSED'} |",
        flush=True,
    )


def main(arguments=()):
    from tests.support.fixtures.minio import run_minio

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeat", type=int, default=3)
    names = [*dict.fromkeys(comparison.value for comparison in COMPARISONS), *LARGE_VALUES]
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--stores", nargs="+", choices=["local", "minio"], default=["local", "minio"])
    options = parser.parse_args(arguments)
    print("| Case | Store | Contrail | Peer | Result | Target |\n|---|---|---|---|---|---|")
    for store_name in options.stores:
        with contextlib.ExitStack() as stack:
            store = local_store if store_name == "local" else minio_store(stack.enter_context(run_minio()))
            for comparison in COMPARISONS:
                if comparison.value in options.only and store_name in comparison.stores:
                    compare(comparison, store_name, store, options.repeat)
            for value in LARGE_VALUES:
                if value in options.only:
                    weigh(value, store_name, store)


if __name__ == "__main__":
    run_step(*sys.argv[2:]) if sys.argv[1:2] == ["--step"] else main(sys.argv[1:])
