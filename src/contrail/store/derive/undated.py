"""Events whose time cannot be right: it lies in the future, or before any pipeline, as 1970 does.

Such an event gives edges and gaps, and facets that no dated event has given. It makes no run, so it cannot pass for a
job's last run, or make a dataset fresh. Where its age matters, the time of its arrival stands in. A clock may also
just be some hours ahead, so an event is folded again, like any other, once its time has come.
"""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import bindparam, select

from contrail.model import times
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import latest
from contrail.store.derive.shapes import RunTimes, Tally
from contrail.store.log import event_log
from contrail.store.parse import entries, naming
from contrail.store.parse.entries import Entry

EARLIEST = times.parse_time("1990-01-01")
_TOLERANCE = 5 * times.MINUTE
_MOST_AT_ONCE = 2000

_undated = t.undated.c
_AT = select(t.undated).where(among(_undated.at))
_DUE = select(t.undated).where(_undated.at.between(EARLIEST, bindparam("until"))).limit(_MOST_AT_ONCE)


def latest_time() -> int:
    """The latest that an event can rightly have now."""
    return times.now() + _TOLERANCE


def is_dated_event() -> Any:
    """A condition on `tables.events`."""
    waiting = select(t.undated).where(_undated.at == t.events.c.at, _undated.digest == t.events.c.digest)
    return t.events.c.at.between(EARLIEST, latest_time()) & ~waiting.exists()


def set_aside(db: Db, batch: Sequence[Entry], tally: Tally) -> Sequence[Entry]:
    """Count the undated events of a batch, and return the batch with those marked."""
    until = latest_time()
    wrong = [entry for entry in batch if not EARLIEST <= entry.at <= until]
    if not wrong:
        return batch
    # A rebuild meets them again, and keeps the time of their arrival.
    arrivals = {(row.at, row.digest): row.received_at for row in db.lookup(_AT, {entry.at for entry in wrong})}
    now = times.now()
    rows = []
    marked = []
    for entry in wrong:
        received_at = arrivals.get(entry.position, now)
        rows.append((*entry.position, received_at, tally.add_undated(entry.summary, received_at)))
        marked.append(replace(entry, run=None, stamp=latest.before_all(entry.stamp), received_at=received_at))
    db.insert(t.undated, rows, replace=True)
    return [*(entry for entry in batch if EARLIEST <= entry.at <= until), *marked]


def take_due(db: Db, tally: Tally) -> list[Entry]:
    """Some of the events whose time has come. They leave the tally, to be folded as dated ones."""
    rows = db.rows(_DUE, until=latest_time())
    if not rows:
        return []
    for row in rows:
        tally.take(RunTimes(row.shape_id, row.received_at, row.received_at, 0))
    positions = {(row.at, row.digest) for row in rows}
    db.remove(t.undated, positions)
    names = naming.of_store(db)
    bodies = event_log.at_positions(db, positions)
    return [entries.read_entry(bodies[position], names) for position in positions]


def start_rebuild(db: Db) -> None:
    db.execute(t.undated.update().values(shape_id=None))


def end_rebuild(db: Db) -> None:
    """Forget the events that were erased, or whose time had come."""
    db.execute(t.undated.delete().where(_undated.shape_id.is_(None)))
