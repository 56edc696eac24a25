"""Start and stop watching this process."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable

from contrail.capture import children, probes, recorder
from contrail.capture.joining import begin, close_transactions
from contrail.capture.journal import JournalReader
from contrail.capture.ledger.ledger import Ledger
from contrail.capture.observation import Observation
from contrail.capture.probes.storage.descriptors import OpenBefore
from contrail.capture.recording import Recording
from contrail.support.time_limit import within


def start(ignored_paths: Iterable[str] = (), task: object = None) -> Recording:
    """Begin a recording, in place of any earlier one. Files at or below `ignored_paths` are not data."""
    stop()
    probes.install()
    probes.listen()
    try:
        folder = _make_folder()
        # The file system's clock may be behind the process's, and files are compared with this time.
        ledger = Ledger(os.stat(folder).st_mtime_ns, JournalReader(folder))
        recording = Recording(ledger, folder, ignored_paths)
    except OSError:  # only child processes need the folder
        recording = Recording(Ledger(time.time_ns(), None), None, ignored_paths)
    recording.before_end.append(OpenBefore().report)
    recording.task = task
    begin(recording)
    return recording


def stop(seconds: float | None = None) -> Observation | None:
    """End the recording, and tell what it saw. That looks at its files again, whose mount may hang."""
    recording = recorder.current
    if recording is None or not isinstance(recording.destination, Ledger):
        return None
    finish = recording.destination.finish
    try:
        close_transactions()
        for report in recording.before_end:
            with recorder.guarded("ending the recording"):
                report(recording)
        recorder.current = None
        with recorder.paused():
            return finish() if seconds is None else within(seconds, finish)
    finally:
        recorder.current = None
        children.withdraw()
        if recording.folder:
            shutil.rmtree(recording.folder, ignore_errors=True)


def so_far(seconds: float) -> Observation | None:
    """What the recording has seen until now. It goes on."""
    recording = recorder.current
    if recording is None or not isinstance(recording.destination, Ledger):
        return None
    with recorder.paused():
        return within(seconds, recording.destination.copy().finish)


def _make_folder() -> str:
    chosen = tempfile.tempdir
    try:
        return tempfile.mkdtemp(prefix="contrail-")
    finally:
        tempfile.tempdir = chosen  # or the task could not choose another folder by setting TMPDIR
