"""Spool an event and pass it on, without holding up the process that made it."""

import contextlib
import logging
import subprocess
from collections.abc import Iterator
from contextvars import ContextVar
from functools import partial

from contrail.delivery import background, handover
from contrail.delivery.spool import Spool
from contrail.model.facets import Json
from contrail.support import settings
from contrail.support.errors import ContrailError
from contrail.support.time_limit import within

log = logging.getLogger(__name__)

# A task sends at its start and its end, and maybe one batch. Together these keep what an outage costs it under 2 s.
SEND_SECONDS = 0.35
HANDOVER_SECONDS = 1.2
BATCH_SECONDS = 5.0
"""For as long as the server answers each request in time."""
REQUEST_BYTES = 128 << 10
"""Small enough to be answered in time, so that a backlog always shrinks."""

_is_batching = ContextVar("contrail_is_batching", default=False)


def dispatch(event: Json, *, on_worker: bool = False) -> None:
    """`on_worker` says that no scheduler reads this machine's spool, so what is left in it needs a retrier."""
    if _is_batching.get():
        spool_event(event)
        return
    if handover.is_offered():
        handover.request("send", event)
        return
    spool_event(event)
    may_be_last = event.get("eventType") != "START"
    if _pass_on(Spool.from_settings(), SEND_SECONDS, wait=may_be_last):
        return
    if on_worker and settings.setting("url"):
        from contrail.delivery import retrier

        retrier.ensure_running()


def spool_event(event: Json) -> None:
    if handover.is_offered():
        handover.request("spool", event)
        return
    try:
        Spool.from_settings().put(event)
    except ContrailError as error:
        log.error("Contrail: %s", error)


@contextlib.contextmanager
def batch() -> Iterator[None]:
    """Pass on in one go what is dispatched inside, so that an outage costs one wait and not one for each event."""
    token = _is_batching.set(True)
    try:
        yield
    finally:
        _is_batching.reset(token)
        send_batch()


def send_batch() -> None:
    if handover.is_offered():
        handover.request("send the spool")
    else:
        _pass_on(Spool.from_settings(), BATCH_SECONDS, wait=False)


def _pass_on(spool: Spool, seconds: float, *, wait: bool) -> bool:
    """Whether the events have left, or are on their way to the object store."""
    if _send(spool, seconds):
        return True
    if settings.remote_spool_url():
        _move_to_object_store(wait=wait)
        return True
    return False


def _send(spool: Spool, seconds: float) -> bool:
    if not settings.setting("url"):
        return False
    from contrail.delivery.sender import Sender

    sender = Sender.from_settings(timeout=SEND_SECONDS)
    if sender is None:
        return False
    drain = partial(spool.drain, sender.commit, wait=SEND_SECONDS, batch_bytes=REQUEST_BYTES)
    try:
        return bool(within(seconds, drain))
    except (ContrailError, TimeoutError) as error:
        log.warning("Contrail keeps its events in the spool for now: %s.", error)
        return False


def _move_to_object_store(*, wait: bool) -> None:
    """This worker may be gone before the server is back."""
    mover = background.start("contrail.delivery.object_spool")
    with contextlib.suppress(subprocess.TimeoutExpired):
        if wait and mover.wait(HANDOVER_SECONDS) != 0:
            log.warning("Contrail could not reach [contrail] spool. Run `contrail flush` here to see why.")
