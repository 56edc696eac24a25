"""Spool an event and pass it on, without holding up the process that made it."""

import contextlib
import logging
import subprocess
import sys

from contrail import settings
from contrail.delivery.spool import Spool
from contrail.errors import ContrailError
from contrail.model.facets import Json
from contrail.time_limit import within

log = logging.getLogger(__name__)

# A task sends two events. Together these keep what an outage costs it under 2 s.
SEND_SECONDS = 0.4
HANDOVER_SECONDS = 1.0


def dispatch(event: Json) -> None:
    spool = Spool.from_settings()
    try:
        spool.put(event)
    except ContrailError as error:
        log.error("Contrail: %s", error)
    if not _send(spool) and settings.remote_spool_url():
        _hand_over(wait=event.get("eventType") != "START")


def _send(spool: Spool) -> bool:
    if not settings.setting("url"):
        return False
    from contrail.delivery.sender import Sender

    sender = Sender.from_settings(timeout=SEND_SECONDS)
    try:
        return bool(sender and within(SEND_SECONDS, lambda: spool.drain(sender.commit, wait=SEND_SECONDS)))
    except (ContrailError, TimeoutError) as error:
        log.warning("Contrail keeps its events in the spool for now: %s.", error)
        return False


def _hand_over(*, wait: bool) -> None:
    """Move the spool to the object store, since this worker may be gone before the server is back."""
    mover = subprocess.Popen(
        [sys.executable, "-m", "contrail.delivery.object_spool"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with contextlib.suppress(subprocess.TimeoutExpired):
        if wait and mover.wait(HANDOVER_SECONDS):
            log.warning("Contrail could not reach [contrail] spool. Run `contrail flush` here to see why.")
