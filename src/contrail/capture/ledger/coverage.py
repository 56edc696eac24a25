"""What a recording could not see, and what the task stated in its place."""

from collections.abc import Iterable

from contrail.capture import reports
from contrail.capture.ledger.scopes import Scopes
from contrail.capture.observation import Observation
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap, GapKind

MAX_GAPS = 50
MAX_REPORTS = 2_000
"""Of gaps and connections. Many differ only in their host, and end as one gap."""
MAX_STATED = 60_000

_TOO_MANY = Gap("had more gaps than can be listed", "limit", None, (ANYWHERE, LOCAL_FILES))


class Coverage:
    def __init__(self, seen: Observation) -> None:
        self._seen = seen
        self._unjoined_pythons = 0
        self._gaps: dict[Gap, None] = {}
        self._connections: dict[reports.Connected, None] = {}
        self._explained_modules: set[str] = set()
        self._reachable: set[str] = set()

    def add(self, report: reports.CoverageReport) -> None:
        match report:
            case reports.Gap():
                self._gaps[report if len(self._gaps) < MAX_REPORTS else _TOO_MANY] = None
            case reports.PythonStarted():
                self._unjoined_pythons += 1
            case reports.PythonJoined():
                self._unjoined_pythons -= 1
            case reports.Connected():
                if len(self._connections) < MAX_REPORTS:
                    self._connections[report] = None
                elif report not in self._connections:
                    self.add(_TOO_MANY)
            case reports.Explained(module):
                self._explained_modules.add(module)
            case reports.Reachable(systems):
                self._reachable.update(systems)
            case reports.Stated(side, item):
                if item is not None and len(self._seen.declared) < MAX_STATED:
                    self._seen.declared.append((side, item))

    def gap(self, reason: str, kind: GapKind = "fault", subject: str | None = None) -> None:
        self.add(Gap(reason, kind, subject))

    def finish(self, namespaces: Iterable[str]) -> None:
        """Only at the end is it known that no report explains these. `namespaces` are those of the task's datasets."""
        if self._unjoined_pythons > 0:
            self.add(Gap("started a Python that could not be watched", "program", "python", (ANYWHERE, LOCAL_FILES)))
        for gap, modules in self._connections:
            if not modules & self._explained_modules:
                self.add(gap)
        if not self._gaps:
            return
        gaps = list(self._gaps)
        scopes = Scopes(self._seen.code, self._reachable, namespaces)
        self._seen.gaps += _at_most(scopes.finish(gaps))


def _at_most(gaps: list[Gap]) -> list[Gap]:
    """One gap stands for the rest, and reaches all that they do."""
    if len(gaps) <= MAX_GAPS:
        return gaps
    systems = {entry for gap in gaps[MAX_GAPS - 1 :] for entry in gap.systems}
    return [*gaps[: MAX_GAPS - 1], _TOO_MANY._replace(systems=tuple(sorted(systems)))]
