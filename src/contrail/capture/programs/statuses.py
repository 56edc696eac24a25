"""Work out how each reported command ended. A record has only the statuses of what ran before it.

A status stays None where nothing tells it, as for a command in the background, or the `psql` of `echo "$(psql ...)"`.
"""

from collections import defaultdict, deque

from contrail.capture.programs import dash
from contrail.capture.programs.records import Record
from contrail.capture.programs.shells import Shell


def settle(records: list[tuple[Shell, Record]], last_status: int | None) -> None:
    """`last_status` is that of the program which the task started."""
    processes = _Processes()
    for shell, record in records:
        if shell.rewritten:
            processes.add_of_dash(shell, record, shell.rewritten)
        else:
            processes.add_of_bash(shell, record)
    processes.end_all(last_status)


class _Processes:
    def __init__(self) -> None:
        self._running: dict[str, tuple[Shell, list[Record]]] = {}
        """The pipeline that each process is running, in the order in which the processes began."""
        self._apart: defaultdict[str, deque[Record]] = defaultdict(deque)
        """The commands that dash runs in subshells, by their places."""
        self._latest = ""
        self._inherited: dict[str, list[int]] = {}
        """For a process that has started `( ... )`, the statuses at that moment."""

    def add_of_dash(self, shell: Shell, record: Record, rewritten: dash.Rewritten) -> None:
        if record.kind == "end" and record.process:
            waiting = self._apart[record.process]
            if len(waiting) == 1:
                waiting[0].status = record.statuses[0]
            waiting.clear()
        elif record.kind != "end" and rewritten.places[int(record.process)].runs_apart:
            self._apart[record.process].append(record)
        else:
            self._follow(shell, record.shell, record)

    def add_of_bash(self, shell: Shell, record: Record) -> None:
        process = record.process
        if process in self._running:
            _, pipeline = self._running[process]
            if record.kind == "command" and shell.is_piped(pipeline[-1], into=record):
                pipeline.append(record)
                return
        elif process != record.shell and self._latest in self._running:
            _, pipeline = self._running[self._latest]
            if not _has_subshells(shell, pipeline):
                self._inherited.setdefault(self._latest, record.statuses)
        self._follow(shell, process, record)

    def end_all(self, status: int | None) -> None:
        if self._running and status is not None:
            self._end(next(iter(self._running)), [status])

    def _follow(self, shell: Shell, process: str, record: Record) -> None:
        if process in self._running:
            self._end(process, record.statuses)
        self._running[process] = shell, [record]
        self._latest = process

    def _end(self, process: str, statuses: list[int]) -> None:
        """A process that began later may have ended just now. A record of its own will correct this."""
        shell, pipeline = self._running[process]
        inherited = self._inherited.pop(process, None)
        if shell.is_in_background(pipeline[-1]):
            return
        if inherited is None or inherited == statuses or not shell.has_background:
            _give(pipeline, inherited or statuses)
        if inherited is None and not _passes_status_on(shell, pipeline):
            statuses = []
        for later in reversed(list(self._running)):
            later_shell, later_pipeline = self._running[later]
            if later == process or later_pipeline[-1].is_settled:
                return
            later_pipeline[-1].is_settled = True
            if statuses and not later_shell.is_in_background(later_pipeline[-1]):
                later_pipeline[-1].status = statuses[0]
            statuses = []  # an earlier subshell's status is lost


def _give(pipeline: list[Record], statuses: list[int]) -> None:
    """`$?` comes first, and bash adds one for each part of the pipeline. A loop that is such a part has no record."""
    own = statuses[1:] or statuses
    if len(own) > len(pipeline):
        own = own[:1] if len(pipeline) == 1 else []
    for record, status in zip(reversed(pipeline), reversed(own), strict=False):
        record.status = status


def _has_subshells(shell: Shell, pipeline: list[Record]) -> bool:
    """Whether the commands themselves may start one that reports."""
    last = pipeline[-1]
    is_apart = len(pipeline) > 1 or shell.is_piped(last) or shell.is_in_background(last)
    return is_apart or any(mark in last.text for mark in ("$(", "`", "<(", ">("))


def _passes_status_on(shell: Shell, pipeline: list[Record]) -> bool:
    """As `x=$(psql ...)` and `bash load.sh` do, and `echo "$(psql ...)"` does not."""
    written = shell.written(pipeline[-1])
    if written is None or len(pipeline) > 1:
        return False
    if not _has_subshells(shell, pipeline) or shell.is_piped(pipeline[-1]):
        return True
    return bool(written.assignments) and not written.words
