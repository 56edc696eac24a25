"""The receivers of alerts, the messages for them, and the last round. Only a reader of every DAG may see these."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from sqlalchemy import false, select

from contrail.model import receiver_urls
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among

MessageKind = Literal["opened", "cleared"]


class Receiver(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One that names no owner and no dataset hears of everything."""

    to: str
    """As it was written, with its variables. It may hold a secret all the same, so show only `shown_names`."""
    owners: tuple[str, ...] = ()
    datasets: tuple[tuple[str, str], ...] = ()
    """By namespace and name."""
    patterns: tuple[str, ...] = ()
    """Of datasets' names, with `*`."""

    @property
    def id(self) -> int:
        """Entries with one URL are one receiver, which gets each message once."""
        return ids.key("receiver", self.to)


class Message(NamedTuple):
    incident_id: int
    receiver_id: int
    kind: MessageKind
    is_sent: bool = False
    not_before: int = 0
    attempts: int = 0
    retry_at: int = 0
    claimed_until: int = 0
    """While a process is sending it."""
    error: str | None = None


class LastRound(NamedTuple):
    number: int = 0
    held_until: int = 0
    """While a process is making it."""
    ended_at: int | None = None
    last_heard: int | None = None
    behind_since: int | None = None
    """Since when rounds have waited for old events to stop arriving."""


def receivers(db: Db) -> list[Receiver]:
    db.require_every_dag()
    bodies = db.values(select(t.receivers.c.body).order_by(t.receivers.c.id))
    return [msgspec.json.decode(body, type=Receiver) for body in bodies]


def shown_names(stated: Sequence[Receiver]) -> dict[int, str]:
    """By id: the scheme and the host, and what each asked for first, which tells apart those of one service."""
    names = {}
    for receiver in stated:
        wanted = [*receiver.owners, *(name for _, name in receiver.datasets), *receiver.patterns]
        names[receiver.id] = receiver_urls.shown(receiver.to)
        if wanted:
            names[receiver.id] += f" (for {wanted[0]!r})"
    return names


def messages_of(db: Db, incident_ids: Collection[int]) -> list[Message]:
    db.require_every_dag()
    return [Message(*row) for row in db.lookup(select(t.messages).where(among(t.messages.c.incident_id)), incident_ids)]


def unsent(db: Db) -> list[Message]:
    db.require_every_dag()
    return [Message(*row) for row in db.rows(select(t.messages).where(t.messages.c.is_sent == false()))]


def last_round(db: Db) -> LastRound:
    row = db.first(select(t.alert_rounds))
    return LastRound(*row[1:]) if row else LastRound()
