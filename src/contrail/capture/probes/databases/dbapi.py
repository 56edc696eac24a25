"""The hooks that a blocking driver written in Python needs. A probe only says how to read its calls."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from contrail.capture import recorder
from contrail.capture.databases.base import ANSWER_SECONDS, Database
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, observe, wrap
from contrail.capture.recording import Recording


class Ran(NamedTuple):
    """What a statement that succeeded has done."""

    rows: int | None
    in_transaction: bool
    """Whether its writes wait for a commit."""


@contextmanager
def time_limit(connection: Any) -> Iterator[None]:
    """Bound a question of ours on a socket of the task's. Once an answer is overdue, the socket is of no more use."""
    users_limit, started = connection.gettimeout(), time.monotonic()
    connection.settimeout(ANSWER_SECONDS)
    try:
        yield
    except Exception:
        if time.monotonic() - started >= ANSWER_SECONDS:
            connection.shutdown(socket.SHUT_RDWR)
        raise
    finally:
        connection.settimeout(users_limit)


def watch_of(connection: Any) -> Watch | None:
    watch: Watch | None = getattr(connection, "_contrail", None)
    return watch


def on_connect(target: str, database_of: Callable[[Call], Database]) -> Hook:
    """For the `__init__` of a connection class."""

    def connected(recording: Recording, call: Call) -> None:
        database = database_of(call)
        call.args[0]._contrail = Watch(database)
        database.prepare()

    return observe(target, connected)


def on_statement(target: str, sql_of: Callable[[Call], str], outcome_of: Callable[[Call], Ran]) -> Hook:
    """For a connection's method that sends SQL."""

    def make_wrapper(send: Function) -> Function:
        def send_watched(*args: Any, **kwargs: Any) -> Any:
            watch = watch_of(args[0])
            if watch is None or not recorder.active():
                return send(*args, **kwargs)
            try:
                result = send(*args, **kwargs)
            except BaseException as error:
                watch.failed(error, _read(sql_of, Call(args, kwargs, None)), (args[2:], kwargs))
                raise
            call = Call(args, kwargs, result)
            sql, outcome = _read(sql_of, call), _read(outcome_of, call)
            if sql is not None and outcome is not None:
                watch.executed(sql, outcome.rows, outcome.in_transaction, (args[2:], kwargs))
            return result

        return send_watched

    return wrap(target, make_wrapper)


def _read(reader: Function, call: Call) -> Any:
    with recorder.guarded("watching a statement"):
        return reader(call)
    return None
