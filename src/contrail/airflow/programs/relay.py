"""Pass on the events that a task's programs write to files, in the way that the task's own events go.

They are so scrubbed, outlast an outage in the spool, and reach an embedded store. No program needs a token.
"""

import fcntl
import json
import logging
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from subprocess import Popen
from typing import Any

import attr
from openlineage.client import event_v2
from openlineage.client.transport import Transport

from contrail.airflow.events.running_tasks import RunningTask
from contrail.capture.recorder import contained
from contrail.delivery import dispatch, handover
from contrail.model.facets import Json
from contrail.model.names import respell
from contrail.support import settings
from contrail.support.time_limit import within

log = logging.getLogger("contrail")

CHECK_SECONDS = 1.0
TRANSPORT_SECONDS = 10
REST_SECONDS = 60
"""How long a transport that has failed is left alone. Its time-outs would hold up the task once for each event."""
MAX_RECORDS = 50
"""Each keeps a file open, and dbt starts all its models' runs before it ends any."""
_ENDINGS = ("COMPLETE", "FAIL", "ABORT")


@dataclass
class _Inbox:
    path: str
    program: str
    process: "Popen[Any]"
    offset: int = 0
    open_runs: dict[str, Json] = field(default_factory=dict)
    writing_runs: set[str] = field(default_factory=set)
    """Those of the open runs that have named an output."""
    namespaces: set[str] = field(default_factory=set)

    def note(self, event: Json) -> None:
        run_id, kind = event.get("run", {}).get("runId"), event.get("eventType")
        if kind == "START":
            self.open_runs[run_id] = _outline(event)
        if kind in _ENDINGS:
            self.open_runs.pop(run_id, None)
            self.writing_runs.discard(run_id)
        elif run_id in self.open_runs and event.get("outputs"):
            self.writing_runs.add(run_id)
        for dataset in (*(event.get("inputs") or ()), *(event.get("outputs") or ())):
            self.namespaces.add(respell(dataset.get("namespace", ""), dataset.get("name", "")).namespace)

    def new_lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(self.offset)
            for line in file:
                if not line.endswith(b"\n"):  # still being written
                    return
                self.offset += len(line)
                yield line


class Relay:
    def __init__(self, transport: Transport, spool_only: Transport) -> None:
        self._transport, self._spool_only = transport, spool_only
        self._folder = _new_folder()
        self._lock = os.open(self._folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self._inboxes: list[_Inbox] = []
        self._records: dict[str, RunningTask] = {}
        self._resting_until = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_checking, name="contrail-relay", daemon=True)
        self._thread.start()

    def new_inbox(self) -> str:
        return os.path.join(self._folder, f"{os.urandom(6).hex()}.jsonl")

    def follow(self, path: str, program: str, process: "Popen[Any]") -> None:
        self._inboxes.append(_Inbox(path, program, process))

    def close(self) -> list[str]:
        """Pass on what is left, and return the programs that wrote nothing."""
        self._closing.set()
        self._thread.join()
        try:
            self._relay()
            for inbox in self._inboxes:
                if inbox.open_runs:
                    self._end_open_runs(inbox)
            close = getattr(self._transport, "close", None)  # older clients have none
            if close:
                within(TRANSPORT_SECONDS + 1, lambda: close(TRANSPORT_SECONDS))
        finally:
            for record in self._records.values():
                record.remove()
            shutil.rmtree(self._folder, ignore_errors=True)
            os.close(self._lock)
        return [inbox.program for inbox in self._inboxes if not inbox.offset]

    def namespaces(self) -> set[str]:
        """Those of the datasets that the programs have reported."""
        return {namespace for inbox in self._inboxes for namespace in inbox.namespaces}

    def _keep_checking(self) -> None:
        while not self._closing.wait(CHECK_SECONDS):
            with contained("relaying a program's events"):
                self._relay()

    def _relay(self) -> None:
        for inbox in self._inboxes:
            if os.path.exists(inbox.path) and os.path.getsize(inbox.path) > inbox.offset:
                with dispatch.batch():
                    for line in inbox.new_lines():
                        self._take(inbox, line)
                self._update_records()

    def _take(self, inbox: _Inbox, line: bytes) -> None:
        with contained(f"reading an event of {inbox.program}"):
            event = json.loads(line)
            inbox.note(event)
            self._emit(event)

    def _emit(self, event: Json) -> None:
        as_object = _as_object(event)
        transport = self._transport if time.monotonic() >= self._resting_until else self._spool_only
        try:
            within(TRANSPORT_SECONDS, lambda: transport.emit(as_object))
        except Exception as error:  # only the user's own transport raises, after the event has been spooled
            self._resting_until = time.monotonic() + REST_SECONDS
            cause = type(error).__name__
            log.warning(
                "The OpenLineage transport failed (%s), and misses the next %s s of events.", cause, REST_SECONDS
            )

    def _update_records(self) -> None:
        """If the task is killed, its programs' runs are ended together with its own."""
        open_runs = {run_id: start for inbox in self._inboxes for run_id, start in inbox.open_runs.items()}
        for run_id in self._records.keys() - open_runs.keys():
            self._records.pop(run_id).remove()
        for run_id, start in open_runs.items():
            if run_id not in self._records and len(self._records) < MAX_RECORDS:
                self._records[run_id] = RunningTask()
                self._records[run_id].write(start)

    def _end_open_runs(self, inbox: _Inbox) -> None:
        """A crash leaves runs open, and Spark's listener never ends some small ones, such as a look at a schema."""
        has_succeeded = inbox.process.poll() == 0
        now = datetime.now(timezone.utc).isoformat()
        with dispatch.batch():
            for run_id, start in inbox.open_runs.items():
                if has_succeeded and run_id not in inbox.writing_runs:
                    self._emit(start | {"eventType": "COMPLETE"})
                else:
                    self._emit(start | {"eventType": "ABORT", "eventTime": now})


def _as_object(event: Json) -> Any:
    """Transports take the client's classes, and no plain mapping."""
    kind: Any = event_v2.DatasetEvent
    if "run" in event:
        kind = event_v2.RunEvent
    elif "job" in event:
        kind = event_v2.JobEvent
    names = [each.name for each in attr.fields(kind) if each.init]
    return kind(**{name: event[name] for name in names if name in event})


def _outline(start: Json) -> Json:
    """What tells a run from others, without anything that would need scrubbing."""
    parent = {name: facet for name, facet in start["run"].get("facets", {}).items() if name == "parent"}
    return {
        **{key: start[key] for key in ("eventType", "eventTime", "producer", "schemaURL")},
        "run": {"runId": start["run"]["runId"], "facets": parent},
        "job": {key: start["job"][key] for key in ("namespace", "name")},
    }


def _new_folder() -> str:
    if handover.is_offered():  # the task runs as a user who may not write in Contrail's folder
        return tempfile.mkdtemp(prefix="contrail-inbox-")
    inboxes = settings.airflow_home() / "contrail" / "inbox"
    inboxes.mkdir(0o700, parents=True, exist_ok=True)
    _remove_abandoned(inboxes)
    return tempfile.mkdtemp(dir=inboxes)


def _remove_abandoned(inboxes: Path) -> None:
    """A killed task leaves events behind that nobody can scrub, since only it knew its secrets."""
    for folder in inboxes.iterdir():
        with suppress(OSError):
            lock = os.open(folder, os.O_RDONLY)
            try:
                if os.fstat(lock).st_mtime < time.time() - 5:  # a new one may be about to be locked
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(lock)
