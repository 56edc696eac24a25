"""One small probe per library. Each is loaded when the watched code imports that library, and never imports it first.

To add one, write a file that defines `PROBE` (see `capture/probe.py`), and give it a line in the table below.
`storage/gcs.py` is a short example for a client of files. A database driver needs only a row in
`databases/drivers.py`, and its package in that file's line.
"""

import functools
import importlib
import os
import sys
from typing import Any

from contrail.capture import patching, probe, recorder, signals

PROBES = {
    # The file, and the modules whose import brings it in.
    "storage.files": ["os"],
    "storage.fsspec": ["fsspec"],
    "storage.s3": ["botocore", "aiobotocore", "boto3"],
    "storage.gcs": ["google.cloud.storage"],
    "storage.azure": ["azure.storage.blob"],
    "storage.minio": ["minio.api"],
    "storage.ftp": ["ftplib"],
    "storage.paramiko": ["paramiko"],
    "storage.asyncssh": ["asyncssh"],
    "storage.iceberg": ["pyiceberg"],
    "storage.native_files": [
        *("h5py", "tables", "netCDF4", "soundfile", "safetensors", "xgboost", "lightgbm", "lxml"),
        *("cv2", "pyogrio", "rasterio"),
    ],
    "databases.sqlite": ["sqlite3"],
    "databases.psycopg2": ["psycopg2"],
    "databases.psycopg": ["psycopg"],
    "databases.asyncpg": ["asyncpg"],
    "databases.pg8000": ["pg8000"],
    "databases.mysql": ["pymysql", "MySQLdb"],
    "databases.duckdb": ["duckdb"],
    "databases.mongodb": ["pymongo"],
    "databases.snowflake": ["snowflake.connector"],
    "databases.bigquery": ["google.cloud.bigquery"],
    "databases.drivers": ["mysql"],
    "databases.remote_drivers": [
        *("redshift_connector", "trino", "databricks.sql", "pymssql", "pyodbc", "mssql_python", "oracledb"),
    ],
    "databases.clickhouse": ["clickhouse_connect", "clickhouse_driver"],
    "databases.sqlalchemy": ["sqlalchemy"],
    "frames.pandas": ["pandas"],
    "frames.polars": ["polars"],
    "frames.pyarrow": ["pyarrow"],
    "frames.downloads": ["pandas", "polars", "pyarrow"],
    "frames.delta": ["deltalake"],
    "brokers.confluent_kafka": ["confluent_kafka"],
    "brokers.kafka_python": ["kafka.producer.kafka"],  # a module of the user's may be called `kafka`
    "tools.dbt": ["dbt"],
    "tools.cosmos": ["cosmos"],
    "tools.pyspark": ["pyspark"],
    "processes.programs": ["os"],
    "processes.forks": ["os"],
    "processes.frames": ["multiprocessing.reduction"],
    "processes.threads": ["concurrent.futures.thread", "ctypes"],
    "network.sockets": ["os"],
    "network.http": ["os"],  # a client imports `http.client` when it is itself only half made
    "native.extensions": ["os"],
}


@functools.cache
def install() -> None:
    """Attach the probes, for the life of the process. Outside a recording they only pass calls on."""
    signals.wrap_handlers()
    for name, modules in PROBES.items():
        for module in modules:
            patching.when_imported(module, functools.partial(_attach, name))
    patching.rebind_early_imports()


@functools.cache
def listen() -> None:
    """Hear the interpreter's audit events. That cannot be undone and slows each of them, so it waits until needed."""
    sys.addaudithook(patching.audit_hook)


def preload() -> None:
    """Import the probes without attaching them, so that the processes forked from this one need not."""
    for name in PROBES:
        load(name)
    importlib.import_module("contrail.capture.programs.launches")
    os.register_at_fork(before=patching.note_users_modules)


def load(name: str) -> probe.Probe:
    declared: probe.Probe = importlib.import_module(f"{__name__}.{name}").PROBE
    return declared


def _attach(name: str, library: Any) -> None:
    declared = None
    with recorder.guarded(f"loading the probe {name}"):
        declared = load(name)
    if declared is None:
        patching.note_missing(library.__name__)
        return
    if not any(declared is other for other in probe.attached):
        probe.attach(declared)
    probe.look_for_modules(declared, library)
