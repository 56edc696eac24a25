"""Follow single files and objects as they are read, written, copied, moved and removed."""

import os

from contrail.capture import locations, reports
from contrail.capture.frames.loaded_columns import Memory
from contrail.capture.ledger.datasets import MAX_NODES, Datasets
from contrail.capture.ledger.notes import Notes
from contrail.capture.ledger.scratch import before_glob
from contrail.capture.ledger.summary import fold_file
from contrail.capture.observation import Observation
from contrail.model.lineage import DatasetId, FileId, Step

MAX_SINGLE_FILES = 50_000
"""Past this many, a file is folded into its dataset at once, and can no longer be passed through."""


class Files:
    def __init__(self, seen: Observation, datasets: Datasets, memory: Memory, started: int) -> None:
        """`started` is the file system's time at the start, in nanoseconds."""
        self._seen = seen
        self._datasets = datasets
        self._notes = datasets.notes
        self._memory = memory
        self._started = started

    def add(self, report: reports.FileReport) -> None:
        match report:
            case reports.Read(file, size, changed):
                self.read(file, size, changed)
            case reports.Wrote(file, size, unless_still):
                self.wrote(file, size, unless_still)
            case reports.Copied(source, target):
                self._copied(source, target)
            case reports.Moved():
                self._moved(report)
            case reports.Removed(file):
                self._removed(file)
            case reports.Suspected():
                self._suspected(report)
            case reports.MadeFolder(path):
                self._datasets.scratch.add(path)
            case reports.Root(location):
                if len(self._seen.roots) < MAX_NODES:
                    self._seen.roots.add(location)

    def node_of(self, file: DatasetId) -> DatasetId:
        """The file itself, or its dataset once there are too many files to keep apart."""
        if len(self._notes) < MAX_SINGLE_FILES or file in self._notes or not isinstance(file, FileId):
            return file
        dataset, _ = fold_file(file, self._seen.roots)
        if notes := self._datasets.admit(dataset):
            notes.folded = notes.uncounted = True
        return dataset

    def read(self, file: DatasetId, size: int | None = None, changed: int = 0) -> None:
        file = self.node_of(file)
        self._datasets.work(Step(reads={file}))
        notes = self._notes.get(file)
        if notes is None:
            return
        if size is not None:
            notes.size = size
        notes.fresh = changed > self._started
        if _is_remote(file):
            self._memory.downloaded = file

    def wrote(self, file: DatasetId, size: int | None = None, unless_still: reports.FileState | None = None) -> None:
        file = self.node_of(file)
        is_first = file not in self._notes or not self._notes[file].written
        self._datasets.work(Step(writes={file}))
        notes = self._notes.get(file)
        if notes is None:
            return
        notes.size = size
        notes.copy_of = None
        if is_first or unless_still is None:
            notes.unless_still = unless_still
        if _is_remote(file) and self._memory.buffered:
            names = [column.name for column in self._memory.buffered]
            self._memory.buffered = ()
            self._datasets.flow.add(Step(columns=self._memory.edges_into(file, names)))

    def finish(self) -> None:
        for node, notes in list(self._notes.items()):
            if path := locations.local_path(node):
                self._check_local(node, notes, path)
            was_used = notes.written or notes.read_first or node in self._seen.passed_through
            if notes.ensured and not was_used:
                self._datasets.work(Step(writes={node}))

    def _suspected(self, report: reports.Suspected) -> None:
        side, file, state = report
        if side == "inputs":
            if state:
                self._datasets.work(Step(reads={file}), inferred=True)
            return
        notes = self._datasets.admit(file)
        if notes and not notes.written:
            self._datasets.work(Step(writes={file}), inferred=True)
            notes.unless_still = state

    def _copied(self, source: DatasetId | None, target: DatasetId | None) -> None:
        if source is None or target is None:
            if source:
                self.read(source)
            if target:
                self.wrote(target)
            return
        source = self.node_of(source)
        target = self.node_of(target)
        self._datasets.work(Step(reads={source}, writes={target}))
        original = self._notes.get(source)
        copy = self._notes.get(target)
        if original and copy:
            copy.copy_of = source
            copy.rows_written = original.rows_written
            copy.columns = original.columns
            self._datasets.link_columns(source, target, original.columns)

    def _moved(self, report: reports.Moved) -> None:
        source, target = report.source, report.target
        if not self._datasets.admit(source):
            return
        # Only a folder and a database file hold other nodes, and finding those takes a pass over all.
        holds_others = report.is_folder or source.name in self._datasets.database_files
        renames = {}
        for node in list(self._notes) if holds_others else [source]:
            new_name = locations.after_move(node, source, target)
            if new_name and node in self._seen.roots:
                self._seen.roots.add(new_name)
            if new_name and self._notes[node].written:
                renames[node] = self.node_of(new_name)
        if renames:
            self._seen.passed_through.update(renames)
            self._datasets.work(Step(renames=renames))
        else:  # the task did not make it, so its old place is an input
            self.read(source, changed=report.changed)
            self._copied(source, target)

    def _removed(self, file: DatasetId) -> None:
        notes = self._notes.get(file)
        if notes and notes.written:
            notes.written = False
            self._seen.passed_through.add(file)
            self._datasets.flow.add(Step(lifecycle={file: "DROP"}))

    def _check_local(self, node: DatasetId, notes: Notes, path: str) -> None:
        """Only now is it known which files last, and with them which tables, whatever removed the others."""
        if notes.gathered and os.path.exists(before_glob(path)):
            notes.written = False
            notes.read_first = True
        try:
            status = os.stat(path)
        except OSError:
            if not notes.folded:
                self._removed(node)
            if self._datasets.scratch.explains_missing(path, fresh=notes.fresh):
                self._seen.passed_through.add(node)
            return
        if isinstance(node, FileId):
            notes.size = None if os.path.isdir(path) else status.st_size
            if notes.unless_still == (status.st_mtime_ns, status.st_size):
                notes.written = False


def _is_remote(file: DatasetId) -> bool:
    return isinstance(file, FileId) and not file.is_local
