"""Carry a child process's reports to the recording's ledger, through one file per child.

Each report is written at once, since pool workers end without warning. The folder is private to the task's user and
lasts for one recording, and both ends run the same Contrail, so pickle is safe here.

A child that cannot write, as on a full disk, keeps its reports and tries again with the next one. Meanwhile it leaves a
mark that takes no space, so that the run is not called full should the child end before it has caught up.
"""

import heapq
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

MAX_REMEMBERED_REPORTS = 50_000
MAX_COUNTS = 10_000
MAX_UNWRITTEN_BYTES = 16 * 2**20
_PROTOCOL = 4

_COMPLETE = "complete"
"""An empty file. A child that is behind links to it, and one that cannot even do that removes it."""
_BEHIND = ".behind"

Report = tuple[int, str, tuple[Any, ...], dict[str, Any]]


class JournalWriter:
    """Stands in for the ledger in a child: each call of a ledger method becomes a report."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, f"{os.getpid()}-{time.monotonic_ns()}")
        self._complete = os.path.join(folder, _COMPLETE)
        self._sent: set[int] = set()
        self._counts = 0
        self._lock = threading.RLock()
        self._unwritten = bytearray()
        self._is_behind = False

    def __getattr__(self, method: str) -> Callable[..., None]:
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *args, **kwargs: self._send(method, args, kwargs)

    def conceal(self, values: object) -> None:
        """Bind values never go to disk."""

    def add_rows(self, dataset: object, rows: int | None) -> None:
        self._counts += 1
        known = rows is not None and self._counts <= MAX_COUNTS
        self._send("add_rows", (dataset, rows if known else None), {}, repeat=known)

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

    def _send(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], repeat: bool = False) -> None:
        reorders = method in ("moved", "removed", "dropped_if_there") or (
            method == "work" and (args[0].lifecycle or args[0].renames)
        )
        digest = hash(pickle.dumps((method, args, kwargs), _PROTOCOL))
        with self._lock:
            if reorders or len(self._sent) > MAX_REMEMBERED_REPORTS:
                self._sent.clear()
            is_new = repeat or digest not in self._sent or method == "python_started"
            self._sent.add(digest)
            if is_new and len(self._unwritten) > MAX_UNWRITTEN_BYTES:
                self._mark_lost()
            elif is_new:
                self._unwritten += pickle.dumps((time.monotonic_ns(), method, args, kwargs), _PROTOCOL)
            if self._unwritten:
                self.flush()

    def _write(self) -> None:
        # A child may outlive the recording, and may close descriptors that it did not open, so none is kept.
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            while self._unwritten:  # a full disk may take a part, and the reader waits for the rest
                del self._unwritten[: os.write(descriptor, self._unwritten)]
        finally:
            os.close(descriptor)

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


class JournalReader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}
        os.close(os.open(os.path.join(folder, _COMPLETE), os.O_CREAT, 0o600))

    def new_reports(self) -> Iterator[Report]:
        """What all children have reported since the last call, in the order in which it happened."""
        with os.scandir(self._folder) as entries:
            journals = [entry for entry in entries if entry.name[0].isdigit() and not entry.name.endswith(_BEHIND)]
        grown = [entry.path for entry in journals if entry.stat().st_size > self._offsets.get(entry.path, 0)]
        return heapq.merge(*map(self._read, grown), key=lambda report: report[0])

    def is_complete(self) -> bool:
        """Whether every child has written all its reports."""
        try:
            return os.stat(os.path.join(self._folder, _COMPLETE)).st_nlink == 1
        except OSError:
            return False

    def _read(self, path: str) -> Iterator[Report]:
        # In portions, so that thousands of children cost neither descriptors nor memory.
        while True:
            reports: list[Report] = []
            with open(path, "rb") as file, suppress(EOFError, pickle.UnpicklingError):
                file.seek(self._offsets.get(path, 0))
                while len(reports) < 100:
                    reports.append(pickle.load(file))
                    self._offsets[path] = file.tell()
            if not reports:
                return
            yield from reports
