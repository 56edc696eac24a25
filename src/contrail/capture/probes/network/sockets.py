"""Notice connections that no probe understands, so that such a task never looks as if it touched nothing."""

import _socket as socket  # the `socket` module would load several more into every child
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture import reports
from contrail.capture.probe import Probe, attached, is_within, wrap
from contrail.capture.probes.network import destinations
from contrail.capture.recording import Recording

# Credentials, logs, metrics and notifications are not data.
_CARRIES_NO_DATA = re.compile(
    r"""
    (?: .*\.secrets | google\.oauth2 | google\.auth\.(?!transport)\w+ | azure\.identity
      | logging | statsd | datadog | opentelemetry\.exporter | sentry_sdk\.transport | openlineage
      | multiprocessing\.(?:connection|forkserver) | airflow\.(?:sdk\.api|utils\.email|providers\.(?:smtp|slack))
    )(?:\.|$)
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


def report_connection(
    recording: Recording, frame: FrameType | None, systems: Iterable[str], library: str | None = None
) -> None:
    modules = []
    while frame:
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    if _understood.get() or any(map(_is_explained, set(modules))):
        return
    if library is None:
        packages = [module.partition(".")[0] for module in modules]
        caller = next((package for package in packages if package not in _PLUMBING), "")
        is_library = "-packages/" in (getattr(sys.modules.get(caller), "__file__", None) or "")
        library = caller if is_library and caller != "airflow" else "a socket"
    scope = dict.fromkeys([*systems, *destinations.behind(modules)])
    recording.add(reports.Connected(library, frozenset(modules), tuple(scope)))


def _is_explained(module: str) -> bool:
    return bool(_CARRIES_NO_DATA.match(module)) or any(is_within(module, probe.connections) for probe in attached)


def _on_connect(recording: Recording, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if connection.type == socket.SOCK_STREAM:
        report_connection(recording, caller, destinations.at(address))


def _on_send(recording: Recording, caller: FrameType | None, connection: socket.socket, address: Any) -> None:
    if address is not None:
        report_connection(recording, caller, destinations.at(address))


PROBE = Probe(
    hooks=[
        wrap("socket:getaddrinfo", destinations.remembering_names),
        wrap("socket:gethostbyname", destinations.remembering_names),
    ],
    events={"socket.connect": _on_connect, "socket.sendto": _on_send, "socket.sendmsg": _on_send},
)
