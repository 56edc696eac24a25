"""Share a task's connection to its supervisor, on Airflow 3, without ever disturbing it.

The connection carries one request and then its answer, and nothing checks whose answer arrives. Work of ours that is
cut off in between would leave its answer for the task. So:

- Requests take turns under a lock. Airflow has one from 3.2 on, and gets one here before that.
- A thread that is out of time finishes the request that it is in, and may start no other.
- A fork can be killed at any moment, so it gets a connection of its own. The task's process passes its requests on.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import cache
from typing import Any, TypeVar

from contrail.capture.patching import Function, when_imported, wrap
from contrail.support import time_limit

T = TypeVar("T")

_PAUSES = ("DeferTask", "RescheduleTask", "AwaitInputTask")
_LENGTH_BYTES = 4


class _OutOfTime(SystemExit):
    """Ends a thread quietly. Airflow would take an ordinary error for a reason to try again."""


class _Permit:
    """The right of some work to make requests, until it is withdrawn."""

    def __init__(self) -> None:
        self.is_valid = True
        self.in_request = threading.RLock()

    def withdraw(self) -> None:
        self.is_valid = False
        if not _is_in_fork:  # there a request that is left open harms nobody
            with self.in_request:
                pass


_permits: ContextVar[tuple[_Permit, ...]] = ContextVar("contrail_permits", default=())
_next_fork: "ContextVar[_ForkConnection | None]" = ContextVar("contrail_next_fork", default=None)
_turns = threading.RLock()
_is_in_fork = False


@cache
def attach() -> None:
    _wrap_send(_taking_turns)
    os.register_at_fork(after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)


def within(seconds: float, function: Callable[[], T]) -> T:
    """Like `time_limit.within`, for a function that may ask Airflow for a connection, a variable or an XCom."""
    permit = _Permit()
    try:
        return time_limit.within(seconds, lambda: _run_with(permit, function))
    finally:
        permit.withdraw()


def isolate(start: Callable[[Function], T], function: Callable[[], object]) -> T:
    """Have `start` run the function in a fork or a thread, which it may then kill or leave behind."""
    permit = _Permit()
    connection = _ForkConnection() if is_connected() else None
    token = _next_fork.set(connection)
    try:
        return start(lambda: _run_with(permit, function))
    finally:
        _next_fork.reset(token)
        permit.withdraw()
        if connection:
            connection.close()


def is_connected() -> bool:
    """Not so on Airflow 2, in Airflow's services, and under `airflow dags test`."""
    return isinstance(getattr(_line(), "socket", None), socket.socket)


def request(kind: str, **fields: object) -> Any:
    message = getattr(sys.modules["airflow.sdk.execution_time.comms"], kind)
    return _line().send(message(**fields))


def before_pausing(finish: Callable[[], None]) -> None:
    """Call `finish` before Airflow hears that a task is deferred or rescheduled.

    Airflow fails a task that is due again while its process still runs, so the time must not be spent afterwards.
    """

    def finishing(send: Function) -> Function:
        def send_finished(line: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
            if type(msg).__name__ in _PAUSES:
                started = time.monotonic()
                finish()
                if isinstance(getattr(msg, "reschedule_date", None), datetime):
                    msg.reschedule_date += timedelta(seconds=time.monotonic() - started)
            return send(line, msg, *args, **kwargs)

        return send_finished

    attach()  # first, so that `finish` runs before the request takes its turn
    _wrap_send(finishing)


def before_succeeding(prepare: Callable[[], None]) -> None:
    """Call `prepare` before Airflow hears of a task's success, and starts the next tasks. Listeners hear later."""

    def preparing(send: Function) -> Function:
        def send_prepared(line: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
            if type(msg).__name__ == "SucceedTask":
                prepare()
            return send(line, msg, *args, **kwargs)

        return send_prepared

    attach()
    _wrap_send(preparing)


def _line() -> Any:
    return getattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS", None)


def _wrap_send(make_wrapper: Callable[[Function], Function]) -> None:
    def wrap_in(comms: Any) -> None:
        wrap(getattr(comms, "CommsDecoder", None), "send", make_wrapper)

    when_imported("airflow.sdk.execution_time.comms", wrap_in)


def _run_with(permit: _Permit, function: Callable[[], T]) -> T:
    token = _permits.set((*_permits.get(), permit))
    try:
        return function()
    finally:
        _permits.reset(token)


@contextmanager
def _permitted(permits: tuple[_Permit, ...]) -> Iterator[None]:
    if not permits:
        yield
        return
    with permits[0].in_request, _permitted(permits[1:]):
        if not permits[0].is_valid:
            raise _OutOfTime
        yield


def _taking_turns(send: Function) -> Function:
    def send_in_turn(line: Any, *args: Any, **kwargs: Any) -> Any:
        with _permitted(_permits.get()):
            if hasattr(line, "_thread_lock"):
                return send(line, *args, **kwargs)
            with _turns:
                return send(line, *args, **kwargs)

    return send_in_turn


class _ForkConnection:
    def __init__(self) -> None:
        self._tasks_end, self._forks_end = socket.socketpair()
        self._thread = threading.Thread(target=self._pass_requests_on, name="contrail", daemon=True)

    def serve(self) -> None:
        self._forks_end.close()
        self._thread.start()

    def use(self) -> None:
        self._tasks_end.close()
        line = _line()
        self._shared = line.socket  # kept open, so that no other file takes the place of standard input
        line.socket = self._forks_end
        if hasattr(line, "_thread_lock"):  # a thread of the task's may have held it
            line._thread_lock = threading.Lock()

    def close(self) -> None:
        """Returns once the supervisor has answered the request that it may be working on."""
        with suppress(OSError):
            self._tasks_end.shutdown(socket.SHUT_RDWR)
        if self._thread.is_alive():
            self._thread.join()
        self._tasks_end.close()
        self._forks_end.close()

    def _pass_requests_on(self) -> None:
        line = _line()
        with suppress(OSError, EOFError):
            while True:
                request = _read_message(self._tasks_end)
                with getattr(line, "_thread_lock", _turns):
                    line.socket.setblocking(True)
                    line.socket.sendall(request)
                    answer = _read_message(line.socket)
                self._tasks_end.sendall(answer)


def _read_message(connection: socket.socket) -> bytes:
    """A message with the length that stands before it."""
    length = _read(connection, _LENGTH_BYTES)
    return length + _read(connection, int.from_bytes(length, "big"))


def _read(connection: socket.socket, size: int) -> bytes:
    received = bytearray()
    while len(received) < size:
        chunk = connection.recv(min(size - len(received), 1 << 20))
        if not chunk:
            raise EOFError
        received += chunk
    return bytes(received)


def _after_fork_in_parent() -> None:
    connection = _next_fork.get()
    if connection:
        _next_fork.set(None)
        connection.serve()


def _after_fork_in_child() -> None:
    global _turns, _is_in_fork
    _turns = threading.RLock()
    connection = _next_fork.get()
    if connection:
        _next_fork.set(None)
        _is_in_fork = True
        connection.use()
