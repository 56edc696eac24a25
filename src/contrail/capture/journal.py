"""Carry a child process's reports to the recording's ledger, through one file per child.

Each report is written at once, since pool workers end without warning. The folder is private to the task's user and
lasts for one recording, and both ends run the same Contrail, so pickle is safe here and the format needs no version.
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
_PROTOCOL = 4

Report = tuple[int, str, tuple[Any, ...], dict[str, Any]]


class JournalWriter:
    """Stands in for the ledger in a child: each call of a ledger method becomes a report."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, f"{os.getpid()}-{time.monotonic_ns()}")
        self._sent: set[int] = set()
        self._counts = 0
        self._lock = threading.RLock()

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

    def _send(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any], repeat: bool = False) -> None:
        reorders = method in ("moved", "removed", "dropped_if_there") or (
            method == "work" and (args[0].lifecycle or args[0].renames)
        )
        digest = hash(pickle.dumps((method, args, kwargs), _PROTOCOL))
        with self._lock:
            if reorders or len(self._sent) > MAX_REMEMBERED_REPORTS:
                self._sent.clear()
            if digest in self._sent and not repeat and method != "python_started":
                return
            self._sent.add(digest)
            # A child may outlive the recording, and may close descriptors that it did not open, so none is kept.
            with suppress(FileNotFoundError), open(self._path, "ab") as file:
                file.write(pickle.dumps((time.monotonic_ns(), method, args, kwargs), _PROTOCOL))


class JournalReader:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._offsets: dict[str, int] = {}

    def new_reports(self) -> Iterator[Report]:
        """What all children have reported since the last call, in the order in which it happened."""
        with os.scandir(self._folder) as entries:
            grown = [entry.path for entry in entries if entry.stat().st_size > self._offsets.get(entry.path, 0)]
        return heapq.merge(*map(self._read, grown), key=lambda report: report[0])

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
