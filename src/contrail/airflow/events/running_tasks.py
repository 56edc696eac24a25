"""End the run of a task whose own last event is never sent, above all because the task was killed.

A task keeps a locked file, with one event to a line. The last whole line says how to end its run if nothing better is
sent: a START event stands for a failure, and any other event is sent as it is. A file that is no longer locked belongs
to a task that died. The scheduler and the next task on that machine look for those.
"""

import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from contrail.capture.observed_facets import observation_facet, standard_facet
from contrail.delivery import handover
from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.gaps import Gap
from contrail.support import settings

_SUFFIX = ".v1.json"
_REASON = "the task's process was killed"
_EMPTY_FILE_SECONDS = 60
"""A newer empty file may be about to be locked."""


def _folder() -> Path:
    return settings.airflow_home() / "contrail" / "running"


def new_file() -> BinaryIO:
    _folder().mkdir(0o770, parents=True, exist_ok=True)
    path = _folder() / f"{os.getpid()}-{os.urandom(6).hex()}{_SUFFIX}"
    file = path.open("a+b", buffering=0)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


class RunningTask:
    """One task's file. The forks that send the task's events share it."""

    def __init__(self) -> None:
        self._file: BinaryIO
        if handover.is_offered():
            (descriptor,) = handover.request("open a record")
            self._file = os.fdopen(descriptor, "a+b", buffering=0)
        else:
            self._file = new_file()

    def write(self, event: Json) -> None:
        # The line break comes first, since a fork may have been killed in the middle of a line.
        self._file.write(b"\n" + json.dumps(event).encode())

    def last_event(self) -> Json | None:
        return _last_event(self._file)

    def clear(self) -> None:
        """The run needs no other end."""
        self._file.truncate(0)

    def remove(self) -> None:
        with self._file:
            self.clear()
            if isinstance(self._file.name, str):  # another user's empty file is removed with those of killed tasks
                Path(self._file.name).unlink(missing_ok=True)


def any_were_killed() -> bool:
    return any(True for _ in _killed())


def end_killed(send: Callable[[Json], None]) -> None:
    for path, file in _killed():
        event = _last_event(file)
        if event:
            send(_failure(event) if event["eventType"] == "START" else event)
        path.unlink(missing_ok=True)


def _killed() -> Iterator[tuple[Path, BinaryIO]]:
    """Each unlocked file that has something in it, while it is locked here. Old empty ones are removed."""
    if handover.is_offered():
        return
    for path in _folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            if not status.st_size and status.st_mtime > time.time() - _EMPTY_FILE_SECONDS:
                continue
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not status.st_size:
                path.unlink()
            elif path.exists():
                yield path, file


def _last_event(file: BinaryIO) -> Json | None:
    file.seek(0)
    for line in reversed(file.read().splitlines()):
        with suppress(ValueError):
            event: Json = json.loads(line)
            return event
    return None


def _failure(start: Json) -> Json:
    # The true end is unknown. The earliest possible one lets a state that a user has set by hand win over this.
    ended = datetime.fromisoformat(start["eventTime"].replace("Z", "+00:00")) + timedelta(milliseconds=1)
    told = {
        "errorMessage": standard_facet("errorMessage", message=_REASON, programmingLanguage="python"),
        facets.OBSERVATION: observation_facet([Gap(_REASON)], saw_data=False),
    }
    run = start["run"] | {"facets": start["run"].get("facets", {}) | told}
    return start | {"eventType": "FAIL", "eventTime": ended.isoformat(), "run": run, "inputs": []}
