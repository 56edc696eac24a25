"""The result of a query, as a trace. It escapes, unless the code that ran the query takes it for a frame.

with results.taking() as taker:
    frame = read_sql(query, connection)
fetched = taker.take()
"""

import functools
import os
import re
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple

from contrail.capture import origins as marks
from contrail.capture import recorder, reports
from contrail.capture.frames import literals, loads, traces
from contrail.capture.frames.traces import IDENTITY, NOTHING, UNKNOWN, Trace, derived, merged
from contrail.capture.recording import Recording
from contrail.capture.reports import Origins
from contrail.model.flow import Derivation
from contrail.model.lineage import DatasetId
from contrail.privacy.user_code import is_library
from contrail.sql.types import ResultSource, SqlNode, Statement

MAX_VERSIONS = 100
"""How many contents of one table are kept apart. Later ones count as one."""
MAX_UNFETCHED = 8

_PLACEHOLDER = re.compile(r"\?|%[sb(]|\$\w|(?<!:):\w|@\w")
_WITHOUT_DUPLICATES = re.compile(r"\b(?:SELECT\s+DISTINCT\b(?!\s+ON\b)|UNION\b(?!\s+ALL\b)|INTERSECT\b)", re.IGNORECASE)

_is_library = functools.lru_cache(maxsize=1_024)(is_library)


class Result(NamedTuple):
    """What analysis tells. Its origins name tables, where those of a trace name loads."""

    names: tuple[str, ...]
    """Empty for a column whose name the database makes up."""
    columns: tuple[Origins, ...]
    rows: Origins


class Fetched(NamedTuple):
    """The result of one run of a query."""

    names: tuple[str, ...]
    trace: Trace

    def escape(self) -> None:
        traces.escape(self.trace.values())

    def has_labels(self, labels: Sequence[object]) -> bool:
        """A database may fold a name's case, cut it short, or number it where it repeats."""
        if len(labels) != len(self.names):
            return False
        pairs = zip(map(str.casefold, self.names), (str(label).casefold() for label in labels), strict=True)
        return all(name in label or name.startswith(label) for name, label in pairs)


def result_of(statement: Statement, sql: str, names: Mapping[SqlNode, DatasetId]) -> Result | None:
    """None where there is none, or where it may come from more than analysis has found."""
    if not statement.result or statement.unresolved or statement.nested:
        return None

    def named(sources: frozenset[ResultSource]) -> Origins:
        known = (each for each in sources if each.node in names)
        return frozenset((names[each.node], each.column, Derivation(each.subtype, each.masking)) for each in known)

    sourceless = UNKNOWN if statement.functions else NOTHING
    columns = tuple(named(column.sources) or sourceless for column in statement.result)
    tables = {names[node] for node in statement.step.reads if node in names}
    rows = named(statement.result_rows) | {(table, None, IDENTITY) for table in tables}
    if _WITHOUT_DUPLICATES.search(sql):
        rows |= derived(merged(*columns), traces.GROUP_BY)
    return Result(tuple(column.name for column in statement.result), columns, rows)


def load(result: Result, recording: Recording) -> Fetched:
    """Link the result to what its tables hold at this moment."""
    used: dict[DatasetId, set[str]] = {}
    for table, column, _ in merged(*result.columns, result.rows):
        if table != marks.MARKS and not loads.is_load(table):
            used.setdefault(table, set()).update([] if column is None else [column])
    load_of = {table: _load_of(table, recording) for table in used}
    for table, columns in used.items():
        recording.add(reports.Loaded(table, load_of[table], sorted(columns)))

    def loaded(origins: Origins) -> Origins:
        return frozenset((load_of.get(table, table), column, how) for table, column, how in origins)

    return Fetched(result.names, Trace(tuple(map(loaded, result.columns)), loaded(result.rows)))


def _load_of(table: DatasetId, recording: Recording) -> DatasetId:
    """A scratch table may be filled from one source after another, and its results must stay apart."""
    load = loads.load_of(table)
    if changes := recording.table_changes[table]:
        return DatasetId(f"{load.namespace}:{os.getpid()}-{min(changes, MAX_VERSIONS)}", load.name)
    return load


def is_spelled_out(sql: str) -> bool:
    """Whether the user's code, which is running this text now, has it as a literal with no parameters."""
    if _PLACEHOLDER.search(sql):
        return False
    caller: FrameType | None = sys._getframe()
    while caller and _is_library(caller.f_code.co_filename):
        caller = caller.f_back
    return literals.is_literal(sql, caller)


def steered(fetched: Fetched, recording: Recording) -> Fetched:
    """For a query that the program has put values in. They may choose its rows, or come back as a column."""
    recording.add(reports.Steered())
    columns = tuple(origins or loads.EARLIER_VALUES for origins in fetched.trace.columns)
    return Fetched(fetched.names, Trace(columns, fetched.trace.rows | loads.EARLIER_VALUES))


class Taker:
    """Holds the latest query's result back from escaping. A library may ask other things before its real query."""

    def __init__(self, *, is_spelled_out: bool = False) -> None:
        self.is_spelled_out = is_spelled_out
        """Whether the SQL is known to be made of the code's literals alone."""
        self.is_open = True
        self._latest: Fetched | None = None

    def offer(self, fetched: Fetched | None) -> None:
        self.let_escape()
        self._latest = fetched
        if not self.is_open:  # the connection was busy until the taker had gone
            self.let_escape()

    def take(self) -> Fetched | None:
        """The caller now answers for the result: it gives it to a frame, or lets it escape."""
        fetched, self._latest = self._latest, None
        return fetched

    def let_escape(self) -> None:
        if fetched := self.take():
            fetched.escape()


taker: ContextVar[Taker | None] = ContextVar("contrail_taker", default=None)


def note_unfetched(recording: Recording, fetched: Fetched | None) -> None:
    """For `passed_rows.py`. None stands for a query that could not be analysed."""
    recording.unfetched_rows.setdefault(threading.get_ident(), deque(maxlen=MAX_UNFETCHED)).append(fetched)


def hand_over(fetched: Fetched) -> None:
    """For a result that is fetched some time after its query has run."""
    if waiting := taker.get():
        waiting.offer(fetched)
    else:
        fetched.escape()


@contextmanager
def taking(*, is_spelled_out: bool = False) -> Iterator[Taker]:
    own = Taker(is_spelled_out=is_spelled_out)
    token = taker.set(own)
    try:
        yield own
    except BaseException:
        with recorder.guarded("watching a query"):
            own.let_escape()
        raise
    finally:
        own.is_open = False
        taker.reset(token)
