"""One small probe per library. Each attaches when the watched code imports that library, and never imports it first."""

import functools
import importlib
import os
import sys
from typing import Any

from contrail.capture import busy, patching, signals
from contrail.capture.probes.network import sockets
from contrail.capture.probes.processes import programs
from contrail.capture.probes.storage import files

PROBES = {
    # The module to wait for, and the function in this package that attaches to it.
    "subprocess": "processes.programs.attach",
    "concurrent.futures.thread": "processes.threads.attach",
    "sqlite3": "databases.sqlite.attach",
    "psycopg2": "databases.psycopg2.attach",
    "psycopg": "databases.psycopg.attach",
    "asyncpg": "databases.asyncpg.attach",
    "pymysql": "databases.mysql.attach_pymysql",
    "MySQLdb.connections": "databases.mysql.attach_mysqlclient",
    "duckdb": "databases.duckdb.attach",
    "sqlalchemy": "databases.sqlalchemy.attach",
    "pandas": "frames.pandas.attach",
    "polars": "frames.polars.attach",
    "pyarrow": "frames.pyarrow.attach",
    "pyarrow.fs": "frames.pyarrow.attach_file_systems",
    "pyarrow.parquet": "frames.pyarrow.attach_parquet",
    "pyarrow.dataset": "frames.pyarrow.attach_dataset",
    "pyarrow.csv": "frames.pyarrow.attach_csv",
    "pyarrow.json": "frames.pyarrow.attach_format",
    "pyarrow.feather": "frames.pyarrow.attach_format",
    "pyarrow.orc": "frames.pyarrow.attach_orc",
    "fsspec": "storage.fsspec.attach",
    "botocore.client": "storage.s3.attach_botocore",
    "aiobotocore.client": "storage.s3.attach_aiobotocore",
    "boto3.s3.inject": "storage.s3.attach_open_files",
    "boto3.s3.transfer": "storage.s3.attach_transfers",
    "google.cloud.storage": "storage.gcs.attach",
    "azure.storage.blob": "storage.azure.attach",
    "azure.storage.blob.aio": "storage.azure.attach",
    "azure.storage.filedatalake": "storage.azure.attach_data_lake",
    "azure.storage.filedatalake.aio": "storage.azure.attach_data_lake",
    "pyodbc": "network.native_clients.attach",
    "pymssql": "network.native_clients.attach",
    "mssql_python": "network.native_clients.attach",
    "cx_Oracle": "network.native_clients.attach",
    "oracledb": "network.native_clients.attach",
    "ibm_db": "network.native_clients.attach",
    "teradatasql": "network.native_clients.attach",
    "mariadb": "network.native_clients.attach",
    "mysql.connector": "network.native_clients.attach",
    "adbc_driver_manager.dbapi": "network.native_clients.attach",
    "connectorx": "network.native_clients.attach",
    "grpc": "network.native_clients.attach",
    "deltalake": "network.native_clients.attach",
    "obstore": "network.native_clients.attach",
}


@functools.cache
def install() -> None:
    """Attach the probes, for the life of the process. Outside a recording they only pass calls on."""
    signals.wrap_handlers()
    for module, function in PROBES.items():
        patching.when_imported(module, functools.partial(_attach, function))
    patching.rebind_early_imports()


@functools.cache
def listen() -> None:
    """Hear the interpreter's audit events. That cannot be undone and slows each of them, so it waits until needed."""
    handlers = files.AUDIT_EVENTS | sockets.AUDIT_EVENTS | programs.AUDIT_EVENTS
    sys.addaudithook(patching.audit_hook(handlers | {"os.fork": _before_fork}))


def _before_fork(*_: object) -> None:
    """The fork itself waits too, but in a hook from which Python lets no signal handler's exception out."""
    busy.wait_for_other_threads()
    busy.fork_ended()


def preload() -> None:
    """Import the probes without attaching them, so that the processes forked from this one need not."""
    for function in PROBES.values():
        _load(function)
    os.register_at_fork(before=patching.note_users_modules)


def _attach(function: str, library: Any) -> None:
    _load(function)(library)


def _load(function: str) -> Any:
    module, _, name = function.rpartition(".")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)
