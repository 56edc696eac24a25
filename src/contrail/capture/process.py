"""Start and stop watching this process."""

import atexit
import os
import shutil
import tempfile
import time
from collections.abc import Iterable

from contrail.capture import busy, children, patching, probes, recorder, reports
from contrail.capture.databases import two_phase, watch
from contrail.capture.journal import JournalReader, JournalWriter
from contrail.capture.ledger.ledger import UNHEARD_CHILD, Ledger
from contrail.capture.observation import Observation
from contrail.capture.recording import Recording
from contrail.support.time_limit import within


def start(ignored_paths: Iterable[str] = ()) -> Recording:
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
    _begin(recording)
    return recording


def stop(seconds: float | None = None) -> Observation | None:
    """End the recording, and tell what it saw. That looks at its files again, whose mount may hang."""
    recording = recorder.current
    if recording is None or not isinstance(recording.destination, Ledger):
        return None
    finish = recording.destination.finish
    try:
        _close_transactions()
        recorder.current = None
        with recorder.paused():
            return finish() if seconds is None else within(seconds, finish)
    finally:
        recorder.current = None
        children.withdraw()
        if recording.folder:
            shutil.rmtree(recording.folder, ignore_errors=True)


def join(folder: str, ignored_paths: Iterable[str]) -> None:
    """Make this process, a child of a recorded one, report to that recording."""
    probes.install()
    probes.listen()
    recording = Recording(JournalWriter(folder), folder, ignored_paths)
    with recorder.guarded("joining a recording"):
        _begin(recording)
        recording.add(reports.PythonJoined())
    atexit.register(_before_exit)


def _begin(recording: Recording) -> None:
    for target in patching.missing_hooks:
        recording.gap(patching.missing_reason(target))
    children.invite(recording)
    recorder.current = recording


def _make_folder() -> str:
    chosen = tempfile.tempdir
    try:
        return tempfile.mkdtemp(prefix="contrail-")
    finally:
        tempfile.tempdir = chosen  # or the task could not choose another folder by setting TMPDIR


def _close_transactions() -> None:
    with recorder.guarded("closing transactions"):
        watch.settle_all()
        if recorder.current:
            two_phase.settle(recorder.current)


def _before_exit() -> None:
    _close_transactions()
    recording = recorder.current
    if recording and isinstance(recording.destination, JournalWriter):
        with recorder.guarded("writing the last reports"):
            recording.destination.flush()


def _after_fork_in_parent() -> None:
    if recorder.current and recorder.current.folder is None:
        recorder.current.gap(UNHEARD_CHILD)


def _after_fork_in_child() -> None:
    watch.renew_locks()
    parents, recorder.current = recorder.current, None
    if parents is None or parents.folder is None:
        return
    own = Recording(JournalWriter(parents.folder), parents.folder, parents.ignored_paths)
    own.lazy_schemas_call_back = parents.lazy_schemas_call_back  # the child has the parent's frames
    if busy.forked_too_early:
        own.gap("forked while another thread's work was being recorded")
    else:
        recorder.current = own


os.register_at_fork(after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
