"""Attach to a native class itself, where no subclass can take its place.

A subclass would miss the objects that native code makes, those made earlier, and the task's own subclasses.
"""

import gc
import inspect
from collections.abc import Callable
from typing import Any

from contrail.capture import patching
from contrail.capture.patching import Function

_IMMUTABLE_TYPE = 1 << 8


def is_native(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE_TYPE)


def wrap_method(cls: type, name: str, make_wrapper: Callable[[Function], Function]) -> None:
    """In any class, native or not."""

    def attach(owner: type, name: str) -> None:
        patching.wrap(owner, name, make_wrapper)

    if is_native(cls):
        attach_in_place(cls, name, attach)
    else:
        attach(cls, name)


def wrap_setter(native: type, name: str, make_wrapper: Callable[[Function], Function]) -> None:
    def attach(owner: type, name: str) -> None:
        attribute = vars(owner)[name]
        setattr(owner, name, property(attribute.__get__, make_wrapper(attribute.__set__), attribute.__delete__))

    attach_in_place(native, name, attach)


def attach_in_place(native: type, name: str, attach: Callable[[Any, str], None]) -> None:
    """Wrap an ordinary method of an immutable class. This does not work for one such as `__init__`.

    It does what CPython tells a C extension to do: change the class's dictionary, and then call `PyType_Modified`.
    """
    import ctypes

    members = {"__module__": native.__module__, name: inspect.getattr_static(native, name)}
    holder = type(native.__name__, (), members)
    attach(holder, name)
    (dictionary,) = gc.get_referents(vars(native))
    dictionary[name] = vars(holder)[name]
    # Our own prototype, as the one in `ctypes.pythonapi` is shared with the task.
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(native)
