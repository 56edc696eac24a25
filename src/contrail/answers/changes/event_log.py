"""Count the events, erase those of a job or a dataset, and derive the graph from them again."""

from typing import TypedDict

from contrail.answers.changes.hiding import Identity, identity_json
from contrail.model.times import parse_time
from contrail.store import rebuild
from contrail.store.database.db import Db
from contrail.store.read import find, history


class EventCount(TypedDict):
    events: int


class PurgeReply(Identity, EventCount):
    pass


def count_events(db: Db, *, since: str | None = None, until: str | None = None) -> EventCount:
    """How many events are stored, from `since` up to but not including `until`."""
    start = parse_time(since) if since else None
    end = parse_time(until) if until else None
    return {"events": history.count_events(db, start, end)}


def purge(db: Db, *, name: str, job: bool = False) -> PurgeReply:
    """Erase a dataset or a job for good, with every event that names it."""
    row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    return {**identity_json(row), "events": rebuild.purge(db, row.id)}


def rebuild_graph(db: Db) -> EventCount:
    """Derive the graph from the event log again."""
    rebuild.rebuild(db)
    return count_events(db)
