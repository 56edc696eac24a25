"""Take a recording's reports, from the task's threads and from its children's journals, in the order of events."""

import copy
import threading
from collections.abc import Callable, Iterator
from typing import Any, get_args

from contrail.capture import reports
from contrail.capture.journal import UNHEARD_CHILD, JournalReader
from contrail.capture.ledger.coverage import Coverage
from contrail.capture.ledger.datasets import Datasets
from contrail.capture.ledger.files import Files
from contrail.capture.ledger.frames import Frames
from contrail.capture.ledger.merging import merge
from contrail.capture.ledger.summary import summarise
from contrail.capture.ledger.tools import Tools
from contrail.capture.observation import Observation

_MAY_BUILD_ON_EARLIER_WORK = frozenset(
    {
        *(reports.FrameRead, reports.FrameWritten, reports.UsedFrames, reports.Escaped, reports.Steered),
        *(reports.Moved, reports.Removed, reports.DroppedIfThere, reports.PythonStarted),
        *(reports.Filled, reports.Copied, reports.Work),
    }
)

_Reading = Callable[[JournalReader], Iterator[reports.Report]]


class Ledger:
    def __init__(
        self,
        started: int,
        journals: JournalReader | None,
        seen: Observation | None = None,
        lasts: Callable[[str], bool] = lambda path: True,
    ) -> None:
        """`started` is the file system's time, in nanoseconds. `lasts` tells the paths that outlive a container."""
        self._journals = journals
        self._lock = threading.RLock()
        self._seen = seen or Observation()
        self._containers: list[tuple[Observation, list[str]]] = []
        self._coverage = Coverage(self._seen)
        self._datasets = Datasets(self._seen, self._coverage)
        self._files = Files(self._seen, self._datasets, started, lasts)
        self._frames = Frames(self._seen, self._datasets, self._files)
        self._tools = Tools(self._datasets.notes)
        self._takers: dict[type, Callable[[Any], None]] = {
            **dict.fromkeys(get_args(reports.DatasetReport), self._datasets.add),
            **dict.fromkeys(get_args(reports.FileReport), self._files.add),
            **dict.fromkeys(get_args(reports.FrameReport), self._frames.add),
            **dict.fromkeys(get_args(reports.LabelReport), self._frames.add_labels),
            **dict.fromkeys(get_args(reports.ToolReport), self._tools.add),
            **dict.fromkeys(get_args(reports.CoverageReport), self._coverage.add),
        }

    def add(self, report: reports.Report) -> None:
        with self._lock:
            if _builds_on_earlier_work(report):
                self._read_journals(JournalReader.announced_reports)
            self._takers[type(report)](report)

    def add_finished(self, seen: Observation, decisions: list[str]) -> None:
        """What a container's own ledger made of its work. Its paths are not this machine's."""
        with self._lock:
            self._containers.append((seen, decisions))

    def catch_up(self) -> None:
        with self._lock:
            self._read_journals()

    def finish(self) -> Observation:
        with self._lock:
            self._read_journals()
            if self._journals and not self._journals.is_complete():
                self._coverage.gap(UNHEARD_CHILD)
            self._datasets.finish()
            self._files.finish()
            self._coverage.finish({(own.sent_as or node).namespace for node, own in self._datasets.notes.items()})
            seen = summarise(self._datasets, self._frames.labels, self._seen)
            self._tools.add_to(seen)
            for other, decisions in self._containers:
                merge(seen, other)
                seen.decisions.take(decisions)
            return seen

    def copy(self) -> "Ledger":
        """One that can be finished while this goes on. The user's own objects are not copied."""
        with self._lock:
            self._read_journals()
            seen = self._seen
            given: dict[int, object] = {
                id(self._lock): threading.RLock(),
                id(self._journals): None,
                id(seen.declared): [],
                id(seen.code): copy.copy(seen.code),
                id(seen.decisions): seen.decisions,
            }
            return copy.deepcopy(self, given)

    def _read_journals(self, read: _Reading = JournalReader.new_reports) -> None:
        try:
            for report in read(self._journals) if self._journals else ():
                self._takers[type(report)](report)
        except Exception as error:  # not through a guard, which reports to the running recording: this may have ended
            self._coverage.gap(f"Contrail failed in reading child processes' reports ({type(error).__name__})")


def _builds_on_earlier_work(report: reports.Report) -> bool:
    """Such as moving a file, or writing a frame, that a pool's worker made. Other reports spare us the look."""
    if type(report) not in _MAY_BUILD_ON_EARLIER_WORK:
        return False
    if isinstance(report, reports.Filled):
        return report.lineage is not None
    if isinstance(report, reports.Copied):
        return None not in report
    if isinstance(report, reports.Work):
        return bool(report.step.renames) or "DROP" in report.step.lifecycle.values()
    return True
