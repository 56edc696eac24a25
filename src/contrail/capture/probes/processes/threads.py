"""Work that moves to a thread pool, and time-outs that one thread raises in another."""

import sys
from typing import Any

from contrail.capture import busy, recorder, signals
from contrail.capture.patching import Function
from contrail.capture.probe import Hook, Probe, wrap


def _keeping_pause(submit: Function) -> Function:
    """Paused work stays paused in a pool, as an XCom backend's uploads must."""

    def submit_paused(executor: Any, function: Function, /, *args: Any, **kwargs: Any) -> Any:
        return submit(executor, recorder.paused()(function) if recorder.is_paused() else function, *args, **kwargs)

    return submit_paused


def _wrap_raising_in_threads(ctypes: Any, name: str) -> None:
    """stopit and dramatiq end a thread's work so. Inside a guard, their exception would pass for a fault of ours."""
    api = getattr(ctypes, name)
    original = api.PyThreadState_SetAsyncExc

    class Waiting(api._FuncPtr):  # type: ignore[misc, name-defined]
        _flags_ = api._FuncPtr._flags_
        _restype_ = api._FuncPtr._restype_

        def __call__(self, thread: Any, *args: Any) -> Any:
            with busy.other_threads_held():
                signals.note_interruption(sys._current_frames().get(getattr(thread, "value", thread)))
                return super().__call__(thread, *args)

    waiting = Waiting((original.__name__, api))
    waiting.__name__, waiting.restype = original.__name__, original.restype
    if original.argtypes:
        waiting.argtypes = original.argtypes
    api.PyThreadState_SetAsyncExc = waiting


PROBE = Probe(
    [
        wrap("concurrent.futures.thread:ThreadPoolExecutor.submit", _keeping_pause),
        Hook("ctypes:pythonapi", _wrap_raising_in_threads),
    ]
)
