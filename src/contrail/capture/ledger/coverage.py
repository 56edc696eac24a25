"""What a recording could not see, and what the task stated in its place."""

from contrail.capture import reports
from contrail.capture.observation import Observation
from contrail.model.gaps import Gap, GapKind

MAX_GAPS = 50
MAX_STATED = 60_000


class Coverage:
    def __init__(self, seen: Observation) -> None:
        self._seen = seen
        self._unjoined_pythons = 0
        self._connections: dict[frozenset[str], str] = {}
        self._explained_modules: set[str] = set()

    def add(self, report: reports.CoverageReport) -> None:
        match report:
            case reports.Gap():
                if len(self._seen.gaps) < MAX_GAPS and report not in self._seen.gaps:
                    self._seen.gaps.append(report)
            case reports.PythonStarted():
                self._unjoined_pythons += 1
            case reports.PythonJoined():
                self._unjoined_pythons -= 1
            case reports.Connected(library, calling_modules):
                if len(self._connections) < MAX_GAPS:
                    self._connections[calling_modules] = library
            case reports.Explained(module):
                self._explained_modules.add(module)
            case reports.Stated(side, item):
                if item is not None and len(self._seen.declared) < MAX_STATED:
                    self._seen.declared.append((side, item))

    def gap(self, reason: str, kind: GapKind = "fault", subject: str | None = None) -> None:
        self.add(Gap(reason, kind, subject))

    def finish(self) -> None:
        """Only at the end is it known that no report explains these."""
        if self._unjoined_pythons > 0:
            self.gap("started a Python that could not be watched", "program", "python")
        for modules, library in self._connections.items():
            if not modules & self._explained_modules:
                self.gap(f"used the network through {library}", "connection", library)
