"""Keep a note about an object of the task's for as long as that object lives."""

import weakref
from functools import partial
from typing import Any, Generic, TypeVar

T = TypeVar("T")

key_of = object.__hash__
"""It comes from the address, as `id` does, but raises no audit event."""


class WeakMap(Generic[T]):
    """The standard library's weak containers clean up in Python code. A signal handler may run there, and Python then
    drops what it raises. This one cleans up in C, and never calls an object's own `__hash__` or `__eq__`.
    """

    def __init__(self) -> None:
        self.entries: dict[int, tuple[weakref.ref[Any], T]] = {}

    def __setitem__(self, owner: object, value: T) -> None:
        forget = partial(self.entries.pop, key_of(owner))
        self.entries[key_of(owner)] = (weakref.ref(owner, forget), value)

    def get(self, owner: object) -> T | None:
        entry = self.entries.get(key_of(owner))
        return None if entry is None else entry[1]

    def owners(self) -> list[Any]:
        alive = [reference() for reference, _ in self.entries.copy().values()]
        return [owner for owner in alive if owner is not None]
