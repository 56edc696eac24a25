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
_WORDS_BEFORE_FLAGS = 19
"""In C's `PyTypeObject`, after the header that every object has."""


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


def _wrapped(native: type, name: str, attach: Callable[[Any, str], None]) -> Any:
    members = {"__module__": native.__module__, name: inspect.getattr_static(native, name)}
    holder = type(native.__name__, (), members)
    attach(holder, name)
    return vars(holder)[name]


def attach_to_slot(native: type, name: str, attach: Callable[[Any, str], None]) -> None:
    """Wrap a method such as `__iter__` of an immutable class, which Python calls without a look at its dictionary.

    Only an assignment to the class tells Python of the new method, so the class is mutable for that moment.
    """
    import ctypes

    wrapper = _wrapped(native, name, attach)
    offset = object.__basicsize__ + _WORDS_BEFORE_FLAGS * ctypes.sizeof(ctypes.c_void_p)
    flags = ctypes.c_ulong.from_address(id(native) + offset)
    if flags.value != native.__flags__:
        raise LookupError("This Python lays out its classes in another way.")
    flags.value &= ~_IMMUTABLE_TYPE
    try:
        setattr(native, name, wrapper)
    finally:
        flags.value |= _IMMUTABLE_TYPE


def attach_in_place(native: type, name: str, attach: Callable[[Any, str], None]) -> None:
    """Wrap an ordinary method of an immutable class. This does not work for one such as `__init__`.

    It does what CPython tells a C extension to do: change the class's dictionary, and then call `PyType_Modified`.
    """
    import ctypes

    (dictionary,) = gc.get_referents(vars(native))
    dictionary[name] = _wrapped(native, name, attach)
    # Our own prototype, as the one in `ctypes.pythonapi` is shared with the task.
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(native)
