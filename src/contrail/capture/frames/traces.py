"""Where the columns of a frame come from, in the same terms for every library.

A reader gives its frame a trace. Each operation works out its result's trace from those of its operands, and a writer
reports the trace that it is given. Traces lie beside the frames and never in them, so no pickle or file changes.

Values *escape* where they leave the traced world, as in `tolist()`. A value that comes in from there is `UNKNOWN`:
it may come from whatever has escaped, or from what the task has read without a frame, and from nothing else.
"""

import functools
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple

from contrail.capture import origins as marks
from contrail.capture import recorder, reports
from contrail.capture.reports import Origins
from contrail.capture.weak_map import WeakMap, key_of
from contrail.model.flow import Derivation

MAX_SCALARS = 1_000
"""How many of the latest results such as a mean are known again. An older one is unknown."""
MAX_VALUES_GIVEN_OUT = 100_000
MAX_ITEMS_NOTED = 30

IDENTITY = Derivation()
TRANSFORMATION = Derivation("TRANSFORMATION")
AGGREGATION = Derivation("AGGREGATION")
HASH = Derivation("TRANSFORMATION", masking=True)
COUNT = Derivation("AGGREGATION", masking=True)
FILTER = Derivation("FILTER")
JOIN = Derivation("JOIN")
GROUP_BY = Derivation("GROUP_BY")
SORT = Derivation("SORT")
WINDOW = Derivation("WINDOW")
CONDITIONAL = Derivation("CONDITIONAL")

NOTHING: Origins = frozenset()
"""The origins of a constant."""
UNKNOWN: Origins = frozenset({(marks.MARKS, "program", IDENTITY)})


class Trace(NamedTuple):
    """Of a frame. A series, an array and a single value have one column."""

    columns: tuple[Origins, ...]
    """By position, since labels may repeat and may be set at any time."""
    rows: Origins = NOTHING
    """What decided which rows there are, and their order."""
    levels: tuple[Origins, ...] = (NOTHING,)
    """Of a pandas index."""
    items: Mapping[Hashable, Origins] | None = None
    """For a series with one item for each column of a frame, such as a row or the columns' means."""

    def values(self) -> Origins:
        """All that a value which was made of the whole frame depends on."""
        return merged(*self.columns, self.rows)

    def everything(self) -> Origins:
        return merged(*self.columns, *self.levels, self.rows)

    def with_columns(self, columns: Iterable[Origins]) -> "Trace":
        return Trace(tuple(columns), self.rows, self.levels)

    def with_rows_from(self, origins: Origins, how: Derivation) -> "Trace":
        """After a filter, a sort or a join by these origins."""
        rows = merged(self.rows, derived(origins - self.rows, how))
        return Trace(self.columns, rows, self.levels, self.items)


def unknown(width: int) -> Trace:
    """Of a frame that nobody has followed."""
    return Trace((UNKNOWN,) * width, UNKNOWN, (UNKNOWN,))


@functools.lru_cache(maxsize=4_096)
def derived(origins: Origins, how: Derivation) -> Origins:
    """The origins of a value that is made, in that way, of one with these origins."""
    return frozenset(
        (load, column, earlier if column is None or load == marks.MARKS else earlier.then(how))
        for load, column, earlier in origins
    )


def merged(*several: Origins) -> Origins:
    """Gives one of them back where it can, so that equal origins mostly stay one object."""
    total = NOTHING
    for position, origins in enumerate(several):
        if not total:
            total = origins
        elif origins is not total and not origins <= total:
            return total.union(*several[position:])
    return total


class Struct(frozenset[Any]):
    """The origins of a struct whose fields are known. Whatever else is made of it has those of all its fields."""

    fields: Mapping[str, Origins]

    @classmethod
    def of(cls, fields: Mapping[str, Origins]) -> "Struct":
        struct = cls(derived(merged(*fields.values()), TRANSFORMATION))
        struct.fields = fields
        return struct


def either(*several: Origins) -> Origins:
    """As `merged`, for values that stay as they are. Two structs may have the same sources in other fields."""
    total = merged(*several)
    return frozenset(total) if isinstance(total, Struct) and len(several) > 1 else total


_traces: WeakMap[Trace] = WeakMap()
entries: dict[int, tuple[Any, Trace]] = _traces.entries
"""By `key_of`, for a look that costs no call."""
before_first_trace: dict[type, Callable[[], None]] = {}
"""For the classes that get their wrappers only once they need them. The first call empties this."""
_scalars: dict[int, None] = {}
"""Numbers and texts allow no weak reference. Their entries hold them, so that no other object takes their key."""
_checks: WeakMap[Callable[[Any], bool]] = WeakMap()
"""For an array, which may be changed unseen: whether it is as it was."""


def of(value: object) -> Trace | None:
    key = key_of(value)
    entry = entries.get(key)
    if entry is None:
        return None
    trace = entry[1]
    if key in _checks.entries and not _checks.entries[key][1](value):
        return trace.with_columns(merged(origins, UNKNOWN) for origins in trace.columns)
    return trace


def is_traced(value: object) -> bool:
    return key_of(value) in entries


def attach(frame: object, trace: Trace) -> None:
    if type(frame) in before_first_trace:
        before_first_trace[type(frame)]()
    _traces[frame] = trace


def attach_to_index(index: object, levels: tuple[Origins, ...], rows: Origins) -> None:
    """Several frames may share one pandas index."""
    known = _traces.get(index)
    if known is None:
        _traces[index] = Trace(levels, rows, levels)
    elif known.rows is not rows or known.columns != levels:
        _traces[index] = Trace(levels, merged(known.rows, rows), levels)


def attach_to_array(array: Any, trace: Trace) -> None:
    """It escapes too, since most of what numpy does with it is not seen."""
    escape(trace.values())
    _traces[array] = trace
    flags = getattr(array, "flags", None)
    if flags is None or not flags.writeable:
        return
    if array.base is None:  # it was just made, which took longer than this does
        checksum = zlib.crc32(array.tobytes())
        _checks[array] = lambda now: zlib.crc32(now.tobytes()) == checksum
    else:
        _checks[array] = lambda now: False


def detach(frame: object) -> None:
    """It was changed in a way that is not known."""
    entries.pop(key_of(frame), None)


def attach_to_scalar(value: Any, origins: Origins) -> None:
    """It escapes too, since Python's own arithmetic may make other values of it."""
    escape(origins)
    if _is_shared(value):
        note_given_out(value)
        return
    if len(_scalars) >= MAX_SCALARS:
        oldest = next(iter(_scalars))
        _scalars.pop(oldest, None)
        entries.pop(oldest, None)
    _scalars[key_of(value)] = None
    entries[key_of(value)] = (value, Trace((origins,)))


def note_given_out(value: Any, depth: int = 2) -> None:
    """From now on, an equal literal in the code may be this value, or one of the first in this list."""
    recording = recorder.current
    if recording is None or len(recording.values_given_out) >= MAX_VALUES_GIVEN_OUT:
        return
    if type(value) in (int, str):
        recording.values_given_out.add(hash(value))
    elif depth and type(value) in (list, tuple, dict):
        for item in islice(value.values() if type(value) is dict else value, MAX_ITEMS_NOTED):
            note_given_out(item, depth - 1)


def was_given_out(value: object) -> bool:
    recording = recorder.current
    return bool(recording and recording.values_given_out and hash(value) in recording.values_given_out)


def _is_shared(value: Any) -> bool:
    """Whether other code may hold the very same object, as it does a small number or a text that was a cell."""
    kind = type(value)
    if kind is int:
        return bool(-5 <= value <= 256)
    if kind is float:
        return bool(value != value)
    return not kind.__name__.lower().startswith(("float", "int", "uint", "date", "time", "decimal"))


def escape(origins: Origins) -> None:
    recording = recorder.current
    if recording is None:
        return
    recording.latest_escape = origins
    if origins <= recording.escaped:
        return
    new = origins - recording.escaped
    recording.escaped |= new
    if new - UNKNOWN:
        recording.add(reports.Escaped(new - UNKNOWN))


def escape_all_of(value: object) -> None:
    if trace := of(value):
        escape(trace.everything())
