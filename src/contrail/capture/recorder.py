"""The recording that is running in this process, and the guards that keep Contrail's faults from the task."""

import logging
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ContextDecorator
from contextvars import ContextVar
from types import TracebackType

from contrail.capture import busy
from contrail.capture.recording import Recording
from contrail.model.gaps import ANYWHERE, GapKind

log = logging.getLogger("contrail")

current: Recording | None = None
settlers: list[Callable[[Recording], None]] = []
"""Each takes in what still waits at a process's end. A module adds its own, so that a child loads none that it does
not use. An import at the exit would also make Python forget that it was interrupted."""
_paused = ContextVar("contrail_paused", default=False)


def active() -> Recording | None:
    """Where to report to, unless nothing is being recorded or this code is not the user's."""
    return None if current is None or _paused.get() else current


def gap(reason: str, kind: GapKind = "fault", subject: str | None = None, systems: Iterable[str] = (ANYWHERE,)) -> None:
    """Mark the run as partly observed, from code that no guard surrounds."""
    if active() and current:
        with guarded("marking a run"):
            current.gap(reason, kind, subject, systems)


def is_paused() -> bool:
    return _paused.get()


class paused(ContextDecorator):
    """Leave unrecorded what happens inside, such as an XCom backend's own storage."""

    def __init__(self, pause: bool = True) -> None:
        self._pause = pause

    def __enter__(self) -> None:
        self._token = _paused.set(self._pause)

    def __exit__(self, *error: object) -> None:
        _paused.reset(self._token)

    def _recreate_cm(self) -> "paused":
        """As a decorator, each call needs a token of its own."""
        return paused(self._pause)


def resumed() -> AbstractContextManager[None]:
    """Let guarded code report through a watch, as a driver does."""
    return paused(False)


class Interrupted(BaseException):
    """Ends a long piece of our work early, so that what a signal handler has raised reaches the task."""


class contained:
    """Run Contrail's own work unrecorded. An error in it marks the run as partly observed, and goes no further.

    What is not an `Exception`, such as a task's time-out, belongs to the task and passes.
    """

    __slots__ = ("_stage", "_token")

    def __init__(self, stage: str) -> None:
        self._stage = stage

    def __enter__(self) -> None:
        self._token = _paused.set(True)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        try:
            return error is not None and _absorb(self._stage, error, traceback)
        finally:
            _paused.reset(self._token)


class guarded(contained):
    """As `contained`, for short work in the midst of the task's own code. Its signal handlers and forks wait."""

    __slots__ = ()

    def __enter__(self) -> None:
        busy.enter()
        self._token = _paused.set(True)

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        try:
            return error is not None and _absorb(self._stage, error, traceback)
        finally:
            _paused.reset(self._token)
            busy.leave()


def _absorb(stage: str, error: BaseException, traceback: TracebackType | None) -> bool:
    if isinstance(error, Exception):
        _report_fault(stage, error, traceback)
    return isinstance(error, Exception | Interrupted)


def _report_fault(stage: str, error: Exception, traceback: TracebackType | None) -> None:
    # The error's own text may quote the user's data, so only its type and place are told.
    reason = f"Contrail failed in {stage} ({type(error).__name__})"
    try:
        if current is not None:
            current.gap(reason)
            if reason in current.logged_faults:
                return
            current.logged_faults.add(reason)
        while traceback and traceback.tb_next:
            traceback = traceback.tb_next
        if traceback:
            place = f"{traceback.tb_frame.f_code.co_filename}:{traceback.tb_lineno}"
            log.warning("%s at %s. The task goes on, but its lineage may be incomplete.", reason, place)
    except Exception:
        return
