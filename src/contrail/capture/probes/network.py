"""Notice connections that no probe understands, so that such a task never looks as if it touched nothing."""

import _socket as socket  # the `socket` module would load several more into every child
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture.ledger import Ledger

_PROBED = ("pymysql", "botocore", "sqlalchemy", "google.cloud.storage", "google.resumable_media", "azure.storage")
_INFRASTRUCTURE = (
    *("logging", "multiprocessing.connection", "statsd", "datadog", "opentelemetry.exporter", "sentry_sdk.transport"),
    *("openlineage", "google.auth", "azure.identity", "airflow.secrets", "airflow.sdk.api", "airflow.utils.email"),
    *("airflow.providers.hashicorp", "airflow.providers.smtp", "airflow.providers.slack"),
)
_PLUMBING = frozenset({"urllib3", "httpcore", "anyio", "aiohappyeyeballs", *sys.stdlib_module_names})

_understood = ContextVar("contrail_understood", default=False)


@contextmanager
def understood() -> Iterator[None]:
    """For asynchronous clients, whose connections are made far from any frame that tells whose they are."""
    token = _understood.set(True)
    try:
        yield
    finally:
        _understood.reset(token)


def report_connection(ledger: Ledger, frame: FrameType | None, library: str | None = None) -> None:
    modules = []
    while frame:
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    if _understood.get() or any(module.startswith(_PROBED + _INFRASTRUCTURE) for module in modules):
        return
    if library is None:
        packages = [module.partition(".")[0] for module in modules]
        caller = next((package for package in packages if package not in _PLUMBING), "")
        is_library = "-packages/" in (getattr(sys.modules.get(caller), "__file__", None) or "")
        library = caller if is_library and caller != "airflow" else "a socket"
    ledger.connected(library, frozenset(modules))


def _on_connect(ledger: Ledger, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if connection.family in (socket.AF_INET, socket.AF_INET6) and connection.type == socket.SOCK_STREAM:
        report_connection(ledger, caller)


AUDIT_EVENTS: dict[str, Callable[..., None]] = {"socket.connect": _on_connect}
