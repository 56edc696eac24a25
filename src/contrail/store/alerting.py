"""What rounds of alerts write. None of it can be derived from the log, so a rebuild keeps it."""

from collections.abc import Collection, Iterable

import msgspec
from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.read import incidents
from contrail.store.read.alerts import LastRound, Message
from contrail.store.read.incidents import Record


def save_round(db: Db, state: LastRound) -> None:
    db.insert(t.alert_rounds, [(0, *state)], replace=True)


def take_changed(db: Db) -> None:
    """Make the changed subjects due for a check. What changes from here on is left for the next round."""
    db.insert(t.watched, [(key, 0, False) for key in incidents.changed(db)], replace=True)
    db.execute(t.changed.delete())


def watch(db: Db, checked: Collection[int], next_checks: dict[int, int], suspects: Collection[int]) -> None:
    """A subject without a next check is left alone until it changes."""
    db.delete(t.watched.c.subject_id, set(checked) - next_checks.keys())
    db.insert(t.watched, [(key, at, key in suspects) for key, at in next_checks.items()], replace=True)


def save_incidents(db: Db, records: Iterable[Record]) -> None:
    rows = [(each.id, each.first_cause.key, each.cleared_at, msgspec.json.encode(each)) for each in records]
    db.insert(t.incidents, rows, replace=True)


def save_messages(db: Db, messages: Iterable[Message], *, replace: bool = False) -> None:
    db.insert(t.messages, messages, replace=replace)


def drop_messages(db: Db, messages: Iterable[Message]) -> None:
    db.remove(t.messages, [message[:3] for message in messages])


def forget_cleared(db: Db, before: int) -> None:
    _forget(db, db.values(select(t.incidents.c.id).where(t.incidents.c.cleared_at < before)))


def forget_mentions(db: Db, subject_ids: set[int]) -> None:
    """For a purge. Symptoms hold names, and a reach holds only ids."""
    gone = []
    for record in [msgspec.json.decode(body, type=Record) for body in db.values(select(t.incidents.c.body))]:
        kept = [each for each in record.symptoms if subject_ids.isdisjoint(each.mentions)]
        if not subject_ids.isdisjoint(record.cause.mentions | record.first_cause.mentions):
            gone.append(record.id)
        elif kept != record.symptoms:
            save_incidents(db, [msgspec.structs.replace(record, symptoms=kept)])
    _forget(db, gone)


def _forget(db: Db, incident_ids: Collection[int]) -> None:
    db.delete(t.messages.c.incident_id, incident_ids)
    db.delete(t.incidents.c.id, incident_ids)
