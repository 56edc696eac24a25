"""How the sending of alerts is going."""

from typing import TypedDict

from contrail.model import receiver_urls
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read import alerts
from contrail.support.errors import ContrailError


class ReceiverState(TypedDict):
    """`to` has only the URL's scheme and host. `error` tells why it takes no messages. Some may be `waiting`."""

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
    stated = alerts.receivers(db)
    names = alerts.shown_names(stated)
    for key, url in {receiver.id: receiver.to for receiver in stated}.items():
        own = [message for message in unsent if message.receiver_id == key]
        error = next((message.error for message in own if message.error), None)
        receivers.append({"to": names[key], "waiting": len(own), "error": error or _fault_in(url)})
    return {"receivers": receivers, "last_round": format_time(alerts.last_round(db).ended_at)}


def _fault_in(url: str) -> str | None:
    """With the variables of the process that answers, which is the server where there is one. Nothing is sent."""
    try:
        receiver_urls.service(url)
    except ContrailError as error:
        return str(error)
    return None
