"""Calls through ctypes. Each loaded library has a class of functions, whose calls can be heard."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from contrail.capture import callers
from contrail.capture.probe import is_within
from contrail.capture.probes.native import packages, use

_HARMLESS = frozenset({"malloc_trim", "mallopt", "prctl", "getpid", "gettid", "sched_getcpu", "fflush", "strlen"})
_WORK_ON_MEMORY = ("ctypes", "multiprocessing.sharedctypes", "uuid")


def listen(survey: Callable[[], None]) -> None:
    ctypes = sys.modules.get("ctypes")
    if ctypes is None or not hasattr(ctypes, "memset"):  # or it is still being imported
        return
    own = (ctypes.pythonapi._FuncPtr, type(ctypes.memmove), type(ctypes.memset))
    for kind in ctypes._CFuncPtr.__subclasses__():
        if kind not in own and "__call__" not in vars(kind):
            _listen_to(kind, ctypes._CFuncPtr.__call__, survey)


def _listen_to(kind: Any, call: Callable[..., Any], survey: Callable[[], None]) -> None:
    def silence() -> None:
        with suppress(AttributeError):  # another thread was first
            del kind.__call__

    sensor = use.Sensor([packages.CTYPES], silence, survey)

    def call_heard(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        is_harmless = vars(function).get("__name__") in _HARMLESS
        if not is_harmless and not (caller and is_within(callers.module_of(caller), _WORK_ON_MEMORY)):
            sensor.reached(caller)
        return call(function, *args, **kwargs)

    kind.__call__ = call_heard
