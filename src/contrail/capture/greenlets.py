"""Under gevent, waiting for a database lets other greenlets run, and they may throw a time-out into this one.

In the middle of a question of ours, that would leave the task's connection with an unread answer.
"""

import contextvars
import functools
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from contrail.capture import busy, recorder

T = TypeVar("T")


def uninterrupted(seconds: float, work: Callable[[], T]) -> T:
    """Do the work, under a guard. What is thrown meanwhile reaches the task once the guard has ended."""
    monkey = sys.modules.get("gevent.monkey")
    if monkey is None or not monkey.is_module_patched("socket"):
        return work()
    gevent = sys.modules["gevent"]
    worker = gevent.spawn(contextvars.copy_context().run, _outcome_of, work)
    deadline = time.monotonic() + seconds
    while not worker.ready() and time.monotonic() < deadline:
        try:
            worker.join(deadline - time.monotonic())
        except BaseException as thrown:
            busy.postpone(functools.partial(_raise_in, gevent.getcurrent(), thrown))
    if not worker.ready():
        worker.kill(TimeoutError)
    result: T
    result, error = worker.get()
    if error:
        raise error
    return result


def _outcome_of(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """gevent would print an error that ends a greenlet."""
    try:
        return work(), None
    except Exception as error:
        return None, error


def _raise_in(greenlet: Any, thrown: BaseException) -> None:
    if sys.modules["gevent"].getcurrent() is greenlet and not recorder.is_paused():
        raise thrown
    busy.postpone(functools.partial(_raise_in, greenlet, thrown))
