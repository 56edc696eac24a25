"""Start and stop watching this process."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable
from typing import cast

from contrail.capture import children, locations, probes, recorder
from contrail.capture.databases import plans, watch
from contrail.capture.journal import JournalReader, JournalWriter
from contrail.capture.ledger import Ledger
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
    _folder = tempfile.mkdtemp(prefix="contrail-")
    locations.ignore([*ignored_paths, _folder])
    children.offer(_folder, locations.ignored_paths())
    recorder.ledger = Ledger(started=os.stat(_folder).st_mtime_ns, journals=JournalReader(_folder))
    return recorder.ledger


def stop(seconds: float | None = None) -> Observation | None:
    """End the recording, and tell what it saw. That looks at its files again, whose mount may hang."""
    global _folder
    ledger, folder = recorder.ledger, _folder
    if not isinstance(ledger, Ledger) or folder is None:
        return None
    try:
        _close_transactions()
        recorder.ledger = None
        return ledger.finish() if seconds is None else within(seconds, ledger.finish)
    finally:
        recorder.ledger = _folder = None
        children.withdraw()
        shutil.rmtree(folder, ignore_errors=True)


def join(folder: str, ignored_paths: Iterable[str]) -> None:
    """Make this process, a child of a recorded one, report to that recording."""
    global _folder
    _folder = folder
    locations.ignore(ignored_paths)
    children.offer(folder, locations.ignored_paths())
    probes.install()
    probes.listen()
    _write_to_journal()
    if recorder.ledger:
        recorder.ledger.python_joined()
    atexit.register(_close_transactions)


def _close_transactions() -> None:
    with recorder.guarded("closing transactions"):
        watch.settle_all()


def _write_to_journal() -> None:
    if _folder is not None:
        recorder.ledger = cast(Ledger, JournalWriter(_folder))


os.register_at_fork(after_in_child=_write_to_journal)
