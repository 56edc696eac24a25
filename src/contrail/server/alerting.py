"""The server's rounds of alerts: its own, and those that `contrail alerts send` asks for."""

import logging
import threading
import time
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response

from contrail.alerts.rounds import make_round
from contrail.client.remote import API
from contrail.server.replies import JsonReply
from contrail.server.source import StoreSource
from contrail.store import StoreUnavailableError

log = logging.getLogger(__name__)

_FIRST_SECONDS = 20
"""Time for senders to deliver what they kept while the server was down."""
_PAUSE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300
_PAUSE_PER_WORK = 10
"""Rounds share the interpreter with ingest, so they take at most a tenth of its time."""
_STOP_SECONDS = 20


class Rounds:
    """They run in a thread of their own, while this is entered."""

    def __init__(self, source: StoreSource) -> None:
        self._source = source
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._work, name="contrail-alerts", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(_STOP_SECONDS)

    def _work(self) -> None:
        pause: float = _FIRST_SECONDS
        while not self._stopped.wait(pause):
            began = time.thread_time()
            try:
                self._source.drain()
                for failure in make_round(self._source.store, unattended=True)["failures"]:
                    log.warning("Alerts wait for %s, since %s.", failure["to"], failure["error"])
            except StoreUnavailableError as error:
                log.warning("Alerts wait, since %s", error)
            except Exception:
                log.exception("A round of alerts failed.")
            pause = min(max(_PAUSE_PER_WORK * (time.thread_time() - began), _PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)


def router(source: StoreSource, *, writing: Sequence[Any]) -> APIRouter:
    routes = APIRouter(prefix=API)

    @routes.post("/alerts/send", tags=["Changes"], dependencies=writing)
    def send_alerts() -> Response:
        """Make a round of alerts now, with the server's own environment variables."""
        source.drain()
        return JsonReply(make_round(source.store))

    return routes
