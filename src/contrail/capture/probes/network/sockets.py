"""Notice connections that no probe understands, so that such a task never looks as if it touched nothing."""

import _socket as socket  # the `socket` module would load several more into every child
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture.ledger import Ledger

_EXPLAINED = re.compile(
    r"""
    pymysql | botocore | sqlalchemy | google\.cloud\.storage | google\.resumable_media
    | azure\.storage\.(?:blob|filedatalake)
    # Credentials, logs, metrics and notifications are not data.
    | .*\.secrets\b | google\.oauth2 | google\.auth\.(?!transport) | azure\.identity
    | logging | statsd | datadog | opentelemetry\.exporter | sentry_sdk\.transport | openlineage
    | multiprocessing\.(?:connection|forkserver) | airflow\.(?:sdk\.api|utils\.email|providers\.(?:smtp|slack))
    """,
    re.VERBOSE,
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
    if _understood.get() or any(map(_EXPLAINED.match, modules)):
        return
    if library is None:
        packages = [module.partition(".")[0] for module in modules]
        caller = next((package for package in packages if package not in _PLUMBING), "")
        is_library = "-packages/" in (getattr(sys.modules.get(caller), "__file__", None) or "")
        library = caller if is_library and caller != "airflow" else "a socket"
    ledger.connected(library, frozenset(modules))


def _on_connect(ledger: Ledger, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if connection.type == socket.SOCK_STREAM:
        report_connection(ledger, caller)


AUDIT_EVENTS: dict[str, Callable[..., None]] = {"socket.connect": _on_connect}
