"""Statements that a service runs in the background. One counts only once it is known to have succeeded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from contrail.capture import recorder
from contrail.capture.databases.base import Database
from contrail.capture.databases.watch import Watch
from contrail.capture.recording import Recording

UNFINISHED = "started a statement that was not seen to finish"
LAST_LOOK_SECONDS = 4


class Awaited(NamedTuple):
    watch: Watch
    texts: Sequence[str]
    parameters: object = None
    has_succeeded: Callable[[], bool | None] | None = None
    """Asks the service, if the task has not by its end. It gives None for a statement that is still running."""


def start(recording: Recording, key: object, statement: Awaited) -> None:
    recording.awaited[key] = statement


def finish(recording: Recording, key: object, *, has_succeeded: bool, rows: int | None = None) -> bool:
    """Tells whether it was this task that started it."""
    statement: Awaited | None = recording.awaited.get(key)
    if statement is None:
        return key in recording.awaited
    recording.awaited[key] = None
    with recorder.resumed():
        for sql in statement.texts:
            if has_succeeded:
                statement.watch.executed(sql, rows, False, statement.parameters)
            else:
                statement.watch.failed(Exception(), sql, statement.parameters)
    return True


def _settle(recording: Recording) -> None:
    """At the end of a task, or of one of its processes."""
    outcomes: dict[object, bool | None] = {}
    waiting: dict[object, Awaited] = {key: each for key, each in recording.awaited.items() if each}

    def look() -> None:
        for key, statement in waiting.items():
            outcomes[key] = statement.has_succeeded() if statement.has_succeeded else None

    if not waiting:
        return
    from contrail.support import time_limit  # which most child processes never need

    with recorder.paused(), suppress(Exception):
        time_limit.within(LAST_LOOK_SECONDS, look)
    for key, statement in waiting.items():
        outcome = outcomes.get(key)
        if outcome is None:
            recording.awaited[key] = None
            _leave_unfinished(statement, recording)
        else:
            finish(recording, key, has_succeeded=outcome)


def _leave_unfinished(statement: Awaited, recording: Recording) -> None:
    """As in a transaction that never commits, what it reads counts and what it writes does not."""
    known = statement.watch.database
    recording.add(known.gap(UNFINISHED, "elsewhere", also_reaches=["s3://"]))
    unasked = Watch(Database(known.namespace, known.dialect, known.defaults))
    with recorder.resumed():
        for sql in statement.texts:
            unasked.executed(sql, None, True, statement.parameters)


recorder.settlers.append(_settle)
