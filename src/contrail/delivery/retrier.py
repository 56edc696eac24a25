"""Deliver a worker's spool once the server is back, even if no further task comes to that worker.

A machine has one such process at most, and only while events wait.
"""

import contextlib
import time
from pathlib import Path

import filelock

from contrail.delivery import background
from contrail.delivery.spool import Spool
from contrail.support import settings
from contrail.support.errors import ContrailError

FIRST_PAUSE_SECONDS = 1
LONGEST_PAUSE_SECONDS = 30
LIFETIME_SECONDS = 24 * 60 * 60
"""It has the settings of its start, so it must not outlive a wrong URL or token for ever."""


def _lock() -> filelock.BaseFileLock:
    return filelock.FileLock(Path(settings.spool_location()) / ".retrier.lock", timeout=0)


def ensure_running() -> None:
    with contextlib.suppress(filelock.Timeout):
        with _lock():
            pass
        background.start(__name__)


def _retry() -> None:
    from contrail.delivery.sender import Sender

    spool = Spool.from_settings()
    sender = Sender.from_settings()
    deadline = time.monotonic() + LIFETIME_SECONDS
    pause = FIRST_PAUSE_SECONDS
    # The look comes after the lock's release, so an event whose task found the lock taken is never left behind.
    while sender and spool.backlog().files and time.monotonic() < deadline:
        with _lock(), contextlib.suppress(ContrailError):
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            spool.drain(sender.commit)


if __name__ == "__main__":
    with contextlib.suppress(filelock.Timeout):
        _retry()
