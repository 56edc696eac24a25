"""Rows that go from `fetchall` into `executemany` untouched, and so keep the lineage of their query.

They escape all the same, since the program may do anything else with them too. No row is held.
"""

import re
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.databases import fills, watch
from contrail.capture.frames import loads, traces
from contrail.capture.frames.results import Fetched
from contrail.capture.frames.traces import Trace
from contrail.capture.patching import Function
from contrail.capture.recording import Recording
from contrail.capture.weak_map import key_of

MAX_LISTS = 100
"""How many of the latest lists of rows are known again."""

_PLACEHOLDER = r"\s*(?:\?|%s)\s*"
_VALUES_IN_ORDER = re.compile(rf"\bVALUES\s*(?:%s|\((?:{_PLACEHOLDER},)*{_PLACEHOLDER}\))(?!\s*,)", re.IGNORECASE)


def take_result(recording: Recording, names: Sequence[object]) -> Fetched | None:
    """A cursor does not tell its query, so that must be the only one with these names that may be waiting."""
    waiting: deque[Fetched | None] = recording.unfetched_rows.get(threading.get_ident(), deque())
    own = [each for each in waiting if each is None or each.has_labels(names)]
    if not own:
        return None
    others = [each for each in watch.repeated_results() if each is None or each.has_labels(names)]
    is_sure = all(each == own[0] for each in (*own, *others))
    for each in own:
        waiting.remove(each)
    if not is_sure:  # and nobody knows which of them are still waiting
        waiting += [Fetched(tuple(map(str, names)), traces.unknown(len(names)))] * (len(own) - 1)
    return own[0] if is_sure else None


def _names_of(cursor: Any) -> list[str]:
    with suppress(Exception):  # a driver may have dropped its result with the last row
        return [column[0] for column in cursor.description or ()]
    return []


def _fingerprint(rows: Any) -> tuple[int, int] | None:
    """The very same rows in the same order. Later ones may get their addresses, so some values count too."""
    if not (isinstance(rows[0], tuple) or type(rows[0]).__name__ == "Row"):  # others may be changed in place
        return None
    cells = [cell for row in (rows[0], rows[-1]) for cell in row if type(cell) in (str, int, float)]
    return hash(tuple(map(key_of, rows))), hash(tuple(cell for cell in cells if cell == cell))


def fetching(fetchall: Function) -> Function:
    def fetchall_watched(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        rows = fetchall(cursor, *args, **kwargs)
        recording = recorder.current
        if recording and recording.unfetched_rows.get(threading.get_ident()) and not recorder.is_paused():
            with recorder.guarded("watching fetched rows"):
                note_rows(recording, rows, take_result(recording, _names_of(cursor)))
        return rows

    return patching.unseen_by_warnings(fetchall_watched)


def note_rows(recording: Recording, rows: Any, fetched: Fetched | None) -> None:
    if fetched and type(rows) in (list, tuple) and rows and (fingerprint := _fingerprint(rows)):
        known = recording.fetched_rows
        if len(known) >= MAX_LISTS:
            del known[next(iter(known))]
        known[(len(rows), *fingerprint)] = fetched.trace


def trace_of(recording: Recording, rows: Any) -> Trace | None:
    if type(rows) not in (list, tuple) or not any(key[0] == len(rows) for key in list(recording.fetched_rows)):
        return None
    fingerprint = _fingerprint(rows)
    trace: Trace | None = recording.fetched_rows.get((len(rows), *fingerprint)) if fingerprint else None
    return trace


def giving(rows: Any) -> AbstractContextManager[None]:
    """For the statements that insert these rows, each with its cells in their order."""
    recording = recorder.active()
    if recording and recording.fetched_rows and not fills.given.get():
        with recorder.guarded("watching inserted rows"):
            if trace := trace_of(recording, rows):
                return _giving(fills.Given(loads.written([], trace.with_columns(())), trace.columns))
    return nullcontext()


@contextmanager
def _giving(given: fills.Given) -> Iterator[None]:
    """A statement that repeats is only counted, so the repeats before and after have other values."""
    watch.forget_all_repeats()
    try:
        with fills.giving(given):
            yield
    finally:
        watch.forget_all_repeats()


def inserting(executemany: Function) -> Function:
    """For a function of a cursor, a statement and its rows."""

    def executemany_watched(*args: Any, **kwargs: Any) -> Any:
        recording = recorder.current
        if recording is None or not recording.fetched_rows or len(args) < 3 or "template" in kwargs or args[3:]:
            return executemany(*args, **kwargs)
        is_in_order = type(args[1]) is str and _VALUES_IN_ORDER.search(args[1])
        with giving(args[2]) if is_in_order else nullcontext():
            return executemany(*args, **kwargs)

    return patching.unseen_by_warnings(executemany_watched)
