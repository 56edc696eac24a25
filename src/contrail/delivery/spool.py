"""A folder of events that are not yet committed anywhere else.

Format 1: each file is `<nanoseconds>-<random>.v1.jsonl`, with one OpenLineage event per line. It appears whole or not
at all, and is removed only after its events are committed, so an event may be delivered twice but is never lost.
"""

import contextlib
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from contrail.delivery import fitting
from contrail.model.facets import Json
from contrail.support import settings
from contrail.support.errors import ContrailError

log = logging.getLogger(__name__)

SUFFIX = ".v1.jsonl"
DEFAULT_MAX_MEGABYTES = 1024
BATCH_BYTES = 2 << 20
FULL_MARKER = "FULL"
REFUSED_SUFFIX = ".refused.json"


class SpoolFullError(ContrailError):
    pass


class Backlog(NamedTuple):
    files: int
    size: int
    oldest: float | None
    """When the oldest waiting event was spooled, in seconds since the epoch."""


class Folder(Protocol):
    def sizes(self) -> dict[str, int]: ...
    def has(self, name: str) -> bool: ...
    def read(self, name: str) -> bytes: ...
    def write(self, name: str, content: bytes) -> None: ...
    def remove(self, name: str) -> None: ...
    def locked(self, wait: float) -> contextlib.AbstractContextManager[bool]: ...


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def sizes(self) -> dict[str, int]:
        sizes = {}
        with contextlib.suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        return sizes

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        self.path.mkdir(0o770, parents=True, exist_ok=True)
        unfinished = self.path / f"{name}.{os.getpid()}.tmp"
        try:
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(self.path / name)
        finally:
            unfinished.unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def locked(self, wait: float) -> Iterator[bool]:
        import filelock

        lock = filelock.FileLock(self.path / ".lock")
        with contextlib.suppress(filelock.Timeout):
            lock.acquire(timeout=wait)
        try:
            yield lock.is_locked
        finally:
            lock.release()


class Spool:
    def __init__(self, folder: Folder, max_bytes: int = DEFAULT_MAX_MEGABYTES << 20) -> None:
        self.folder = folder
        self.max_bytes = max_bytes

    @classmethod
    def from_settings(cls, folder: Folder | None = None) -> "Spool":
        max_bytes = int(settings.number("spool_max_megabytes", default=DEFAULT_MAX_MEGABYTES) * (1 << 20))
        return cls(folder or LocalFolder(Path(settings.spool_location())), max_bytes)

    def put(self, event: Json) -> None:
        """An event that a store would refuse becomes several. Its details give way before its end does."""
        lines = _lines(fitting.fit(event))
        size = sum(map(len, lines))
        if size > min(fitting.SMALLER_BYTES):
            room = self.max_bytes - self.backlog().size
            if size > room:
                lines = _lines(fitting.fit(event, detail_bytes=room // 2))
        self._check_room(sum(map(len, lines)))
        for line in lines:
            self.folder.write(f"{time.time_ns()}-{os.urandom(6).hex()}{SUFFIX}", line)

    def set_aside(self, event: bytes, reason: str) -> None:
        """Keep an event that will never be taken, where it holds up no other."""
        name = hashlib.sha256(event).hexdigest()[:16] + REFUSED_SUFFIX
        self.folder.write(name, event + b"\n")
        log.warning("A spooled event was refused, and is kept as %s in the spool's folder: %s", name, reason)

    def overflowed(self) -> bool:
        """Whether events have been turned away since the spool was last emptied."""
        return self.folder.has(FULL_MARKER)

    def move_to(self, other: "Spool") -> None:
        with self.folder.locked(1) as held:
            if not held:
                return
            for name, size in sorted(self._waiting().items()):
                other._check_room(size)
                other.folder.write(name, self.folder.read(name))
                self.folder.remove(name)

    def backlog(self) -> Backlog:
        sizes = self._waiting()
        if not sizes:
            return Backlog(0, 0, None)
        oldest_nanoseconds = int(min(sizes).partition("-")[0])
        return Backlog(len(sizes), sum(sizes.values()), oldest_nanoseconds / 1e9)

    def drain(
        self, commit: Callable[[Sequence[bytes]], object], *, wait: float = 60, batch_bytes: int = BATCH_BYTES
    ) -> int:
        """Hand the waiting events to `commit` as JSON texts, oldest first, and return how many there were.

        A batch stays in the spool if `commit` raises. Another process that is draining is waited for `wait` seconds.
        """
        if not self._waiting():
            return 0
        count = 0
        with self.folder.locked(wait) as held:
            if not held:
                return 0
            for names in _batches(self._waiting(), batch_bytes):
                events = [line for name in names for line in self._read(name).splitlines()]
                commit(events)
                count += len(events)
                for name in names:
                    self.folder.remove(name)
            if self.overflowed():
                log.error("The spool was full, and some lineage events were lost. It has now been emptied.")
                self.folder.remove(FULL_MARKER)
        return count

    def _read(self, name: str) -> bytes:
        try:
            return self.folder.read(name)
        except FileNotFoundError:  # an object store has no lock, so another process may have been quicker
            return b""

    def _check_room(self, size: int) -> None:
        # Measuring takes longer the fuller the spool is, so it happens about a hundred times on the way to the cap.
        draw = int.from_bytes(os.urandom(8), "big") % max(1, self.max_bytes)
        is_due = draw < 100 * size
        if (is_due or self.overflowed()) and self.backlog().size + size > self.max_bytes:
            self.folder.write(FULL_MARKER, b"")
            raise SpoolFullError(
                f"the spool has reached its cap of {self.max_bytes / (1 << 20):g} MB, so this event is lost. "
                "Run `contrail flush` to see what holds it up, or raise [contrail] spool_max_megabytes."
            )

    def _waiting(self) -> dict[str, int]:
        return {name: size for name, size in self.folder.sizes().items() if name.endswith(SUFFIX)}


def _lines(events: list[Json]) -> list[bytes]:
    return [fitting.encode(event) + b"\n" for event in events]


def _batches(sizes: dict[str, int], most: int) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for name in sorted(sizes):
        if batch and total + sizes[name] > most:
            yield batch
            batch = []
            total = 0
        batch.append(name)
        total += sizes[name]
    if batch:
        yield batch
