"""Rows that go from a cursor into `executemany` untouched, and so keep the lineage of their query.

They escape all the same, since the program may do anything else with them too. No row is held.
"""

import re
import threading
import weakref
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import islice
from typing import Any, NamedTuple

from contrail.capture import patching, recorder
from contrail.capture.databases import fills, watch
from contrail.capture.frames import loads, operations, traces
from contrail.capture.frames.results import Fetched
from contrail.capture.frames.traces import Trace
from contrail.capture.patching import Function
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap, key_of

MIN_SAMPLES = 8
MAX_STEP = 50
MAX_SAMPLES = 5_000
"""Of the rows of one fetch. A run of rows is known again if it has a sampled one, so every 50th is, within these."""
MAX_TRIES = 20
"""A row may lie where a sampled one lay before."""

_PLACEHOLDER = r"\s*(?:\?|%s)\s*"
_VALUES_IN_ORDER = re.compile(rf"\bVALUES\s*(?:%s|\((?:{_PLACEHOLDER},)*{_PLACEHOLDER}\))(?!\s*,)", re.IGNORECASE)
_GIVE_ROWS = ("__iter__", "__next__", "fetchone", "fetchmany")


class _Fetch(NamedTuple):
    trace: Trace
    list_address: int
    addresses: "array[int]"
    samples: dict[int, int]
    """The hashes of some rows, by position, since later rows may get the same addresses."""


class _PartlyFetched(NamedTuple):
    run: object
    fetched: Fetched | None
    recording: "weakref.ref[Recording]"


_partly_fetched: WeakMap[_PartlyFetched] = WeakMap()
"""By cursor."""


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


def _run_of(cursor: Any) -> object:
    """An object that stays the same until the cursor runs its next statement. None where the driver has none."""
    with suppress(Exception):
        if (result := getattr(cursor, "pgresult", None)) is not None:
            return result
        description = cursor.description
        if type(description) is tuple and description is cursor.description and type(cursor).__weakrefoffset__:
            return description
    return None


def _result_in(recording: Recording, cursor: Any, *, is_last_fetch: bool) -> Fetched | None:
    known = _partly_fetched.get(cursor)
    if known and known.run is _run_of(cursor):
        return known.fetched if known.recording() is recording else None
    if not recording.unfetched_rows.get(threading.get_ident()):
        return None
    if is_last_fetch:
        return take_result(recording, _names_of(cursor))
    run = _run_of(cursor)
    if run is None:
        return None
    fetched = take_result(recording, _names_of(cursor))
    _partly_fetched[cursor] = _PartlyFetched(run, fetched, weakref.ref(recording))
    return fetched


def fetching(fetch: Function) -> Function:
    """For `fetchall` and `fetchmany`."""
    is_last_fetch = fetch.__name__ == "fetchall"

    def fetch_watched(cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        rows = fetch(cursor, *args, **kwargs)
        recording = recorder.current
        if recording is None or recorder.is_paused() or operations.inside.get():
            return rows
        if recording.unfetched_rows.get(threading.get_ident()) or key_of(cursor) in _partly_fetched.entries:
            with recorder.guarded("watching fetched rows"):
                note_rows(recording, rows, _result_in(recording, cursor, is_last_fetch=is_last_fetch))
        return rows

    return patching.unseen_by_warnings(fetch_watched)


def _are_fixed_rows(rows: Any) -> bool:
    """Others may be changed in place."""
    if type(rows) not in (list, tuple) or not rows:
        return False
    return isinstance(rows[0], tuple) or type(rows[0]).__name__ == "Row"


def _hash_of(row: Any) -> int:
    try:
        return hash(tuple(row))
    except (TypeError, ValueError):
        return hash(tuple(cell for cell in row if type(cell) in (str, int, float)))


def note_rows(recording: Recording, rows: Any, fetched: Fetched | None) -> None:
    if fetched is None or not _are_fixed_rows(rows):
        return
    step = max(min(len(rows) // MIN_SAMPLES, MAX_STEP), len(rows) // MAX_SAMPLES, 1)
    samples = {at: _hash_of(rows[at]) for at in (*range(0, len(rows), step), len(rows) - 1)}
    fetch = _Fetch(fetched.trace, key_of(rows), array("q", map(key_of, rows)), samples)
    known = recording.fetched_rows
    if len(known) > 4 * MAX_SAMPLES:
        for address in list(known)[: len(known) // 2]:
            known.pop(address, None)
    for at in samples:
        known.pop(fetch.addresses[at], None)  # so that it counts as the latest
        known[fetch.addresses[at]] = (fetch, at)


def trace_of(recording: Recording, rows: Any) -> Trace | None:
    """Of the very rows of one fetch, or of a run of them in their order."""
    if not _are_fixed_rows(rows):
        return None
    if type(rows[0]).__module__.startswith("sqlalchemy."):  # each holds the driver's row, unless it has changed it
        rows = [getattr(row, "_data", row) for row in rows]
    addresses = array("q", map(key_of, rows))
    for address in islice(filter(recording.fetched_rows.__contains__, addresses), MAX_TRIES):
        fetch, position = recording.fetched_rows[address]
        start = position - addresses.index(address)
        if start >= 0 and fetch.addresses[start : start + len(rows)] == addresses:
            return _trace_of_run(fetch, rows, start)
    return None


def _trace_of_run(fetch: _Fetch, rows: Any, start: int) -> Trace | None:
    sampled = filter(fetch.samples.__contains__, range(start, start + len(rows)))
    if any(_hash_of(rows[at - start]) != fetch.samples[at] for at in sampled):
        return None
    if key_of(rows) == fetch.list_address and len(rows) == len(fetch.addresses):
        return fetch.trace
    # The program has made this list, and may have left rows out for any reason.
    return fetch.trace._replace(rows=traces.merged(fetch.trace.rows, traces.UNKNOWN))


def _is_cursor(rows: Any) -> bool:
    return hasattr(type(rows), "fetchmany")


def _trace_of_cursor(recording: Recording, cursor: Any) -> Trace | None:
    """Its rows are never seen, so nothing of the user's may shape them."""
    factory = getattr(cursor, "row_factory", None)
    is_plain = factory is None or getattr(factory, "__name__", "") in ("Row", "tuple_row")
    if not is_plain or any(operations.is_users_function(getattr(type(cursor), name, None)) for name in _GIVE_ROWS):
        return None
    fetched = _result_in(recording, cursor, is_last_fetch=False)
    return fetched.trace if fetched else None


def giving(rows: Any) -> AbstractContextManager[None]:
    """For the statements that insert these rows, each with its cells in their order."""
    recording = recorder.active()
    if recording and (recording.fetched_rows or _is_cursor(rows)) and not fills.given.get():
        with recorder.guarded("watching inserted rows"):
            if trace := (_trace_of_cursor if _is_cursor(rows) else trace_of)(recording, rows):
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
        if recording is None or len(args) != 3 or "template" in kwargs:
            return executemany(*args, **kwargs)
        if not recording.fetched_rows and not _is_cursor(args[2]):
            return executemany(*args, **kwargs)
        is_in_order = type(args[1]) is str and _VALUES_IN_ORDER.search(args[1])
        with giving(args[2]) if is_in_order else nullcontext():
            return executemany(*args, **kwargs)

    return patching.unseen_by_warnings(executemany_watched)
