"""What the probes remember about the task's connections."""

from typing import Generic, TypeVar

from contrail.capture import recorder
from contrail.capture.weak_map import WeakMap, key_of

OPENED_EARLY = "used a connection that was opened before Contrail could watch it"

T = TypeVar("T")


class Notes(Generic[T]):
    """A note for each object, which keeps none of them alive.

    Some native objects allow no weak reference. Their notes go by address, and a later object may get the same
    address, so a probe discards the note when such an object is opened or closed.
    """

    def __init__(self) -> None:
        self._weak: WeakMap[T] = WeakMap()
        self.by_address: dict[int, T] = {}
        """By `key_of`, for a look that costs no call."""

    def __setitem__(self, owner: object, note: T) -> None:
        if type(owner).__weakrefoffset__:
            self._weak[owner] = note
        else:
            self.by_address[key_of(owner)] = note

    def get(self, owner: object) -> T | None:
        if type(owner).__weakrefoffset__:
            return self._weak.get(owner)
        return self.by_address.get(key_of(owner))

    def discard(self, owner: object) -> None:
        self.by_address.pop(key_of(owner), None)


unwatched: Notes[bool] = Notes()
"""The connections that are not the task's: Airflow's to its own database, and Contrail's."""


def opened(connection: object) -> None:
    unwatched.discard(connection)
    if recorder.is_paused():
        unwatched[connection] = True


def is_the_tasks(connection: object) -> bool:
    """For a connection that has no watch yet."""
    return not recorder.is_paused() and not unwatched.get(connection)
