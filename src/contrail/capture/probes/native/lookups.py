"""Hear when one name in a module is looked up, at no cost to other code and with no change to its value.

The name's key in the module's dictionary is replaced by an equal one of a subclass of `str`. Python then calls that
key's `__eq__` to find the name, whether for a global, an attribute or a `from` import. Tracing would tell the same, but
slows all code, and a process has room for only one profiler or debugger.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

Listener = Callable[[FrameType | None], None]
"""Gets the frame that looks the name up."""


class Key(str):
    """One that is silent."""

    __slots__ = ("listener",)
    listener: Listener

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)

    def listen(self, listener: Listener) -> None:
        self.listener = listener
        self.__class__ = _HeardKey

    def silence(self) -> None:
        self.__class__ = Key


class _HeardKey(Key):
    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        is_equal = str.__eq__(self, other)
        if is_equal is True:
            self.listener(sys._getframe().f_back)
        return is_equal

    def __hash__(self) -> int:
        """A name that `dir` gave is this very key, which is found without a comparison."""
        self.listener(sys._getframe().f_back)
        return str.__hash__(self)


def key_in(namespace: dict[str, Any], name: str) -> Key:
    """Put a key in the place of a name, which is as iterating over the namespace gives it."""
    if isinstance(name, Key):
        return name
    key = Key(name)
    namespace.update(zip([key], map(namespace.pop, [name]), strict=True))  # all in C, so no thread finds it missing
    return key
