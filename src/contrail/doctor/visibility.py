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
    written = settings.setting("url") or settings.embedded_store_url()
    read = backend.store_url()
    path = sqlite_path(written)
    if (sqlite_path(read) or read) != (path or written):
        yield _two_stores(written, read)
        return
    fault = _file_out_of_reach(written, path, remote_executor) if path else None
    shown = without_credentials(written)
    yield fault or Result("ok", f"Events go to {shown}, where an API server with these settings looks.")


def _two_stores(written: str, read: str) -> Result:
    message = (
        f"Events go to {without_credentials(written)}, but CONTRAIL_STORE makes Airflow's API server and the "
        f"commands read {without_credentials(read)}."
    )
    remedy = "Unset CONTRAIL_STORE, or make the two agree."
    if backend.is_server(written) or backend.is_server(read):  # Its own database is the same store under another name.
        return Result("warning", message, remedy)
    return Result("problem", message, remedy)


def _file_out_of_reach(url: str, path: object, remote_executor: str | None) -> Result | None:
    if not os.path.isabs(os.path.expanduser(url.removeprefix("sqlite:///"))):
        message = (
            "[contrail] store is a relative path, so Airflow's API server and its scheduler may each open their own."
        )
        return Result("problem", message, f"Write it with four slashes, as in sqlite:///{path}.")
    hint = _runs_elsewhere(remote_executor)
    if hint is None:
        return None
    message = f"The store is the file {path}, which Airflow's API server cannot see from another machine, and {hint}."
    return Result("warning", message, f"Unless that folder is shared with it: {_SHARE}")


def _runs_elsewhere(remote_executor: str | None) -> str | None:
    if remote_executor:
        return f"this Airflow is spread over machines ({remote_executor})"
    if os.environ.get("KUBERNETES_SERVICE_HOST"):
        return "this is a Kubernetes pod"
    own = (*_THIS_MACHINE, socket.gethostname().lower())
    addresses = (settings.setting("execution_api_server_url", "core"), settings.setting("base_url", "api"))
    host = next((urlsplit(address).hostname or "" for address in addresses if address), "")
    return None if host in own else f"it runs at {host}"
