"""The one object that owns the state of a task's recording. Two recordings share nothing."""

import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from contrail.capture.reports import FileState, FrameWritten, Origin, Origins, Read, Report, Wrote
from contrail.model.gaps import ANYWHERE, Gap, GapKind
from contrail.model.lineage import DatasetId, FileId

LATEST_STATEMENTS = 5
FREE_ANALYSIS_SECONDS = 10
ANALYSIS_SHARE = 0.05
"""Past its free seconds, analysis may take this share of a recording's time."""

Add = Callable[[Report], None]
Checksum = tuple[int, int]
"""The length of some bytes, and their CRC."""

in_frame_call = ContextVar("contrail_in_frame_call", default=False)
"""Whether a frame library's reader or writer is running."""


class Destination(Protocol):
    """The ledger in the task's own process, and a journal in its children."""

    def add(self, report: Report) -> None: ...


class Budget:
    """The time that may go into analysing SQL."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._spent = 0.0

    def is_spent(self, since: float | None = None) -> bool:
        """`since` is the start of a piece of work that is still going on."""
        now = time.monotonic()
        spent = self._spent if since is None else self._spent + now - since
        return spent > FREE_ANALYSIS_SECONDS + ANALYSIS_SHARE * (now - self._started)

    @contextmanager
    def spending(self) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self._spent += time.monotonic() - start

    @contextmanager
    def not_spending(self) -> Iterator[None]:
        """For a wait that has a budget of its own."""
        start = time.monotonic()
        try:
            yield
        finally:
            self._spent -= time.monotonic() - start


class Recording:
    def __init__(self, destination: Destination, folder: str | None = None, ignored_paths: Iterable[str] = ()) -> None:
        self.destination = destination
        self.add: Add = self._deliver
        self.latest: Report | None = None
        self.folder = folder
        """Where child processes write their journals. None where no temporary folder could be made."""
        self.task: object = None
        """The operator that is about to run, with its callable and arguments."""
        self.ignored_paths: list[str] = []
        self._ignored_prefixes: tuple[str, ...] = ()
        self.budget = Budget()
        self.driver_dialects: set[str] = set()
        """The dialects that probes have seen SQL in. An Airflow hook that reports such SQL would only repeat them."""
        self.latest_sql: deque[str] = deque(maxlen=LATEST_STATEMENTS)
        """The same for drivers that have no probe of their own, whose hooks may also send SQL in other ways."""
        self.explained_classes: set[type] = set()
        """The classes of cursors whose network connections have been accounted for."""
        self.waiting_watches: set[object] = set()
        """Keeps alive the watch of a busy connection, should that connection go before its statements are taken in."""
        self.prepared_transactions: list[tuple[Any, Any]] = []
        """Each with its database, until the second phase of its commit."""
        self.followed_tables: set[Any] = set()
        """Those whose definitions are reported, so that another connection need not ask again."""
        self.shared_plans: dict[object, Any] = {}
        """By each namespace and login, for a task that opens connection after connection."""
        self.catalog_answers: dict[str, Any] = {}
        """What each warehouse has told of its tables, by its namespace."""
        self.awaited: dict[object, Any] = {}
        """The statements that a service runs in the background, by their ids. One that has ended is None."""
        self.unfetched_results: dict[str, Any] = {}
        """Those that a service keeps, by their queries' ids. One escapes when it is fetched as plain rows."""
        self.unfetched_rows: dict[int, deque[Any]] = {}
        self.fetched_rows: dict[int, Any] = {}
        """Both are kept by `passed_rows.py`."""
        self.lazy_schemas_call_back = False
        """Whether asking a lazy frame for its schema may call a function of the user's."""
        self.escaped: set[Origin] = set()
        """What has been reported to have left the traced world."""
        self.latest_escape: Origins | None = None
        self.has_branched = False
        """Whether the code has taken a branch by values that have escaped."""
        self.values_given_out: set[int] = set()
        """The hashes of the small numbers and texts that came out of frames."""
        self.outcomes: dict[object, Any] = {}
        """Kept by `frames/repeats.py`."""
        self.downloads: dict[Checksum, FileId | None] = {}
        self.buffered_frames: dict[Checksum, FrameWritten | None] = {}
        self.opened_files: dict[FileId, FileState | None] = {}
        """All three are kept by `buffers.py`. A file has its state if it was opened to be read."""
        self.table_changes: Counter[DatasetId] = Counter()
        """How many statements have changed each table."""
        self.before_end: list[Callable[[Recording], None]] = []
        """Each reports what can be told only once the task is done."""
        self.logged_faults: set[str] = set()
        for path in filter(None, [*ignored_paths, folder]):
            self.ignore(path)

    def _deliver(self, report: Report) -> None:
        if in_frame_call.get() and isinstance(report, Read | Wrote):
            report = report._replace(is_followed=True)
        self.latest = report
        self.destination.add(report)

    def gap(
        self, reason: str, kind: GapKind = "fault", subject: str | None = None, systems: Iterable[str] = (ANYWHERE,)
    ) -> None:
        """Mark the run as not fully seen. See `model/gaps.py`."""
        self.add(Gap(reason, kind, subject, tuple(systems)))

    @contextmanager
    def diverted(self, add: Add) -> Iterator[None]:
        """Give all threads' reports to `add` for a while. It passes them on to the `add` that it has replaced."""
        usual, self.add = self.add, add
        try:
            yield
        finally:
            self.add = usual

    def ignore(self, path: str) -> None:
        """Files at or below this path are not data."""
        self.ignored_paths.append(os.path.abspath(path))
        self._ignored_prefixes = tuple(f"{ignored}/" for ignored in self.ignored_paths)

    def ignores(self, path: str) -> bool:
        return f"{path}/".startswith(self._ignored_prefixes)
