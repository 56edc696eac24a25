"""Make a recording the running one, and join child processes to it. A child loads this, and never the ledger."""

import atexit
import os
from collections.abc import Iterable

from contrail.capture import buffers, busy, children, patching, probe, probes, recorder, reports
from contrail.capture.journal import UNHEARD_CHILD, JournalWriter
from contrail.capture.recording import Recording


def join(folder: str, ignored_paths: Iterable[str]) -> None:
    """Make this process, a child of a recorded one, report to that recording."""
    probes.install()
    probes.listen()
    recording = Recording(JournalWriter(folder), folder, ignored_paths)
    with recorder.guarded("joining a recording"):
        begin(recording)
        recording.add(reports.PythonJoined())
    atexit.register(_before_exit)


def begin(recording: Recording) -> None:
    for target in patching.missing_hooks:
        recording.gap(patching.missing_reason(target))
    children.invite(recording)
    recorder.current = recording
    for attached in probe.attached:
        if attached.on_start:
            with recorder.guarded("starting a probe"):
                attached.on_start(recording)


def close_transactions() -> None:
    for settle in recorder.settlers:
        if recorder.current:
            with recorder.guarded("closing transactions"):
                settle(recorder.current)


def _before_exit() -> None:
    close_transactions()
    recording = recorder.current
    if recording and isinstance(recording.destination, JournalWriter):
        with recorder.guarded("looking for saved frames"):
            buffers.report_saved_frames(recording)
        with recorder.guarded("writing the last reports"):
            recording.destination.flush()


def _after_fork_in_parent() -> None:
    if recorder.current and recorder.current.folder is None:
        recorder.current.gap(UNHEARD_CHILD)


def _after_fork_in_child() -> None:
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
