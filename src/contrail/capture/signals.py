"""Keep the task's signal handlers out of Contrail's own work.

Python runs a handler between any two steps of the main thread. In the middle of our work, what it raises could be
taken for a fault of ours and swallowed, and what it reads and writes would not be recorded. So each handler is wrapped,
and waits until the guard ends. The task still gets its own handlers back from `signal.signal` and `signal.getsignal`.
"""

import _signal  # `signal` looks its functions up here on each call
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

from contrail.capture import busy, recorder

INTERRUPTED = "a time-out or a signal interrupted a call that was being watched"

_CAPTURE_FOLDER = os.path.dirname(__file__) + os.sep

_interruptible_depth = ContextVar("contrail_interruptible_depth", default=0)


class _Handler:
    def __init__(self, users: Callable[[int, FrameType | None], Any]) -> None:
        self.users = users

    def __call__(self, number: int, frame: FrameType | None) -> None:
        depth = busy.depth()
        if not depth:
            self._run(number, frame)
        elif depth == _interruptible_depth.get():
            self._interrupt(number, frame)
        else:
            busy.postpone(functools.partial(self, number, frame))

    def _run(self, number: int, frame: FrameType | None) -> None:
        try:
            self.users(number, frame)
        except BaseException:
            note_interruption(frame)
            raise

    def _interrupt(self, number: int, frame: FrameType | None) -> None:
        try:
            with recorder.resumed():
                self._run(number, frame)
        except BaseException as error:
            _interruptible_depth.set(0)
            busy.postpone(functools.partial(_raise_outside, error))
            raise recorder.Interrupted from None


def _raise_outside(error: BaseException) -> None:
    if not busy.depth():
        raise error
    busy.postpone(functools.partial(_raise_outside, error))


def note_interruption(frame: FrameType | None) -> None:
    """A probe that is cut off cannot tell whether its call took effect."""
    while frame and not frame.f_code.co_filename.startswith(_CAPTURE_FOLDER):
        frame = frame.f_back
    if (frame or busy.depth()) and recorder.current:
        with recorder.guarded("watching a signal"):
            recorder.current.gap(INTERRUPTED)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let handlers run during a part of a guard's work that may take long. If one raises, the guard ends early."""
    token = _interruptible_depth.set(busy.depth())
    try:
        busy.run_postponed()
        yield
    finally:
        _interruptible_depth.reset(token)


def wrap_handlers() -> None:
    """Wrap the handlers that are set, and those that will be."""
    set_handler, get_handler = _signal.signal, _signal.getsignal

    @functools.wraps(set_handler)
    def signal(number: int, handler: Any, /) -> Any:
        return _unwrapped(set_handler(number, _Handler(handler) if callable(handler) else handler))

    @functools.wraps(get_handler)
    def getsignal(number: int, /) -> Any:
        return _unwrapped(get_handler(number))

    _signal.signal, _signal.getsignal = signal, getsignal
    for number in range(1, _signal.NSIG):
        if callable(get_handler(number)):
            with suppress(ValueError):  # only the main thread may set handlers
                signal(number, get_handler(number))


def _unwrapped(handler: Any) -> Any:
    return handler.users if isinstance(handler, _Handler) else handler
