"""What passed through the program's memory: the columns that were followed there, and the values that were not."""

from collections.abc import Collection
from typing import NamedTuple

from contrail.capture import origins, reports
from contrail.capture.frames.loads import EARLIER
from contrail.capture.frames.traces import UNKNOWN
from contrail.capture.ledger.notes import Notes
from contrail.capture.observation import MAX_COLUMNS
from contrail.model.facets import WITHHELD
from contrail.model.flow import Flow
from contrail.model.lineage import ColumnEdge, DatasetId, FileId, Step

_ESCAPED = DatasetId("", "escaped")
"""A node that is fed by each column whose values have left the traced world."""
_PLAIN = DatasetId("", "plain")
"""The same for the datasets that the task made, and then read without a frame."""


class Unfollowed(NamedTuple):
    """All that a value of unknown origin may come from, in terms of the datasets that last."""

    whole: set[DatasetId]
    columns: set[ColumnEdge[DatasetId]]
    rows: set[DatasetId]
    """Those of which at least the number of rows was taken."""


class Memory:
    def __init__(self, flow: Flow[DatasetId], notes: dict[DatasetId, Notes]) -> None:
        self._flow = flow
        self._notes = notes
        self._loaded: dict[DatasetId, set[str]] = {}
        """The columns of each load that are linked to their dataset."""
        self._framed: set[DatasetId] = set()
        """The datasets that were read into frames, themselves or as a copy."""
        self._has_unfollowed = False

    @property
    def has_followed(self) -> bool:
        return bool(self._loaded)

    def read_plainly(self, node: DatasetId) -> None:
        """Without a frame, or with one that is not traced."""
        notes = self._notes[node]
        notes.plain_reads += 1
        self._has_unfollowed = True
        if notes.written:  # it may be gone by the end
            self._flow.add(Step(reads={node}, writes={_PLAIN}))

    def load(self, source: DatasetId, load: DatasetId, names: Collection[str]) -> None:
        self._loaded.setdefault(load, set()).update(names)
        self._framed |= {source, self._notes[source].copy_of or source}
        if isinstance(source, FileId) and self._notes[source].written:
            self._explain(source, names)
        edges = {ColumnEdge(source, name, load, name) for name in names}
        if not isinstance(source, FileId) and self._flow.is_new(source):
            edges |= self._unexplained(source, load, names)
        self._flow.add(Step(reads={source}, writes={load}, temporary={load}, columns=edges))

    def _unexplained(self, table: DatasetId, load: DatasetId, names: Collection[str]) -> set[ColumnEdge[DatasetId]]:
        """The task made this table. If it is scratch, a column that analysis has lost must not look constant."""
        lost = [name for name in names if not self._flow.is_filled(table, name)]
        return origins.marks(load, lost, "untraced") if lost and self._flow.sources(table) - {origins.MARKS} else set()

    def steer(self) -> None:
        self._loaded[EARLIER] = {"value"}
        marks = origins.marks(EARLIER, ["value"], "program" if self._has_unfollowed else "constant")
        self._flow.add(Step(writes={EARLIER}, temporary={EARLIER}, columns=marks))

    def _explain(self, file: DatasetId, names: Collection[str]) -> None:
        """The task made this file. If it is scratch, a column that nothing is known to fill must not look constant."""
        unexplained = [name for name in names if self._notes[file].plain_writes or not self._flow.is_filled(file, name)]
        if unexplained:
            mark: origins.Mark = "untraced" if self._flow.sources(file) - {origins.MARKS} else "program"
            self._flow.add(Step(columns=origins.marks(file, unexplained, mark)))

    def escape(self, escaped: reports.Origins) -> None:
        self._has_unfollowed = True
        step: Step[DatasetId] = Step(writes={_ESCAPED})
        self._add(step, escaped, _ESCAPED, "")
        self._flow.add(step)

    def fill(self, target: DatasetId, names: Collection[str], lineage: reports.Lineage | None) -> None:
        """The program wrote these columns."""
        if lineage is None:
            self._flow.add(Step(columns=origins.marks(target, names, "program")))
            return
        step: Step[DatasetId] = Step(writes={target})
        self._add(step, lineage.rows, target, None)
        for position, (name, sources) in enumerate(lineage.columns.items()):
            column = name if position < MAX_COLUMNS - 1 or name in names else WITHHELD
            if not self._add(step, sources, target, column):
                step.columns |= origins.marks(target, [column], "constant")
        step.columns |= origins.marks(target, set(names) - lineage.columns.keys() - {WITHHELD}, "program")
        self._flow.add(step)

    def _add(self, step: Step[DatasetId], sources: reports.Origins, target: DatasetId, column: str | None) -> bool:
        """Returns whether any column feeds the target's."""
        before = len(step.columns)
        for origin in sources:
            load, name, how = origin
            if origin in UNKNOWN or not self._is_loaded(load, name):  # such as one that an earlier task has read
                step.columns.add(ColumnEdge(origins.MARKS, "program", target, column))
            elif name is None:
                step.reads.add(load)
            else:
                step.columns.add(ColumnEdge(load, name, target, column, how.type, *how))
        return len(step.columns) > before

    def _is_loaded(self, load: DatasetId, name: str | None) -> bool:
        return load in self._loaded and (name is None or name in self._loaded[load])

    def take_unfollowed(self, net: Step[DatasetId]) -> Unfollowed:
        """Remove this module's own nodes from a run's result."""
        columns = {edge for edge in net.columns if edge.target == _ESCAPED}
        net.columns -= columns
        net.writes -= {_ESCAPED, _PLAIN}
        plain = {node for node, notes in self._notes.items() if notes.plain_reads > 0}
        # The program held a download's bytes on their way to a frame. That is an escape of all its columns.
        held = {node for node in plain & self._framed if isinstance(node, FileId) and not self._notes[node].written}
        columns |= {ColumnEdge(node, WITHHELD, _ESCAPED, "") for node in held}
        whole = (plain - held) | self._flow.sources(_PLAIN)
        rows = self._flow.sources(_ESCAPED) | held
        if any(edge.source == origins.MARKS and edge.source_column == "untraced" for edge in columns):
            whole |= rows
        columns = {edge for edge in columns if edge.source != origins.MARKS}
        return Unfollowed(whole - {origins.MARKS}, columns, rows - {origins.MARKS})
