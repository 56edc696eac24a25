"""The file that shells report to. It holds expanded values, so it has no name, and ends with its last descriptor."""

import fcntl
import os
import tempfile
import time
from contextlib import suppress

_HIGH_DESCRIPTOR = 611
"""Scripts choose low numbers for themselves, and 200 for locks."""


class TraceFile:
    def __init__(self, folder: str) -> None:
        self._own, path = tempfile.mkstemp(dir=folder, prefix="trace-")
        try:
            with open(path, "ab") as shared:
                fcntl.flock(shared, fcntl.LOCK_EX)  # held for as long as any process has this descriptor
                lowest = min(_HIGH_DESCRIPTOR, os.sysconf("SC_OPEN_MAX") * 3 // 4)
                self.descriptor = fcntl.fcntl(shared, fcntl.F_DUPFD_CLOEXEC, lowest)
        finally:
            os.unlink(path)

    def handed_over(self) -> None:
        os.close(self.descriptor)

    def is_in_use(self, patience: float = 0) -> bool:
        """Whether something that the shell started is still running."""
        deadline = time.monotonic() + patience
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(self._own, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return False
            if time.monotonic() >= deadline:
                return True
            time.sleep(0.002)

    def take(self) -> bytes | None:
        """All the records. None if the disk is full, so that some may be missing."""
        try:
            with open(self._own, "r+b") as file:
                content = file.read()
                os.pwrite(self._own, bytes(4096), len(content) + 4096)
        except OSError:
            return None
        return content
