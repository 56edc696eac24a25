"""Carry a child process's reports to the recording's ledger, through one file per child.

Each report is written at once, since pool workers end without warning. The folder is private to the task's user, and
lasts for one recording.

A child that cannot write, as on a full disk, keeps its reports and tries again with the next one. Meanwhile it leaves a
mark that takes no space, so that the run is not called full should the child end before it has caught up.
"""

import heapq
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from contrail.capture import reports, wire
from contrail.capture.plain_items import as_plain_data

MAX_REMEMBERED_REPORTS = 50_000
MAX_COUNTS = 10_000
MAX_UNWRITTEN_BYTES = 16 * 2**20
MAX_JOURNAL_BYTES = 64 * 2**20
FULL_JOURNAL = reports.Gap("a child process did more than its journal holds", "limit")
UNHEARD_CHILD = "a child process could not write its reports to the temporary folder"
_PORTION_BYTES = 16_000

_COMPLETE = "complete"
"""An empty file. A child that is behind links to it, and one that cannot even do that removes it."""
_BEHIND = ".behind"
_NEWS = "news"
"""A child adds its journal's name here after each write, so that the reader need not look at every journal."""


class JournalWriter:
    def __init__(self, folder: str) -> None:
        self._name = f"{os.getpid()}-{time.monotonic_ns()}"
        self._path = os.path.join(folder, self._name)
        self._news = os.path.join(folder, _NEWS)
        self._size = 0
        self._complete = os.path.join(folder, _COMPLETE)
        self._sent: set[int] = set()
        self._counts = 0
        self._lock = threading.RLock()
        self._unwritten = bytearray()
        self._is_behind = False

    def add(self, report: reports.Report) -> None:
        if isinstance(report, reports.Concealed):  # bind values never go to disk
            return
        if isinstance(report, reports.Stated):
            report = report._replace(item=as_plain_data(report.item))
        with self._lock:
            if isinstance(report, reports.RowsAdded):
                self._counts += 1
                if self._counts > MAX_COUNTS:
                    report = report._replace(rows=None)
            text = wire.text_of(report)
            if self._is_news(report, text):
                self._keep(wire.line_of(time.monotonic_ns(), text))
            if self._unwritten:
                self.flush()

    def flush(self) -> None:
        with self._lock:
            try:
                self._write()
            except OSError:
                self._mark_behind()
                return
            if self._is_behind:
                self._is_behind = False
                with suppress(OSError):
                    os.unlink(self._path + _BEHIND)

    def _is_news(self, report: reports.Report, text: str) -> bool:
        """A loop says the same many times. That is news only where it is counted, or after names have changed."""
        if _changes_names(report) or len(self._sent) > MAX_REMEMBERED_REPORTS:
            self._sent.clear()
        was_sent = hash(text) in self._sent
        self._sent.add(hash(text))
        return not was_sent or _is_counted(report)

    def _keep(self, line: bytes) -> None:
        if self._size > MAX_JOURNAL_BYTES:
            return
        self._size += len(line)
        if self._size > MAX_JOURNAL_BYTES:
            line = wire.line_of(time.monotonic_ns(), wire.text_of(FULL_JOURNAL))
        if len(self._unwritten) > MAX_UNWRITTEN_BYTES:
            self._mark_lost()
        else:
            self._unwritten += line

    def _write(self) -> None:
        _append(self._path, self._unwritten)
        with suppress(OSError):  # the last look of the reader needs no news
            _append(self._news, bytearray(f"{self._name}\n".encode()))

    def _mark_behind(self) -> None:
        if self._is_behind:
            return
        self._is_behind = True
        try:
            os.link(self._complete, self._path + _BEHIND)
        except OSError:
            self._mark_lost()

    def _mark_lost(self) -> None:
        with suppress(OSError):
            os.unlink(self._complete)


def _append(path: str, unwritten: bytearray) -> None:
    # A child may outlive the recording, and may close descriptors that it did not open, so none is kept.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        while unwritten:  # a full disk may take a part, and the reader waits for the rest
            del unwritten[: os.write(descriptor, unwritten)]
    finally:
        os.close(descriptor)


def _changes_names(report: reports.Report) -> bool:
    if isinstance(report, reports.Work):
        return bool(report.step.lifecycle or report.step.renames)
    return isinstance(report, reports.Moved | reports.Removed | reports.DroppedIfThere)


def _is_counted(report: reports.Report) -> bool:
    if isinstance(report, reports.RowsAdded):
        return report.rows is not None
    return isinstance(report, reports.PythonStarted | reports.Sent)


class JournalReader:
    def __init__(self, folder: str, *, is_new: bool = True) -> None:
        self.folder = folder
        self._offsets: dict[str, int] = {}
        self._news = os.path.join(folder, _NEWS)
        self._news_read = 0
        if is_new:
            os.close(os.open(os.path.join(folder, _COMPLETE), os.O_CREAT, 0o600))

    def new_reports(self) -> Iterator[reports.Report]:
        """What all children have reported since the last call, in the order in which it happened."""
        return self._reports_in(os.listdir(self.folder))

    def announced_reports(self) -> Iterator[reports.Report]:
        """As `new_reports`, at a cost that does not grow with the children. On a full disk it may miss some."""
        try:
            if os.stat(self._news).st_size == self._news_read:
                return iter(())
            with open(self._news, "rb") as file:
                file.seek(self._news_read)
                lines, end, _ = file.read().rpartition(b"\n")
        except FileNotFoundError:
            return iter(())
        self._news_read += len(lines + end)
        return self._reports_in(set(lines.decode().split()))

    def _reports_in(self, names: Iterable[str]) -> Iterator[reports.Report]:
        paths = [os.path.join(self.folder, name) for name in names if name[0].isdigit() and not name.endswith(_BEHIND)]
        for _, report in heapq.merge(*map(self._read, filter(self._has_grown, paths)), key=lambda timed: timed[0]):
            yield report

    def _has_grown(self, path: str) -> bool:
        try:
            return os.stat(path).st_size > self._offsets.get(path, 0)
        except FileNotFoundError:  # a full disk has cut a name short
            return False

    def is_complete(self) -> bool:
        """Whether every child has written all its reports."""
        try:
            return os.stat(os.path.join(self.folder, _COMPLETE)).st_nlink == 1
        except OSError:
            return False

    def _read(self, path: str) -> Iterator[tuple[int, reports.Report]]:
        # In portions, so that thousands of children cost neither descriptors nor memory.
        while True:
            with open(path, "rb") as file:
                file.seek(self._offsets.get(path, 0))
                lines = [line for line in file.readlines(_PORTION_BYTES) if line.endswith(b"\n")]
            if not lines:
                return
            self._offsets[path] = self._offsets.get(path, 0) + sum(map(len, lines))
            for line in lines:
                try:
                    yield wire.read_line(line)
                except wire.UnreadableReport as error:
                    yield 0, reports.Gap(str(error))
