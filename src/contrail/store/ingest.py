"""Take parsed events into the log, and into all that is derived from it."""

from collections.abc import Sequence

from contrail.store.database.db import Db
from contrail.store.derive import fold
from contrail.store.log import duplicates, event_log
from contrail.store.parse.entries import Entry
from contrail.store.stated import visibility


def append(db: Db, entries: Sequence[Entry]) -> int:
    """Log and fold those of the entries that are new, and return how many they were."""
    fold.derive_due(db)
    entries = duplicates.unseen(db, entries)
    if entries:
        event_log.append(db, entries)
        visibility.reveal_seen(db, entries)
        fold.derive(db, entries)
    return len(entries)
