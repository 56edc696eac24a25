"""Let one process at a time record incidents. The store's writers wait only for its short transactions."""

import contextlib
import time
from collections.abc import Iterator

from contrail.model import times
from contrail.store import Store, alerting
from contrail.store.database.db import Db
from contrail.store.read import alerts
from contrail.store.read.alerts import LastRound
from contrail.support.errors import ContrailError

_HOLD = 2 * times.MINUTE
"""After this long without a write, the holder is taken to be dead."""
_POLL_SECONDS = 0.2


class TurnLostError(ContrailError):
    """Another process has taken over, and will record all that this one would have."""


class Turn:
    def __init__(self, store: Store, state: LastRound) -> None:
        self.store = store
        self.state = state

    @contextlib.contextmanager
    def write(self, *, is_last: bool = False) -> Iterator[Db]:
        """It also saves `state`."""
        with self.store.write() as db:
            if alerts.last_round(db).number != self.state.number:
                raise TurnLostError("another process has taken over this round of alerts")
            yield db
            self.state = self.state._replace(held_until=0 if is_last else times.now() + _HOLD)
            alerting.save_round(db, self.state)


def take(store: Store, wait_seconds: float) -> Turn | None:
    """None if another process holds it for all that time."""
    deadline = time.monotonic() + wait_seconds
    while True:
        with store.write() as db:
            last = alerts.last_round(db)
            if last.held_until <= times.now():
                state = last._replace(number=last.number + 1, held_until=times.now() + _HOLD)
                alerting.save_round(db, state)
                alerting.take_changed(db)
                return Turn(store, state)
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_SECONDS)
