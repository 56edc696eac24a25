"""Clients that reach their servers from native code, where not even the connection can be heard."""

import operator
import sys
from typing import Any

from contrail.capture.ledger import Ledger
from contrail.capture.patching import Call, observe
from contrail.capture.probes import network

_OBSTORE_VERBS = ("get", "get_range", "get_ranges", "open_reader", "open_writer", "put", "copy", "rename")
_ENTRY_POINTS = {
    "adbc_driver_manager.dbapi": ["Connection.__init__"],
    "connectorx": ["read_sql"],
    "deltalake": ["write_deltalake", "DeltaTable.__init__"],
    "grpc": ["secure_channel", "insecure_channel"],
    "obstore": [f"{verb}{kind}" for verb in _OBSTORE_VERBS for kind in ("", "_async")],
}


def attach(library: Any) -> None:
    def on_use(ledger: Ledger, call: Call) -> None:
        network.report_connection(ledger, sys._getframe(), library.__name__)

    for path in _ENTRY_POINTS.get(library.__name__, ["connect"]):
        owner, _, name = path.rpartition(".")
        observe(operator.attrgetter(owner)(library) if owner else library, name, on_use)
