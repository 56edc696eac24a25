"""End the run of a task that was killed, which Airflow tells no listener of.

A task leaves its START event in a file that it keeps locked, and removes the file when it ends. A file that is no
longer locked therefore belongs to a task that died. The scheduler and the next task on that machine look for those.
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

from contrail.capture.report import observation_facet, standard_facet
from contrail.model import facets
from contrail.model.facets import Json
from contrail.support import settings

_SUFFIX = ".v1.json"
_REASON = "the task's process was killed"


def _folder() -> Path:
    return settings.airflow_home() / "contrail" / "running"


class RunningTask:
    def __init__(self) -> None:
        _folder().mkdir(0o770, parents=True, exist_ok=True)
        self._path = _folder() / f"{os.getpid()}-{os.urandom(6).hex()}{_SUFFIX}"
        self._file = self._path.open("wb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def write(self, start_event: Json) -> None:
        self._file.write(json.dumps(start_event).encode())

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
        self._file.close()


def _orphans() -> Iterator[tuple[Path, BinaryIO]]:
    for path in _folder().glob(f"*{_SUFFIX}"):
        with suppress(OSError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size or status.st_mtime < time.time() - 60:  # a new, empty one may be about to be locked
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if path.exists():
                    yield path, file


def any_were_killed() -> bool:
    return any(True for _ in _orphans())


def end_killed(send: Callable[[Json], None]) -> None:
    for path, file in _orphans():
        with suppress(ValueError):  # killed before its START event was written
            send(_failure(json.load(file)))
        path.unlink(missing_ok=True)


def _failure(start: Json) -> Json:
    # The true end is unknown. The earliest possible one lets a state that a user has set by hand win over this.
    ended = datetime.fromisoformat(start["eventTime"].replace("Z", "+00:00")) + timedelta(milliseconds=1)
    told = {
        "errorMessage": standard_facet("errorMessage", message=_REASON, programmingLanguage="python"),
        facets.OBSERVATION: observation_facet([_REASON], saw_data=False),
    }
    run = start["run"] | {"facets": start["run"].get("facets", {}) | told}
    return start | {"eventType": "FAIL", "eventTime": ended.isoformat(), "run": run, "inputs": [], "outputs": []}
