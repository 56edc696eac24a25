"""The hooks that a blocking driver written in Python needs. A probe only says how to read its calls."""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from contrail.capture import recorder
from contrail.capture.databases.base import ANSWER_SECONDS
from contrail.capture.databases.watch import Watch
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, wrap
from contrail.capture.probes.databases import connections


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


def start_watch(connection: Any, watch: Watch) -> None:
    connection._contrail = watch
    watch.database.prepare()


def on_connect(target: str, watch_for: Callable[[Call], Watch]) -> Hook:
    """For the `__init__` of a connection class. A connection is watched even if it is opened before the task begins."""

    def make_wrapper(initialise: Function) -> Function:
        def initialise_watched(connection: Any, *args: Any, **kwargs: Any) -> None:
            connection._contrail = None
            initialise(connection, *args, **kwargs)
            if not recorder.is_paused():
                del vars(connection)["_contrail"]  # should the next step fail, its first use tells of that
                with recorder.guarded("watching a connection"):
                    start_watch(connection, watch_for(Call((connection, *args), kwargs, None)))

        return initialise_watched

    return wrap(target, make_wrapper)


def watch_at_first_use(connection: Any, watch_late: Callable[[Any], Watch | None]) -> Watch | None:
    """For a connection that may have been opened before the probes were attached, as `airflow dags test` allows."""
    if not hasattr(connection, "_contrail") and recorder.active() and connections.is_the_tasks(connection):
        with recorder.guarded("watching a connection"):
            if watch := watch_late(connection):
                start_watch(connection, watch)
    return watch_of(connection)


def marking_the_run(driver: str, scope: str) -> Callable[[Any], None]:
    """A `watch_late` for a driver whose connections do not tell which database they lead to."""

    def mark(connection: Any) -> None:
        if recorder.current:
            recorder.current.gap(connections.OPENED_EARLY, "connection", driver, [scope])

    return mark


def on_statement(
    target: str,
    sql_of: Callable[[Call], str],
    outcome_of: Callable[[Call], Ran],
    watch_late: Callable[[Any], Watch | None],
) -> Hook:
    """For a connection's method that sends SQL."""

    def make_wrapper(send: Function) -> Function:
        def send_watched(*args: Any, **kwargs: Any) -> Any:
            watch = watch_of(args[0]) or watch_at_first_use(args[0], watch_late)
            if watch is None or recorder.is_paused():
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
