"""Match the columns of the frames that a task writes to those that it has loaded, and note where labels came from."""

from collections.abc import Sequence

from contrail.capture import reports
from contrail.capture.frames import headers
from contrail.capture.frames.loaded_columns import Memory
from contrail.capture.frames.sightings import Sightings
from contrail.capture.ledger.datasets import Datasets
from contrail.capture.ledger.files import Files
from contrail.capture.observation import Observation
from contrail.model.endpoints import is_endpoint
from contrail.model.flow import Derivation
from contrail.model.lineage import DatasetId, Step

MAX_CONCEALED = 5_000


class Frames:
    def __init__(self, seen: Observation, datasets: Datasets, files: Files, memory: Memory) -> None:
        self._seen = seen
        self._datasets = datasets
        self._files = files
        self._memory = memory
        self.labels = Sightings()

    def add(self, report: reports.FrameReport) -> None:
        match report:
            case reports.FrameRead():
                self._read(report)
            case reports.FrameWritten():
                self._written(report)
            case reports.UsedFrames():
                self._memory.uses_frames = True
            case reports.Loaded(columns):
                self._seen.loads_data = True  # also where the statement wrote, as with RETURNING
                self._memory.load(columns)
            case reports.Filled(dataset, names):
                self._fill(dataset, names)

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
        source = report.source or self._memory.downloaded
        self.labels.add_read(source, report.heading or headers.of_schema(columns))
        if source:
            source = self._files.node_of(source)
            self._files.read(source)
        self._memory.uses_frames = True
        self._memory.downloaded = None
        if source is None or source not in self._datasets.notes:
            return
        notes = self._datasets.notes[source]
        notes.rows_read = report.rows
        notes.holds_frame = True
        is_all_of_it = report.source or is_endpoint(source)  # a buffer may hold only a part of an object
        if report.whole and is_all_of_it and columns:
            notes.columns = tuple(columns)
        if notes.copy_of:
            original = self._datasets.notes[notes.copy_of]
            original.columns = original.columns or notes.columns
            self._datasets.link_columns(notes.copy_of, source, columns)
        self._memory.load([(name, (source, name, Derivation())) for name, _ in columns], replacing=True)

    def _written(self, report: reports.FrameWritten) -> None:
        columns = report.columns
        self._memory.uses_frames = True
        self.labels.add_written(report.target, columns)
        if report.target is None:
            self._memory.buffered = columns
            return
        self._memory.buffered = ()
        target = self._files.node_of(report.target)
        self._files.wrote(target, replaces=not report.append)
        if notes := self._datasets.notes.get(target):
            notes.holds_frame = True
            if not report.append:
                notes.forget_rows()
        self._datasets.add_rows(target, report.rows)
        self._datasets.add(reports.Described(target, columns))
        self._fill(target, [column.name for column in columns])

    def _fill(self, dataset: DatasetId, names: Sequence[str]) -> None:
        if dataset.namespace.startswith("duckdb://:python:"):  # a frame that SQL names
            self.labels.add_given_to_sql(names)
        self._datasets.flow.add(Step(columns=self._memory.edges_into(dataset, names)))
