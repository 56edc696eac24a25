"""Take parsed events into the log, and into all that is derived from it."""

from collections.abc import Sequence

from contrail.store.database.db import Db
from contrail.store.derive import fold
from contrail.store.log import duplicates, event_log
from contrail.store.parse import definitions
from contrail.store.parse.entries import Entry
from contrail.store.stated import visibility


def append(db: Db, entries: Sequence[Entry]) -> int:
    """Log and fold those of the entries that are new, and return how many they were."""
    fold.derive_due(db)
    new = duplicates.unseen(db, entries)
    to_log = new
    listed = [found for entry in new for found in definitions.listed_in(entry.body, entry.mentions.naming)]
    if listed:
        to_log = duplicates.unseen(db, [*new, *listed])
    if to_log:
        event_log.append(db, to_log)
        visibility.reveal_seen(db, to_log)
        fold.derive(db, to_log)
    return len(new)
