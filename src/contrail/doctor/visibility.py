"""Whether Airflow's API server, which shows the Lineage page, reads the store that the events reach."""

import os
import socket
from collections.abc import Iterator
from typing import Final
from urllib.parse import urlsplit

from contrail.client import backend
from contrail.delivery.masks import without_credentials
from contrail.doctor.results import Result
from contrail.store.database.engines import sqlite_path
from contrail.support import settings

_SHARE: Final = "Set [contrail] url to a Contrail server, or [contrail] store to a PostgreSQL database."
_THIS_MACHINE: Final = ("", "localhost", "127.0.0.1", "::1", "0.0.0.0")


def visibility(remote_executor: str | None) -> Iterator[Result]:
    filled, read = settings.setting("url") or settings.embedded_store_url(), backend.store_url()
    path = sqlite_path(filled)
    is_embedded = not backend.is_server(filled) and not backend.is_server(read)
    if (sqlite_path(read) or read) != (path or filled):
        message = (
            f"Events go to {without_credentials(filled)}, but CONTRAIL_STORE makes Airflow's API server and the "
            f"commands read {without_credentials(read)}."
        )
        # A server's own database is the same store under another name.
        yield Result("problem" if is_embedded else "warning", message, "Unset CONTRAIL_STORE, or make the two agree.")
    elif path and not os.path.isabs(os.path.expanduser(filled.removeprefix("sqlite:///"))):
        message = (
            "[contrail] store is a relative path, so Airflow's API server and its scheduler may each open their own."
        )
        yield Result("problem", message, f"Write it with four slashes, as in sqlite:///{path}.")
    elif path and (hint := _runs_elsewhere(remote_executor)):
        message = (
            f"The store is the file {path}, which Airflow's API server cannot see from another machine, and {hint}."
        )
        yield Result("warning", message, f"Unless that folder is shared with it: {_SHARE}")
    else:
        yield Result(
            "ok", f"Events go to {without_credentials(filled)}, where an API server with these settings looks."
        )


def _runs_elsewhere(remote_executor: str | None) -> str | None:
    if remote_executor:
        return f"this Airflow is spread over machines ({remote_executor})"
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return "this is a Kubernetes pod"
    own = (*_THIS_MACHINE, socket.gethostname().lower())
    addresses = (settings.setting("execution_api_server_url", "core"), settings.setting("base_url", "api"))
    host = next((urlsplit(address).hostname or "" for address in addresses if address), "")
    return None if host in own else f"it runs at {host}"
