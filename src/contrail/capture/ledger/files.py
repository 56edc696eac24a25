"""Follow single files and objects as they are read, written, copied, moved and removed."""

import os
import stat
from collections.abc import Callable
from dataclasses import replace

from contrail.capture import file_names, locations, reports
from contrail.capture.ledger.datasets import MAX_NODES, Datasets
from contrail.capture.ledger.endpoints import Endpoints
from contrail.capture.ledger.links import Links
from contrail.capture.ledger.notes import Notes
from contrail.capture.ledger.places import Places
from contrail.capture.ledger.scratch import before_glob
from contrail.capture.ledger.summary import fold_file
from contrail.capture.observation import Observation
from contrail.model.endpoints import is_endpoint
from contrail.model.lineage import DatasetId, FileId, Step

MAX_SINGLE_FILES = 50_000
"""Past this many, a file is folded into its dataset at once, and can no longer be passed through."""


class Files:
    def __init__(self, seen: Observation, datasets: Datasets, started: int, lasts: Callable[[str], bool]) -> None:
        """`started` is the file system's time at the start, in nanoseconds."""
        self._seen = seen
        self._datasets = datasets
        self._notes = datasets.notes
        self._started = started
        self._lasts = lasts
        self._places = Places()
        self._links = Links()
        self._endpoints = Endpoints(seen.code)
        self._read_endpoints: set[DatasetId] = set()
        self._table_folders: set[DatasetId] = set()

    def add(self, report: reports.FileReport) -> None:
        match report:
            case reports.Read() if report.file in self._read_endpoints:  # a loop of requests must cost little
                self._notes[report.file].plain_reads += not report.is_followed
            case reports.Read(file, size, changed, is_followed):
                if self._reads_data(file):
                    self.read(file, size, changed, is_followed=is_followed)
            case reports.Wrote(file, size, unless_still, replaces, is_followed):
                if self._writes_data(file):
                    self.wrote(file, size, unless_still, replaces=replaces, is_followed=is_followed)
            case reports.Copied(source, target):
                self._copied(source, target)
            case reports.Saved(source, target):
                notes = self._notes.get(target)
                if notes and notes.written and not (notes.copy_of or notes.holds_frame):
                    self._copied(source, target)
            case reports.Moved():
                self._moved(report)
            case reports.Removed(file):
                self._removed(file)
            case reports.Suspected():
                self._suspected(report)
            case reports.Attempted(step):
                self._attempted(step)
            case reports.MadeFolder(path):
                self._datasets.scratch.add(path)
            case reports.Linked(link, None):
                self._links.made.pop(link, None)
            case reports.Linked(link, str(linked)):
                self._links.made[link] = linked
            case reports.UsedCode(path):
                if len(self._seen.used_code) < MAX_NODES:
                    self._seen.used_code.add(path)
            case reports.CodeFolder(path):
                self._places.add_code(path)
            case reports.UsedClient(files):
                self._endpoints.add_client(files)
            case reports.Root(location, is_whole):
                if is_whole:
                    self._table_folders.add(location)
                if len(self._seen.roots) < MAX_NODES:
                    self._seen.roots.add(self._links.follow_made(location))

    def node_of(self, file: DatasetId) -> DatasetId:
        """The file itself, or its dataset once there are too many files to keep apart."""
        if is_endpoint(file):
            return self._endpoints.node_of(file)
        file = self._links.follow_made(file)
        if self._table_folders and isinstance(file, FileId):
            folders = (FileId(file.namespace, folder) for folder in locations.folders_of(file.name))
            file = next((folder for folder in folders if folder in self._table_folders), file)
        if len(self._notes) < MAX_SINGLE_FILES or file in self._notes or not isinstance(file, FileId):
            return file
        dataset, _ = fold_file(file, self._seen.roots)
        if notes := self._datasets.admit(dataset):
            notes.folded = notes.uncounted = True
        return dataset

    def read(self, file: DatasetId, size: int | None = None, changed: int = 0, *, is_followed: bool = False) -> None:
        file = self.node_of(file)
        self._datasets.work(Step(reads={file}), is_followed=is_followed)
        notes = self._notes.get(file)
        if notes is None:
            return
        if size is not None:
            notes.size = size
        notes.fresh = changed > self._started
        if is_endpoint(file):
            self._read_endpoints.add(file)

    def wrote(
        self,
        file: DatasetId,
        size: int | None = None,
        unless_still: reports.FileState | None = None,
        *,
        replaces: bool = False,
        is_followed: bool = False,
    ) -> None:
        file = self.node_of(file)
        is_first = file not in self._notes or not self._notes[file].written
        self._datasets.work(Step(writes={file}), is_followed=is_followed)
        notes = self._notes.get(file)
        if notes is None:
            return
        notes.size = size
        notes.copy_of = None
        notes.replaced |= replaces
        if is_first or unless_still is None:
            notes.unless_still = unless_still

    def finish(self) -> None:
        self._keep_lasting_links()
        for node, notes in list(self._notes.items()):
            if path := locations.local_path(node):
                self._check_local(node, notes, path)
            was_used = notes.written or notes.read_first or node in self._seen.passed_through
            if notes.ensured and not was_used:
                self._datasets.work(Step(writes={node}))
        written = [node.name for node, notes in self._notes.items() if notes.written and _is_local(node)]
        self._places.remember_written(written)
        self._seen.code.leave_out(self._is_data)
        self._name_endpoints()

    def _name_endpoints(self) -> None:
        names = {node: self._endpoints.final_name(node) for node in self._notes if is_endpoint(node)}
        for node, name in names.items():
            self._notes[node].sent_as = name
        # Scrubbing judges these paths again, and does not know the clients' code.
        self._seen.code.add_names([name.name for name in set(names.values())])

    def _reads_data(self, file: DatasetId) -> bool:
        if file_names.is_table_metadata(file.name):
            return False
        return not _is_local(file) or self._places.reads_data(self._links.follow_made(file).name)

    def _writes_data(self, file: DatasetId) -> bool:
        return not _is_local(file) or self._places.writes_data(self._links.follow_made(file).name)

    def _is_data(self, path: str, was_opened: bool) -> bool:
        """For a file that is named like settings. One that was opened and is no dataset was read as settings."""
        if was_opened and FileId("file", path) not in self._notes:
            return False
        return not locations.is_ignored(path) and not self._places.is_code(path)

    def _keep_lasting_links(self) -> None:
        """A link that the task leaves behind is a dataset, made from what it points at."""
        made, self._links.made = self._links.made, {}
        for link, target in made.items():
            if os.path.islink(link) and os.path.exists(target) and self._reads_data(FileId("file", target)):
                self._copied(FileId("file", target), FileId("file", link))
        self._links.kept = set(made)

    def _suspected(self, report: reports.Suspected) -> None:
        side, file, state = report
        if side == "inputs":
            if state and self._reads_data(file):
                self._datasets.work(Step(reads={file}), inferred=True)
            return
        if self._places.is_commands_log(file.name) or not self._writes_data(file):
            return
        notes = self._datasets.admit(file)
        if notes and not notes.written:
            self._datasets.work(Step(writes={file}), inferred=True)
            notes.unless_still = state

    def _attempted(self, step: Step[DatasetId]) -> None:
        reads = {self.node_of(node) for node in step.reads if self._reads_data(node)}
        writes = {self.node_of(node) for node in step.writes if self._writes_data(node)}
        self._datasets.work(replace(step, reads=reads, writes=writes), inferred=True)
        for node in self._notes.keys() & writes:
            self._notes[node].write_may_have_failed = True

    def _copied(self, source: DatasetId | None, target: DatasetId | None) -> None:
        if source and not self._reads_data(source):
            source = None
        if target and not self._writes_data(target):
            target = None
        if source is None or target is None:
            if source:
                self.read(source)
            if target:
                self.wrote(target, replaces=True)
            return
        source = self.node_of(source)
        target = self.node_of(target)
        self._datasets.work(Step(reads={source}, writes={target}))
        original = self._notes.get(source)
        copy = self._notes.get(target)
        if original and copy:
            copy.replaced = True
            copy.copy_of = source
            copy.is_traced = original.is_traced
            copy.plain_writes = original.plain_writes
            copy.rows_written = original.rows_written
            copy.columns = original.columns
            self._datasets.link_columns(source, target, original.columns)

    def _moved(self, report: reports.Moved) -> None:
        source, target = report.source, report.target
        self._links.made.pop(target.name, None)  # a move replaces a link, and does not go through it
        source, target = self._links.follow_made(source), self._links.follow_made(target)
        if not self._reads_data(source) or not self._writes_data(target):
            self._copied(source, target)
            return
        if not self._datasets.admit(source):
            return
        holds_others = report.is_folder or source.name in self._datasets.database_files
        renames = {}
        for node in self._datasets.within(source) if holds_others else [source]:
            new_name = locations.after_move(node, source, target)
            if new_name and node in self._seen.roots:
                self._seen.roots.add(new_name)
            if new_name and self._notes[node].written:
                renames[node] = self.node_of(new_name)
        if renames:
            self._seen.passed_through.update(renames)
            self._datasets.work(Step(renames=renames))
            for moved in self._notes.keys() & renames.values():
                self._notes[moved].replaced = True
        else:  # the task did not make it, so its old place is an input
            self.read(source, changed=report.changed, is_followed=True)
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
        if not self._lasts(path):
            self._removed(node)
            self._seen.passed_through.add(node)
            return
        try:
            status = os.stat(path)
        except OSError:
            if not notes.folded:
                self._removed(node)
            if self._datasets.scratch.explains_missing(path, fresh=notes.fresh):
                self._seen.passed_through.add(node)
            return
        notes.is_cached = self._places.is_in_tagged_cache(path)
        if isinstance(node, FileId):
            notes.size = None if stat.S_ISDIR(status.st_mode) else status.st_size
            notes.other_name = self._links.other_name(node)
            if notes.unless_still == (status.st_mtime_ns, status.st_size):
                notes.written = False


def _is_local(file: DatasetId) -> bool:
    return isinstance(file, FileId) and file.is_local
