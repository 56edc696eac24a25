"""Bring the events that tasks have spooled into the store that sits beside them."""

import logging
from collections.abc import Sequence

from contrail.delivery.spool import LocalFolder, Spool
from contrail.store import Store
from contrail.store.database import engines
from contrail.support import settings

log = logging.getLogger(__name__)


def spool_of(url: str) -> Spool | None:
    """The spool that feeds the store at this URL: this Airflow's, or that of the Airflow home which holds the file."""
    path, embedded = engines.sqlite_path(url), settings.embedded_store_url()
    embedded_path = engines.sqlite_path(embedded)
    if url == embedded or (path and embedded_path and path.resolve() == embedded_path.resolve()):
        return Spool.from_settings()
    if path and path.parts[-2:] == ("contrail", "contrail.db"):
        return Spool(LocalFolder(path.with_name("spool")))
    return None


def drain(store: Store, spool: Spool | None, *, wait: float = 60) -> int:
    """Commit what waits in the spool, and return how many events that was.

    An event that the store refuses is set aside in the spool's folder, with a warning.
    """
    if spool is None:
        return 0

    def commit(events: Sequence[bytes]) -> None:
        events = [event for event in events if event.strip()]
        for position, reason in store.ingest(events).refused:
            spool.set_aside(events[position], reason)

    try:
        return spool.drain(commit, wait=wait)
    except OSError as error:
        log.warning("The newest events may be missing, since the spool cannot be drained: %s", error)
        return 0
