"""One round of alerts."""

from typing import TypedDict

from contrail.alerts import recording, sending
from contrail.alerts.sending import Failure
from contrail.store import Store
from contrail.store.read import alerts, incidents


class RoundReply(TypedDict):
    """`open` counts incidents. `sent` counts messages, and `failures` has the receivers that took none."""

    open: int
    receivers: int
    sent: int
    failures: list[Failure]


def make_round(store: Store, *, unattended: bool = False) -> RoundReply:
    """An `unattended` one will be followed by more, so it leaves to them whatever had better wait."""
    recording.record(store, unattended=unattended)
    sent, failures = sending.send_waiting(store, unattended=unattended)
    with store.read() as db:
        receivers = {receiver.id for receiver in alerts.receivers(db)}
        return {"open": incidents.count_open(db), "receivers": len(receivers), "sent": sent, "failures": failures}
