"""Clients that reach their servers from native code, where not even the connection can be heard."""

import sys
from functools import partial

from contrail.capture.patching import Call
from contrail.capture.probe import Probe, observe
from contrail.capture.probes.network import sockets
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, LOCAL_FILES

_OBSTORE_VERBS = ("get", "get_range", "get_ranges", "open_reader", "open_writer", "put", "copy", "rename")
_ENTRY_POINTS = {
    "adbc_driver_manager.dbapi": ["Connection"],
    "connectorx": ["read_sql"],
    "cx_Oracle": ["Connection", "SessionPool"],
    "deltalake": ["write_deltalake", "DeltaTable"],
    "grpc": ["secure_channel", "insecure_channel"],
    "ibm_db": ["connect", "pconnect"],
    "mariadb": ["connect"],
    "mssql_python": ["Connection"],
    "obstore": [f"{verb}{kind}" for verb in _OBSTORE_VERBS for kind in ("", "_async")],
    "oracledb": ["Connection", "ConnectionPool"],
    "pymssql": ["connect"],
    "pyodbc": ["connect"],
    "teradatasql": ["connect"],
}
_SCOPES = {
    "cx_Oracle": ["oracle://"],
    "deltalake": [LOCAL_FILES, "s3://", "gs://", "abfss://"],
    "ibm_db": ["db2://"],
    "mariadb": ["mysql://"],
    "mssql_python": ["mssql://"],
    "obstore": [LOCAL_FILES, "s3://", "gs://", "abfss://", "http://", "https://"],
    "oracledb": ["oracle://"],
    "pymssql": ["mssql://"],
    "teradatasql": ["teradata://"],
}


def _used(library: str, recording: Recording, call: Call) -> None:
    sockets.report_connection(recording, sys._getframe(), _SCOPES.get(library, [ANYWHERE]), library)


PROBE = Probe(
    hooks=[
        observe(f"{library}:{name}", partial(_used, library), optional=name.startswith("open_"))
        for library, names in _ENTRY_POINTS.items()
        for name in names
    ]
)
