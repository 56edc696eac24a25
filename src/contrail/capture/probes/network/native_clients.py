"""Clients that reach their servers from native code, where not even the connection can be heard."""

import sys
from typing import Any

from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, make_patchable, observe
from contrail.capture.probes.network import sockets

_IMMUTABLE_TYPE = 1 << 8
_OBSTORE_VERBS = ("get", "get_range", "get_ranges", "open_reader", "open_writer", "put", "copy", "rename")
_ENTRY_POINTS = {
    "adbc_driver_manager.dbapi": ["Connection"],
    "connectorx": ["read_sql"],
    "cx_Oracle": ["Connection", "SessionPool"],
    "deltalake": ["write_deltalake", "DeltaTable"],
    "grpc": ["secure_channel", "insecure_channel"],
    "ibm_db": ["connect", "pconnect"],
    "mssql_python": ["Connection"],
    "oracledb": ["Connection", "ConnectionPool"],
    "obstore": [f"{verb}{kind}" for verb in _OBSTORE_VERBS for kind in ("", "_async")],
}


def attach(library: Any) -> None:
    def on_use(ledger: Ledger, call: Call) -> None:
        sockets.report_connection(ledger, sys._getframe(), library.__name__)

    for name in _ENTRY_POINTS.get(library.__name__, ["connect"]):
        entry = getattr(library, name, None)
        if isinstance(entry, type):  # `connect` itself may be a class, and must stay one
            observe(make_patchable(library, name) if entry.__flags__ & _IMMUTABLE_TYPE else entry, "__init__", on_use)
        else:
            observe(library, name, on_use)
