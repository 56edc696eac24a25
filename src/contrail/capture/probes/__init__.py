"""One small probe per library. Each attaches when the watched code imports that library, and never imports it first."""

import functools
import importlib
import os
import sys
from typing import Any

from contrail.capture import patching
from contrail.capture.probes import files, network, processes

PROBES = {
    # The module to wait for, and the function in this package that attaches to it.
    "subprocess": "processes.attach",
    "concurrent.futures.thread": "threads.attach",
    "sqlite3": "sqlite.attach",
    "psycopg2": "psycopg2.attach",
    "psycopg": "psycopg.attach",
    "asyncpg": "asyncpg.attach",
    "pymysql": "mysql.attach_pymysql",
    "MySQLdb.connections": "mysql.attach_mysqlclient",
    "duckdb": "duckdb.attach",
    "sqlalchemy": "sqlalchemy.attach",
    "pandas": "pandas.attach",
    "polars": "polars.attach",
    "pyarrow": "pyarrow.attach",
    "pyarrow.fs": "pyarrow.attach_file_systems",
    "pyarrow.parquet": "pyarrow.attach_parquet",
    "pyarrow.dataset": "pyarrow.attach_dataset",
    "pyarrow.csv": "pyarrow.attach_csv",
    "pyarrow.json": "pyarrow.attach_format",
    "pyarrow.feather": "pyarrow.attach_format",
    "pyarrow.orc": "pyarrow.attach_orc",
    "fsspec": "fsspec.attach",
    "botocore.client": "s3.attach_botocore",
    "aiobotocore.client": "s3.attach_aiobotocore",
    "boto3.s3.inject": "s3.attach_open_files",
    "boto3.s3.transfer": "s3.attach_transfers",
    "google.cloud.storage": "gcs.attach",
    "azure.storage.blob": "azure.attach",
    "azure.storage.blob.aio": "azure.attach",
    "azure.storage.filedatalake": "azure.attach_data_lake",
    "azure.storage.filedatalake.aio": "azure.attach_data_lake",
    "pyodbc": "opaque.attach",
    "pymssql": "opaque.attach",
    "mssql_python": "opaque.attach",
    "cx_Oracle": "opaque.attach",
    "oracledb": "opaque.attach",
    "ibm_db": "opaque.attach",
    "teradatasql": "opaque.attach",
    "mariadb": "opaque.attach",
    "mysql.connector": "opaque.attach",
    "adbc_driver_manager.dbapi": "opaque.attach",
    "connectorx": "opaque.attach",
    "grpc": "opaque.attach",
    "deltalake": "opaque.attach",
    "obstore": "opaque.attach",
}


@functools.cache
def install() -> None:
    """Attach the probes, for the life of the process. Outside a recording they only pass calls on."""
    for module, function in PROBES.items():
        patching.when_imported(module, functools.partial(_attach, function))
    patching.rebind_early_imports()


@functools.cache
def listen() -> None:
    """Hear the interpreter's audit events. That cannot be undone and slows each of them, so it waits until needed."""
    sys.addaudithook(patching.audit_hook(files.AUDIT_EVENTS | network.AUDIT_EVENTS | processes.AUDIT_EVENTS))


def preload() -> None:
    """Import the probes without attaching them, so that the processes forked from this one need not."""
    for function in PROBES.values():
        _load(function)
    os.register_at_fork(before=patching.note_users_modules)


def _attach(function: str, library: Any) -> None:
    _load(function)(library)


def _load(function: str) -> Any:
    module, _, name = function.partition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
