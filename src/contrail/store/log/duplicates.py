"""Tell new events from those that the store has had. Two are the same if their JSON is, however it is laid out.

Nearly every repeat is the same bytes. So texts are brought into one layout only where they differ, and yet have the
same time, run and lineage. The log keeps the text that came first.

A pruned event leaves its time and hash behind, so that sending it again changes nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import select

from contrail.model.events import InvalidEventError, canonical_json
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.log import event_log
from contrail.store.parse.entries import Entry

_LOGGED = select(t.events.c.at, t.events.c.digest, t.events.c.piece_id, t.events.c.run_id).where(among(t.events.c.at))
_PRUNED = select(t.pruned_events).where(among(t.pruned_events.c.at))
_Likeness = tuple[int, int, str | None]


def unseen(db: Db, entries: Iterable[Entry]) -> list[Entry]:
    by_position = {entry.position: entry for entry in entries}
    times = {at for at, _ in by_position}
    logged: dict[_Likeness, list[event_log.Position]] = defaultdict(list)
    for at, digest, summary_id, run_id in db.lookup(_LOGGED, times):
        by_position.pop((at, digest), None)
        logged[at, summary_id, run_id].append((at, digest))
    pruned = set(map(tuple, db.lookup(_PRUNED, times)))
    if not logged and not pruned and len(times) == len(by_position):
        return list(by_position.values())

    alike: dict[_Likeness, list[Entry]] = defaultdict(list)
    for entry in by_position.values():
        alike[entry.at, entry.summary_id, entry.run.run_id if entry.run else None].append(entry)
    rivals = event_log.at_positions(db, [position for key in alike for position in logged.get(key, ())])
    known = pruned.union((at, _essence(body)) for (at, _), body in rivals.items())
    contested, new = {at for at, _ in pruned}, []
    for key, group in alike.items():
        if len(group) == 1 and key not in logged and key[0] not in contested:
            new += group
        else:
            distinct = {(entry.at, _essence(entry.body)): entry for entry in group}
            new += (entry for essence, entry in distinct.items() if essence not in known)
    return new


def remember(db: Db, rows: Sequence[Row]) -> None:
    """Note rows of the log that are about to be pruned, so that sending one again counts nothing twice."""
    db.insert(t.pruned_events, [(row.at, _essence(body)) for row, body in event_log.each_body(db, rows)])


def in_one_layout(body: bytes) -> bytes:
    try:
        return canonical_json(body)
    except InvalidEventError:  # it holds a number that no float does
        return body


def _essence(body: bytes) -> int:
    return ids.digest(in_one_layout(body))
