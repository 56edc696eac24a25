"""Hold a transaction's writes back until it commits."""

from collections.abc import Hashable
from dataclasses import dataclass

from contrail.capture import reports
from contrail.capture.databases.effects import Effect
from contrail.capture.frames import results
from contrail.capture.frames.results import Fetched
from contrail.capture.recording import Recording
from contrail.model.lineage import DatasetId, Step

MAX_ORDERED_ENTRIES = 10_000


@dataclass(slots=True)
class Entry:
    """An effect, with the rows of all its repeats."""

    effect: Effect
    rows: int = 0
    counted: bool = True
    fetched: Fetched | None = None
    """Its result, once that is linked to its tables."""
    is_repeat: bool = False
    """Whether an earlier transaction has reported it, so that only its rows are new."""

    def add(self, rows: int | None) -> None:
        if rows is None or rows < 0:
            self.counted = False
        else:
            self.rows += rows


class Transaction:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._savepoints: list[tuple[str | None, dict[Hashable, Entry]]] = [(None, {})]
        self._generation = 0
        self.begun = False
        """Opened by a statement, which the driver may not know of."""
        self.aborted = False
        self.reads: set[DatasetId] = set()
        self.writes: set[DatasetId] = set()

    def add(self, effect: Effect) -> Entry:
        entries = self._savepoints[-1][1]
        self.writes |= effect.step.writes
        if effect.reorders() and len(entries) < MAX_ORDERED_ENTRIES:
            self._generation += 1
        return entries.setdefault((self._generation, effect.key()), Entry(effect))

    def add_repeat(self, sql: str, reported: Entry) -> Entry:
        step = reported.effect.step
        self.reads |= step.reads
        self.writes |= step.writes
        entry = Entry(reported.effect, fetched=reported.fetched, is_repeat=True)
        return self._savepoints[-1][1].setdefault((self._generation, sql), entry)

    def abort(self) -> None:
        self.aborted = True

    def savepoint(self, name: str | None) -> None:
        self._savepoints.append((name, {}))
        if len(self._savepoints) > MAX_ORDERED_ENTRIES:
            self._merge(1, MAX_ORDERED_ENTRIES // 2)

    def release(self, name: str | None) -> None:
        if depth := self._depth(name):
            self._merge(depth, len(self._savepoints))

    def roll_back_to(self, name: str | None) -> None:
        if depth := self._depth(name):
            self._savepoints[depth:] = [(name, {})]
            self.aborted = False

    def commit(self, recording: Recording) -> None:
        if not self.aborted:
            for _, entries in self._savepoints:
                for entry in entries.values():
                    if entry.is_repeat:
                        report_rows(entry.effect, entry.rows if entry.counted else None, recording)
                        continue
                    report(entry, recording)
                    if entry.fetched:
                        entry.fetched.escape()
        self.clear()

    def _depth(self, name: str | None) -> int:
        depths = range(len(self._savepoints) - 1, 0, -1)
        return next((depth for depth in depths if self._savepoints[depth][0] == name), 0)

    def _merge(self, start: int, end: int) -> None:
        kept = self._savepoints[start - 1][1]
        for _, entries in self._savepoints[start:end]:
            for key, entry in entries.items():
                if kept.setdefault(key, entry) is not entry:
                    kept[key].add(entry.rows if entry.counted else None)
        del self._savepoints[start:end]


def report(entry: Entry, recording: Recording) -> None:
    """The caller answers for the entry's result."""
    effect = entry.effect
    recording.table_changes.update([*effect.changed(), *effect.step.renames.values(), *effect.frames])
    for frame, names in effect.frames.items():
        recording.add(reports.UsedFrames())
        recording.add(reports.Work(Step(writes={frame}, temporary={frame}, lifecycle={frame: "OVERWRITE"})))
        recording.add(reports.Filled(frame, names, effect.lineages.get(frame)))
    recording.add(reports.Work(effect.step, is_followed=effect.result is not None))
    for definition in effect.definitions:
        recording.add(definition)
    for table in effect.ensured:
        recording.add(reports.Ensured(table))
    for table in effect.maybe_dropped:
        recording.add(reports.DroppedIfThere(table))
    for table, old, new in effect.renamed_columns:
        recording.add(reports.ColumnRenamed(table, old, new))
    for dataset, names in effect.from_memory.items():
        recording.add(reports.Filled(dataset, names, effect.lineages.get(dataset)))
    if effect.returned:
        recording.add(reports.Work(Step(reads=effect.returned)))
    if effect.result:
        entry.fetched = results.load(effect.result, recording)
    report_rows(effect, entry.rows if entry.counted else None, recording)


def report_rows(effect: Effect, rows: int | None, recording: Recording) -> None:
    if effect.rows == "none":
        return
    is_known = effect.rows == "counted" and rows is not None and rows >= 0
    for dataset in effect.step.writes:
        recording.add(reports.RowsAdded(dataset, rows if is_known else None))
