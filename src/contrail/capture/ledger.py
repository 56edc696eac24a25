"""Collect what probes report during one recording. Every public method but `finish` is a report."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec

from contrail.capture import locations, recorder
from contrail.capture.frames.headers import Heading, of_schema
from contrail.capture.frames.loaded_columns import Memory, Origin
from contrail.capture.frames.sightings import Sightings
from contrail.capture.journal import JournalReader
from contrail.capture.locations import FileId
from contrail.capture.observation import Observation, Side
from contrail.capture.scratch import Scratch, before_glob
from contrail.capture.summary import Notes, fold_file, summarise
from contrail.model.facets import Json
from contrail.model.flow import Derivation, Flow
from contrail.model.lineage import Column, ColumnEdge, DatasetId, Step

MAX_SINGLE_FILES = 50_000
"""Past this many, a file is folded into its dataset at once, and can no longer be passed through."""
MAX_NODES = 60_000
MAX_QUERIES = 200
MAX_QUERY_CHARACTERS = 100_000
MAX_GAPS = 50
MAX_CONCEALED = 5_000
MAX_COLUMNS = 2_000
UNHEARD_CHILD = "a child process could not write its reports to the temporary folder"

_P = ParamSpec("_P")


def _report(method: Callable[Concatenate["Ledger", _P], None]) -> Callable[Concatenate["Ledger", _P], None]:
    @functools.wraps(method)
    def locked(self: "Ledger", /, *args: _P.args, **kwargs: _P.kwargs) -> None:
        with self.lock:
            method(self, *args, **kwargs)

    return locked


@dataclass(eq=False)
class Ledger:
    started: int
    """The file system's time at the start, in nanoseconds."""
    journals: JournalReader | None
    """None where no temporary folder could be made."""
    lock: threading.RLock = field(default_factory=threading.RLock)
    _flow: Flow[DatasetId] = field(default_factory=Flow)
    _notes: dict[DatasetId, Notes] = field(default_factory=dict)
    _seen: Observation = field(default_factory=Observation)
    _memory: Memory = field(default_factory=Memory)
    _labels: Sightings = field(default_factory=Sightings)
    _scratch: Scratch = field(default_factory=Scratch)
    _database_files: set[str] = field(default_factory=set)
    _unjoined_pythons: int = 0
    _connections: dict[frozenset[str], str] = field(default_factory=dict)
    _understood_modules: set[str] = field(default_factory=set)
    _catching_up: bool = False

    @_report
    def work(self, step: Step[DatasetId], *, inferred: bool = False) -> None:
        """A statement that took effect, or any other work on several datasets at once."""
        if step.renames or "DROP" in step.lifecycle.values():
            self._catch_up()
        if not all(map(self._admit, (*step.reads, *step.writes, *step.renames, *step.renames.values()))):
            return
        self._seen.loads_data |= bool(step.reads and not step.writes)
        lifecycle = dict(step.lifecycle)
        for node in step.reads:
            self._gather(node)
            notes = self._notes[node]
            notes.read_first |= not (notes.written or node in step.writes or node in step.renames)
        for node in step.writes:
            notes = self._notes[node]
            if not notes.written and (isinstance(node, FileId) or (notes.ensured and node not in lifecycle)):
                lifecycle[node] = "CREATE"  # so that it is passed through, should it be removed again
            if step.lifecycle.get(node) in ("CREATE", "OVERWRITE", "TRUNCATE"):
                notes.rows_written, notes.uncounted = None, False
            notes.written, notes.gathered = True, False
        for node in (*step.reads, *step.writes):
            self._notes[node].observed |= not inferred
        moved = {
            new: replace(self._notes[old], written=True, read_first=self._notes[new].read_first)
            for old, new in step.renames.items()
        }
        for old in step.renames:
            self._notes[old].written = self._notes[old].ensured = False
        self._notes.update(moved)
        self._flow.add(replace(step, lifecycle=lifecycle))

    @_report
    def consulted(self, datasets: set[DatasetId]) -> None:
        """A statement read these inside the database, for a write that may yet be rolled back."""
        loads_data = self._seen.loads_data
        self.work(Step(reads=datasets))
        self._seen.loads_data = loads_data

    @_report
    def ensured(self, table: DatasetId) -> None:
        """A statement with IF NOT EXISTS, which may have done nothing. A table that is then only read is no output."""
        if self._admit(table):
            self._notes[table].ensured = self._notes[table].observed = True

    @_report
    def dropped_if_there(self, table: DatasetId) -> None:
        """A DROP with IF EXISTS counts only for a table that the run is known to have used."""
        if (notes := self._notes.get(table)) and notes.observed:
            self.work(Step(writes={table}, lifecycle={table: "DROP"}))

    @_report
    def rename_column(self, table: DatasetId, old: str, new: str | None) -> None:
        self._flow.rename_column(table, old, new)

    @_report
    def read(self, file: DatasetId, *, size: int | None = None, changed: int = 0) -> None:
        """`changed` is when a local file was last changed."""
        file = self._single(file)
        self.work(Step(reads={file}))
        if notes := self._notes.get(file):
            notes.size = notes.size if size is None else size
            notes.fresh = changed > self.started
            if isinstance(file, FileId) and not file.is_local:
                self._memory.downloaded = file

    @_report
    def wrote(self, file: DatasetId, *, size: int | None = None, unless_still: tuple[int, int] | None = None) -> None:
        """`unless_still` is the time and size of a local file that was opened for writing, but may stay as it is."""
        file = self._single(file)
        first = file not in self._notes or not self._notes[file].written
        self.work(Step(writes={file}))
        if notes := self._notes.get(file):
            notes.size, notes.copy_of = size, None
            notes.unless_still = unless_still if first or unless_still is None else notes.unless_still
            if isinstance(file, FileId) and not file.is_local and self._memory.buffered:
                columns, self._memory.buffered = self._memory.buffered, ()
                self.filled(file, [column.name for column in columns])

    @_report
    def suspect(self, side: Side, file: FileId, state: tuple[int, int] | None) -> None:
        """A command is about to touch a local file of this time and size. A write counts only if that changes."""
        if side == "inputs" and state:
            self.work(Step(reads={file}), inferred=True)
        elif side == "outputs" and self._admit(file) and not self._notes[file].written:
            self.work(Step(writes={file}), inferred=True)
            self._notes[file].unless_still = state

    @_report
    def copied(self, source: DatasetId | None, target: DatasetId | None) -> None:
        """Either end may be something other than a dataset, such as a buffer."""
        if source is None or target is None:
            if source:
                self.read(source)
            if target:
                self.wrote(target)
            return
        self._catch_up()
        source, target = self._single(source), self._single(target)
        self.work(Step(reads={source}, writes={target}))
        if (original := self._notes.get(source)) and (copy := self._notes.get(target)):
            copy.copy_of, copy.rows_written, copy.columns = source, original.rows_written, original.columns
            self._link_columns(source, target, original.columns)

    @_report
    def moved(self, source: FileId, target: FileId, *, changed: int = 0, is_folder: bool = False) -> None:
        self._catch_up()
        if not self._admit(source):
            return
        # Only a folder and a database file hold other nodes, and finding those takes a pass over all.
        candidates = list(self._notes) if is_folder or source.name in self._database_files else [source]
        new_names = {node: new for node in candidates if (new := locations.after_move(node, source, target))}
        self._seen.roots.update(new for node, new in new_names.items() if node in self._seen.roots)
        if renames := {node: self._single(new) for node, new in new_names.items() if self._notes[node].written}:
            self._seen.passed_through.update(renames)
            self.work(Step(renames=renames))
        else:
            self.read(source, changed=changed)
            self.copied(source, target)

    @_report
    def removed(self, file: DatasetId) -> None:
        self._catch_up()
        if (notes := self._notes.get(file)) and notes.written:
            notes.written = False
            self._seen.passed_through.add(file)
            self._flow.add(Step(lifecycle={file: "DROP"}))

    @_report
    def made_folder(self, path: str) -> None:
        self._scratch.add(path)

    @_report
    def named(self, root: FileId) -> None:
        """A reader or writer was given this location, so the `key=value` folders below it are partitions."""
        if len(self._seen.roots) < MAX_NODES:
            self._seen.roots.add(root)

    @_report
    def describe(self, dataset: DatasetId, columns: Sequence[Column], facets: Json | None = None) -> None:
        if self._admit(dataset):
            notes = self._notes[dataset]
            notes.columns = tuple(columns[:MAX_COLUMNS]) or notes.columns
            notes.facets = facets or notes.facets

    @_report
    def add_rows(self, dataset: DatasetId, rows: int | None) -> None:
        """None stands for an unknown number, which makes the total unknown."""
        if notes := self._notes.get(dataset):
            notes.uncounted |= rows is None
            notes.rows_written = (notes.rows_written or 0) + (rows or 0)

    @_report
    def frame_read(
        self,
        source: DatasetId | None,
        columns: Sequence[Column],
        rows: int | None,
        *,
        whole: bool,
        heading: Heading | None = None,
    ) -> None:
        """A frame came from a dataset, or from a buffer: all its columns where `whole`, and else a choice of them.

        Without a `heading`, a schema gave its labels.
        """
        self._catch_up()  # a child may have written these labels
        whole, source = whole and source is not None, source or self._memory.downloaded
        self._labels.add_read(source, heading or of_schema(columns))
        if source:
            self.read(source := self._single(source))
        self._memory.uses_frames, self._memory.downloaded = True, None
        if source and (notes := self._notes.get(source)):
            notes.rows_read, notes.holds_frame = rows, True
            notes.columns = tuple(columns) if whole and columns else notes.columns
            if notes.copy_of:
                self._link_columns(notes.copy_of, source, columns)
                self._notes[notes.copy_of].columns = self._notes[notes.copy_of].columns or notes.columns
            self._memory.load([(name, (source, name, Derivation())) for name, _ in columns], replacing=True)

    @_report
    def frame_written(
        self, target: DatasetId | None, columns: Sequence[Column], rows: int | None, *, append: bool
    ) -> None:
        self._catch_up()  # the frame may have been read by a pool's worker
        self._memory.uses_frames, self._memory.buffered = True, () if target else columns
        self._labels.add_written(target, columns)
        if target is None:
            return
        self.wrote(target := self._single(target))
        if notes := self._notes.get(target):
            notes.holds_frame = True
            if not append:
                notes.rows_written, notes.uncounted = None, False
        self.add_rows(target, rows)
        self.describe(target, columns)
        self.filled(target, [column.name for column in columns])

    @_report
    def used_frames(self) -> None:
        self._catch_up()
        self._memory.uses_frames = True

    @_report
    def loaded(self, columns: Iterable[tuple[str, Origin]]) -> None:
        """A query gave the program these columns, each under a name of its own."""
        self._memory.load(columns)

    @_report
    def filled(self, dataset: DatasetId, names: Sequence[str]) -> None:
        """The program wrote these columns from its memory."""
        if dataset.namespace.startswith("duckdb://:python:"):  # a frame that SQL names
            self._labels.add_given_to_sql(names)
        self._flow.add(Step(columns=self._memory.edges_into(dataset, names)))

    @_report
    def pivoted(self, labels: Iterable[str] | None) -> None:
        """These column labels were made from cells, so they are data and not names. None stands for unknown ones."""
        self._labels.add_cells(labels)

    @_report
    def made_from_records(self, keys: Heading) -> None:
        self._labels.add_record_keys(keys)

    @_report
    def labels_renamed(self, old_names: dict[str, str]) -> None:
        self._labels.add_renames(old_names)

    @_report
    def labels_from_sql(self, labels: Sequence[str]) -> None:
        self._labels.add_from_sql(labels)

    @_report
    def labels_to_sql(self, labels: Sequence[str]) -> None:
        self._labels.add_given_to_sql(labels)

    @_report
    def opened_code(self, path: str) -> None:
        """A file of the user's code or settings, which may spell out names."""
        self._seen.code.add_file(path)

    @_report
    def given_settings(self, settings: object) -> None:
        self._seen.code.add_settings(settings)

    @_report
    def query(self, sql: str, dialect: str) -> None:
        queries = self._seen.queries
        if len(queries) < MAX_QUERIES and len(sql) <= MAX_QUERY_CHARACTERS and (sql, dialect) not in queries:
            queries.append((sql, dialect))

    @_report
    def gap(self, reason: str) -> None:
        if len(self._seen.gaps) < MAX_GAPS and reason not in self._seen.gaps:
            self._seen.gaps.append(reason)

    @_report
    def declare(self, side: Side, item: object) -> None:
        if len(self._seen.declared) < MAX_NODES:
            self._seen.declared.append((side, item))

    @_report
    def conceal(self, values: Iterable[str]) -> None:
        if len(self._seen.concealed) > MAX_CONCEALED:
            self._seen.concealed.clear()  # the latest values are the ones that an error is likely to quote
        self._seen.concealed.update(values)

    @_report
    def python_started(self) -> None:
        self._unjoined_pythons += 1

    @_report
    def python_joined(self) -> None:
        self._unjoined_pythons -= 1

    @_report
    def connected(self, library: str, calling_modules: frozenset[str]) -> None:
        """A network connection that no probe accounts for."""
        if len(self._connections) < MAX_GAPS:
            self._connections[calling_modules] = library

    @_report
    def understood(self, module: str) -> None:
        """What this module sends over the network is reported in another way."""
        self._understood_modules.add(module)

    def finish(self) -> Observation:
        with self.lock, recorder.paused():
            self._catch_up()
            if self.journals and not self.journals.is_complete():
                self.gap(UNHEARD_CHILD)
            if self._unjoined_pythons > 0:
                self.gap("started a Python that could not be watched")
            for modules, library in self._connections.items():
                if not modules & self._understood_modules:
                    self.gap(f"used the network through {library}")
            for node, notes in list(self._notes.items()):
                if path := locations.local_path(node):
                    self._check_local(node, notes, path)
                if notes.ensured and not (notes.written or notes.read_first or node in self._seen.passed_through):
                    self.work(Step(writes={node}))
            self._seen.uses_frames = self._memory.uses_frames
            return summarise(self._flow, self._notes, self._labels, self._seen)

    def _check_local(self, node: DatasetId, notes: Notes, path: str) -> None:
        """Only now is it known which files last, and with them which tables, whatever removed the others."""
        if notes.gathered and os.path.exists(before_glob(path)):
            notes.written, notes.read_first = False, True
        try:
            status = os.stat(path)
        except OSError:
            if notes.written and not notes.folded:
                self.removed(node)
            if self._scratch.explains_missing(path, fresh=notes.fresh):
                self._seen.passed_through.add(node)
            return
        if isinstance(node, FileId):
            notes.size = None if os.path.isdir(path) else status.st_size
            notes.written &= notes.unless_still != (status.st_mtime_ns, status.st_size)

    def _gather(self, node: DatasetId) -> None:
        """A folder of the task's own, or a glob in one, that is read as a whole holds what was written below it."""
        if not isinstance(node, FileId) or self._notes[node].written:
            return
        base = FileId(node.namespace, before_glob(node.name))
        is_ours = self._scratch.holds(node.name) or (base in self._notes and self._notes[base].written)
        if is_ours and node.is_local and (base != node or os.path.isdir(node.name)):
            folder = f"{base.name}/"
            for part, notes in list(self._notes.items()):
                if notes.written and not notes.gathered and f"{part.name}/".startswith(folder):
                    self.work(Step(writes={node}))
                    self._notes[node].gathered = True
                    self._flow.add(Step(reads={part}, writes={node}))
                    self._link_columns(part, node, notes.columns)

    def _link_columns(self, source: DatasetId, copy: DatasetId, columns: Sequence[Column]) -> None:
        self._flow.add(Step(columns={ColumnEdge(source, name, copy, name) for name, _ in columns}))

    def _single(self, file: DatasetId) -> DatasetId:
        """The file itself, or its dataset once there are too many files to keep apart."""
        if len(self._notes) < MAX_SINGLE_FILES or file in self._notes or not isinstance(file, FileId):
            return file
        dataset, _ = fold_file(file, self._seen.roots)
        if self._admit(dataset):
            self._notes[dataset].folded = self._notes[dataset].uncounted = True
        return dataset

    def _admit(self, node: DatasetId) -> bool:
        if node not in self._notes:
            if len(self._notes) >= MAX_NODES:
                self.gap(f"touched more than {MAX_NODES:,} files and tables")
                return False
            self._notes[node] = Notes()
            if not isinstance(node, FileId) and (path := locations.local_path(node)):
                self._database_files.add(path)
        return True

    def _catch_up(self) -> None:
        """Take in the children's reports, before something that depends on their order."""
        if self._catching_up or self.journals is None:
            return
        self._catching_up = True
        try:
            for _, method, args, kwargs in self.journals.new_reports():
                report: Callable[..., Any] = getattr(self, method)
                report(*args, **kwargs)
        except Exception as error:  # not through a guard, which reports to the running recording: this may have ended
            self.gap(f"Contrail failed in reading child processes' reports ({type(error).__name__})")
        finally:
            self._catching_up = False
