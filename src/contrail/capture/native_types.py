"""Attach to native classes whose objects only native code makes, so that no subclass can take their place."""

import gc
import inspect
from collections.abc import Callable
from typing import Any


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
