"""Begin and end the watch of a Python that a container's command has started. Its children join as on a worker."""

import atexit
import fcntl
import logging
import os
import resource
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from contrail.capture import joining, recorder, reports
from contrail.capture.boot.sitecustomize import Lender
from contrail.capture.journal import JournalReader
from contrail.capture.probes.storage.descriptors import OpenBefore
from contrail.containers import lines
from contrail.containers.terms import REPORT_FILE, TERMS_FILE, Terms
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap

_EVERYWHERE = (ANYWHERE, LOCAL_FILES)
_UNKNOWN_ENTRY_POINT = Gap("ran the image's entry point, which is more than a Python", "program", None, _EVERYWHERE)
_UNFINISHED = Gap("a Python did not reach its end", "elsewhere", "python", _EVERYWHERE)


def begin(given_folder: str, work_folder: str, libraries: str) -> None:
    # A warning would become part of the container's output, and so of an XCom. Each fault is a gap too.
    logging.getLogger("contrail").disabled = True
    sys.meta_path.append(Lender("sqlglot", [libraries]))
    with open(os.path.join(given_folder, TERMS_FILE)) as file:
        terms = Terms.from_text(file.read())
    python = _Python(terms, work_folder)
    python.announce()
    atexit.register(python.end)  # the first to be registered is the last to run
    joining.join(python.journals, [given_folder, work_folder])
    with recorder.guarded("joining a container's recording"):
        python.note_start()


class _Python:
    def __init__(self, terms: Terms, work_folder: str) -> None:
        self._terms = terms
        self._work_folder = work_folder
        self._pid = os.getpid()
        self._folder = terms.folder or os.getcwd()
        self.journals = os.path.join(work_folder, "journals")
        self._states = os.path.join(work_folder, "pythons")
        """Has a file for each Python of the command, which is empty until that one ends."""
        self._own_state = os.path.join(self._states, os.urandom(8).hex())

    def announce(self) -> None:
        with self._alone():
            self._send([lines.BEGUN])
            if not os.path.exists(self._states):
                os.mkdir(self.journals)
                JournalReader(self.journals)  # which prepares the folder
                os.mkdir(self._states)
                with open(os.path.join(self._work_folder, "started"), "x"):
                    pass
            with open(self._own_state, "x"):
                pass

    def note_start(self) -> None:
        recording = recorder.current
        if recording is None:
            return
        recording.add(reports.PythonStarted())
        recording.before_end.append(OpenBefore().report)
        if self._terms.command is None and not _is_all_that_ran():
            recording.add(_UNKNOWN_ENTRY_POINT)

    def end(self) -> None:
        recording = recorder.current
        if os.getpid() != self._pid or recording is None:
            return
        for report in recording.before_end:
            with recorder.guarded("ending the recording"):
                report(recording)
        recorder.current = None
        with suppress(Exception), self._alone():  # the task then hears of no end, which is a gap
            self._sum_up()

    def _sum_up(self) -> None:
        from contrail.containers import command, summing_up

        with open(self._own_state, "w") as state:
            state.write("ended")
        have_ended = [entry.stat().st_size > 0 for entry in os.scandir(self._states)]
        last_reports = list(command.reports_of(self._terms.command or [], self._folder, len(have_ended)))
        if not all(have_ended):
            last_reports.append(_UNFINISHED)
        started = os.stat(os.path.join(self._work_folder, "started")).st_mtime_ns
        summary = summing_up.sum_up(self._terms, JournalReader(self.journals, is_new=False), started, last_reports)
        self._send(lines.of_summary(summary.as_json(), self._terms.key), replacing=True)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        lock = os.open(self._work_folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        finally:
            os.close(lock)

    def _send(self, sent: Iterable[bytes], *, replacing: bool = False) -> None:
        if self._terms.uses_log:
            descriptor = _open_log()
        else:
            flags = os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if replacing else os.O_APPEND)
            descriptor = os.open(os.path.join(self._work_folder, REPORT_FILE), flags, 0o666)
        try:
            for line in sent:
                os.write(descriptor, line)
        finally:
            os.close(descriptor)


def _is_all_that_ran() -> bool:
    """Whether this is the container's main process, and started no other before it became a Python."""
    if os.getppid() != 0 or resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt:
        return False
    return [name for name in os.listdir("/proc") if name.isdigit()] == [str(os.getpid())]


def _open_log() -> int:
    """The main process's standard error. This process's own may lead into the task's data."""
    path = f"/proc/{_main_process()}/fd/2"
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        raise OSError("the container's standard error goes to a file")
    if os.path.samestat(status, os.fstat(2)):  # another user may own it, so that it cannot be opened again
        return os.dup(2)
    return os.open(path, os.O_WRONLY | os.O_NOCTTY)


def _main_process() -> int:
    """Its parent is outside the container."""
    pid, parent = os.getpid(), os.getppid()
    while parent:
        pid = parent
        with open(f"/proc/{pid}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
    return pid
