"""Take in the frames that a task has read and written, and note where their labels came from."""

from collections.abc import Sequence

from contrail.capture import reports
from contrail.capture.labels import headers
from contrail.capture.labels.sightings import Sightings
from contrail.capture.ledger.datasets import Datasets
from contrail.capture.ledger.files import Files
from contrail.capture.observation import Observation
from contrail.model.lineage import Column, DatasetId, FileId, Step

MAX_CONCEALED = 5_000


class Frames:
    def __init__(self, seen: Observation, datasets: Datasets, files: Files) -> None:
        self._seen = seen
        self._datasets = datasets
        self._files = files
        self._memory = datasets.memory
        self.labels = Sightings()

    def add(self, report: reports.FrameReport) -> None:
        match report:
            case reports.FrameRead():
                self._read(report)
            case reports.FrameWritten():
                self._written(report)
            case reports.UsedFrames():
                self._seen.uses_frames = True
            case reports.Steered():
                self._memory.steer()
            case reports.Loaded(source, load, names):
                node = self._files.node_of(source)
                self._loaded(node if node in self._datasets.notes else source, load, names)
            case reports.Escaped(origins):
                self._memory.escape(origins)
            case reports.Filled(dataset, names, lineage):
                self._fill(dataset, names, lineage)

    def add_labels(self, report: reports.LabelReport) -> None:
        match report:
            case reports.Concealed(values):
                if len(self._seen.concealed) > MAX_CONCEALED:
                    self._seen.concealed.clear()  # the latest values are the ones that an error is likely to quote
                self._seen.concealed.update(values)
            case reports.LabelsFromLiterals(labels):
                self.labels.literals.update(labels)
            case reports.Pivoted(labels):
                self.labels.add_cells(labels)
            case reports.RecordKeys(keys):
                self.labels.add_record_keys(keys)
            case reports.LabelsRenamed(old_names):
                self.labels.add_renames(old_names)
            case reports.LabelsFromSql(labels):
                self.labels.add_from_sql(labels)
            case reports.LabelsToSql(labels):
                self.labels.add_given_to_sql(labels)
            case reports.OpenedCode(path):
                self._seen.code.add_file(path)
            case reports.Settings(texts):
                self._seen.code.add_settings(texts)
            case reports.Names(texts):
                self._seen.code.add_names(texts)
            case reports.Listed(folder):
                self._seen.code.add_listed(folder)
            case reports.Entered(file, name):
                self._seen.code.add_entry(file, name)
            case reports.WroteValue(dataset, labels):
                self.labels.add_value(dataset, labels)
            case reports.WroteRows(file):
                if notes := self._datasets.notes.get(file):
                    notes.holds_rows = True

    def _read(self, report: reports.FrameRead) -> None:
        columns = report.columns
        source = report.source
        self.labels.add_read(source, report.heading or headers.of_schema(columns))
        if source:
            source = self._files.node_of(source)
            self._files.read(source, is_followed=report.is_followed)
        self._seen.uses_frames = True
        if source is None or source not in self._datasets.notes:
            return
        notes = self._datasets.notes[source]
        notes.rows_read = report.rows
        notes.holds_frame = True
        if report.is_followed and report.was_open:
            notes.plain_reads = max(notes.plain_reads - 1, 0)
        if report.whole and columns:
            notes.columns = tuple(columns)
        if notes.copy_of:
            original = self._datasets.notes[notes.copy_of]
            original.columns = original.columns or notes.columns

    def _loaded(self, source: DatasetId, load: DatasetId, names: Sequence[str]) -> None:
        notes = self._datasets.notes.get(source)
        if notes is None:
            return
        self._seen.loads_data = True  # also where a statement wrote, as with RETURNING
        if notes.copy_of:
            self._datasets.link_columns(notes.copy_of, source, [Column(name) for name in names])
        self._memory.load(source, load, names)

    def _written(self, report: reports.FrameWritten) -> None:
        columns = report.columns
        self._seen.uses_frames = True
        self.labels.add_written(report.target, columns)
        if report.target is None:
            return
        target = self._files.node_of(report.target)
        size = self._datasets.notes[target].size if target in self._datasets.notes else None  # as its upload told
        self._files.wrote(target, size, replaces=not report.append, is_followed=report.lineage is not None)
        notes = self._datasets.notes.get(target)
        if notes is None:
            return
        notes.holds_frame = True
        if not report.append:
            notes.forget_rows()
        if not report.append and isinstance(target, FileId):  # a scratch file may be used for one frame after another
            self._datasets.flow.add(Step(lifecycle={target: "OVERWRITE"}))
        if report.lineage and not report.append:
            notes.plain_writes = 0
        elif report.lineage and report.was_open:
            notes.plain_writes = max(notes.plain_writes - 1, 0)
        self._datasets.add_rows(target, report.rows)
        self._datasets.add(reports.Described(target, columns))
        self._fill(target, [column.name for column in columns], report.lineage)

    def _fill(self, dataset: DatasetId, names: Sequence[str], lineage: reports.Lineage | None) -> None:
        if dataset.namespace.startswith("duckdb://:python:"):  # a frame that SQL names
            self.labels.add_given_to_sql(names)
        if lineage and dataset in self._datasets.notes:
            self._datasets.notes[dataset].is_traced = True
        self._memory.fill(dataset, names, lineage)
