"""Log the events that the store makes itself, of what users declare and scans find."""

from collections.abc import Sequence

from contrail.store.database.db import Db
from contrail.store.derive import fold
from contrail.store.log import duplicates, event_log
from contrail.store.parse.entries import Entry


def log(db: Db, entries: Sequence[Entry]) -> None:
    """Unlike a run's event, these bring back nothing that a user has hidden."""
    new = duplicates.unseen(db, entries)
    if new:
        event_log.append(db, new)
        fold.derive(db, new)
