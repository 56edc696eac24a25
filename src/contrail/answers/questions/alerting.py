"""How the sending of alerts is going."""

from typing import TypedDict

from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import alerts


class ReceiverState(TypedDict):
    """`to` is the URL with its variables. `error` tells why the messages that are `waiting` were not taken."""

    to: str
    waiting: int
    error: str | None


class AlertingReply(TypedDict):
    receivers: list[ReceiverState]
    last_round: str | None


def alerting(db: Db) -> AlertingReply:
    """The receivers of alerts, the messages that wait for each, and when the last round was made."""
    unsent = alerts.unsent(db)
    receivers: list[ReceiverState] = []
    for key, url in {receiver.id: receiver.to for receiver in alerts.receivers(db)}.items():
        own = [message for message in unsent if message.receiver_id == key]
        error = next((message.error for message in own if message.error), None)
        receivers.append({"to": url, "waiting": len(own), "error": error})
    return {"receivers": receivers, "last_round": format_time(alerts.last_round(db).ended_at)}
