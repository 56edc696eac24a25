"""Start and stop watching this process."""

import atexit
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from typing import cast

from contrail.capture import busy, children, locations, probes, recorder
from contrail.capture.databases import plans, watch
from contrail.capture.journal import JournalReader, JournalWriter
from contrail.capture.ledger import UNHEARD_CHILD, Ledger
from contrail.capture.observation import Observation
from contrail.support.time_limit import within

_folder: str | None = None


def start(ignored_paths: Iterable[str] = ()) -> Ledger:
    """Begin a recording, in place of any earlier one. Files at or below `ignored_paths` are not data."""
    global _folder
    stop()
    probes.install()
    probes.listen()
    watch.driver_dialects.clear()
    plans.budget.renew()
    try:
        _folder = _make_folder()
        recorder.ledger = Ledger(started=os.stat(_folder).st_mtime_ns, journals=JournalReader(_folder))
    except OSError:  # only child processes need the folder
        recorder.ledger = Ledger(started=time.time_ns(), journals=None)
    locations.ignore(filter(None, [*ignored_paths, _folder]))
    if _folder:
        children.offer(_folder, locations.ignored_paths())
    return recorder.ledger


def _make_folder() -> str:
    chosen = tempfile.tempdir
    try:
        return tempfile.mkdtemp(prefix="contrail-")
    finally:
        tempfile.tempdir = chosen  # or the task could not choose another folder by setting TMPDIR


def stop(seconds: float | None = None) -> Observation | None:
    """End the recording, and tell what it saw. That looks at its files again, whose mount may hang."""
    global _folder
    ledger, folder = recorder.ledger, _folder
    if not isinstance(ledger, Ledger):
        return None
    try:
        _close_transactions()
        recorder.ledger = None
        return ledger.finish() if seconds is None else within(seconds, ledger.finish)
    finally:
        recorder.ledger = _folder = None
        children.withdraw()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def join(folder: str, ignored_paths: Iterable[str]) -> None:
    """Make this process, a child of a recorded one, report to that recording."""
    global _folder
    _folder = folder
    locations.ignore(ignored_paths)
    children.offer(folder, locations.ignored_paths())
    probes.install()
    probes.listen()
    recorder.ledger = cast(Ledger, JournalWriter(folder))
    with recorder.guarded("joining a recording"):
        recorder.ledger.python_joined()
    atexit.register(_before_exit)


def _close_transactions() -> None:
    with recorder.guarded("closing transactions"):
        watch.settle_all()


def _before_exit() -> None:
    _close_transactions()
    if isinstance(recorder.ledger, JournalWriter):
        with recorder.guarded("writing the last reports"):
            recorder.ledger.flush()


def _after_fork_in_parent() -> None:
    if isinstance(recorder.ledger, Ledger) and recorder.ledger.journals is None:
        recorder.ledger.gap(UNHEARD_CHILD)


def _after_fork_in_child() -> None:
    watch.renew_locks()
    if recorder.ledger is None or _folder is None:
        recorder.ledger = None
        return
    journal = cast(Ledger, JournalWriter(_folder))
    recorder.ledger = None if busy.forked_too_early else journal
    if busy.forked_too_early:
        journal.gap("forked while another thread's work was being recorded")


os.register_at_fork(after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
