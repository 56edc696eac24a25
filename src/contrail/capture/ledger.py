"""Collect what probes report during one recording. Every method is a report, and returns nothing."""

import functools
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Concatenate, ParamSpec

from contrail.capture import recorder
from contrail.capture.journal import JournalReader
from contrail.capture.locations import FileId
from contrail.capture.observation import Observation, Side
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

_SCRATCH_NAME = re.compile(r"te?mp|\.part$|/\.[^/]*$|~$", re.IGNORECASE)
_P = ParamSpec("_P")

Origin = tuple[DatasetId, str, Derivation]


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
    journals: JournalReader
    lock: threading.RLock = field(default_factory=threading.RLock)
    _flow: Flow[DatasetId] = field(default_factory=Flow)
    _notes: dict[DatasetId, Notes] = field(default_factory=dict)
    _seen: Observation = field(default_factory=Observation)
    _in_memory: dict[str, set[Origin]] = field(default_factory=dict)
    """Where the columns that the program has loaded came from, by their name in lower case."""
    _uses_frames: bool = False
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
            notes = self._notes[node]
            notes.read_first = notes.read_first or not (notes.written or node in step.writes)
        for node in step.writes:
            notes = self._notes[node]
            if isinstance(node, FileId) and not notes.written:
                lifecycle[node] = "CREATE"
            if step.lifecycle.get(node) in ("CREATE", "OVERWRITE", "TRUNCATE"):
                notes.rows_written, notes.uncounted = None, False
            notes.written = True
        for node in (*step.reads, *step.writes):
            self._notes[node].observed |= not inferred
        moved = {new: replace(self._notes[old], written=True, read_first=False) for old, new in step.renames.items()}
        for old in step.renames:
            self._notes[old].written = False
        self._notes.update(moved)
        self._flow.add(replace(step, lifecycle=lifecycle))

    @_report
    def consulted(self, datasets: set[DatasetId]) -> None:
        """A statement read these inside the database, for a write that may yet be rolled back."""
        loads_data = self._seen.loads_data
        self.work(Step(reads=datasets))
        self._seen.loads_data = loads_data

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

    @_report
    def wrote(self, file: DatasetId, *, size: int | None = None, unless_still: tuple[int, int] | None = None) -> None:
        """`unless_still` is the time and size of a local file that was opened for writing, but may stay as it is."""
        file = self._single(file)
        first = file not in self._notes or not self._notes[file].written
        self.work(Step(writes={file}))
        if notes := self._notes.get(file):
            notes.size, notes.copy_of = size, None
            notes.unless_still = unless_still if first or unless_still is None else notes.unless_still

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
            self.work(Step(reads={source} if source else set(), writes={target} if target else set()))
            return
        self._catch_up()
        source, target = self._single(source), self._single(target)
        self.work(Step(reads={source}, writes={target}))
        if (original := self._notes.get(source)) and (copy := self._notes.get(target)):
            copy.copy_of, copy.rows_written = source, original.rows_written
            self._describe_copy(target, original.columns)

    @_report
    def moved(self, source: FileId, target: FileId, *, changed: int = 0, is_folder: bool = False) -> None:
        self._catch_up()
        below = [node for node in self._notes if _is_below(node, source)] if is_folder else []
        renames: dict[DatasetId, DatasetId] = {
            node: FileId(target.namespace, target.name + node.name.removeprefix(source.name))
            for node in [source, *below]
            if node in self._notes and self._notes[node].written
        }
        for root in [root for root in self._seen.roots if root == source or _is_below(root, source)]:
            self._seen.roots.add(FileId(target.namespace, target.name + root.name.removeprefix(source.name)))
        if renames:
            self._seen.passed_through.update(renames)
            self.work(Step(renames={old: self._single(new) for old, new in renames.items()}))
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
    def frame_read(self, dataset: DatasetId, columns: Sequence[Column], rows: int | None, *, whole: bool) -> None:
        """A frame came from a dataset: all its columns where `whole`, and else a choice of them."""
        self._uses_frames = True
        self.read(dataset := self._single(dataset))
        if notes := self._notes.get(dataset):
            notes.rows_read = rows
            notes.columns = tuple(columns[:MAX_COLUMNS]) if whole and columns else notes.columns
            if notes.copy_of:
                self._describe_copy(dataset, columns)
                original = self._notes[notes.copy_of]
                original.columns = original.columns or notes.columns
            self.loaded([(column.name, (dataset, column.name, Derivation())) for column in columns[:MAX_COLUMNS]])

    @_report
    def frame_written(self, dataset: DatasetId, columns: Sequence[Column], rows: int | None, *, append: bool) -> None:
        self._uses_frames = True
        self.wrote(dataset := self._single(dataset))
        if not append and (notes := self._notes.get(dataset)):
            notes.rows_written, notes.uncounted = None, False
        self.add_rows(dataset, rows)
        self.describe(dataset, columns)
        self.filled(dataset, [column.name for column in columns[:MAX_COLUMNS]])

    @_report
    def used_frames(self) -> None:
        self._uses_frames = True

    @_report
    def loaded(self, columns: Iterable[tuple[str, Origin]]) -> None:
        """The program now holds these columns, each under a name of its own."""
        for name, origin in columns:
            if len(self._in_memory) < MAX_NODES and len(known := self._in_memory.setdefault(name.lower(), set())) < 100:
                known.add(origin)

    @_report
    def filled(self, dataset: DatasetId, names: Sequence[str]) -> None:
        """The program wrote these columns from its memory. Where it works with frames, they are matched by name."""
        if not self._uses_frames:
            return
        edges = {
            ColumnEdge(source, column, dataset, name, how.type, how.subtype, how.masking, inferred=True)
            for name in names
            for source, column, how in self._in_memory.get(name.lower(), ())
            if source != dataset
        }
        self._flow.add(Step(columns=edges))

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
            if self._unjoined_pythons > 0:
                self.gap("started a Python that could not be watched")
            for modules, library in self._connections.items():
                if not modules & self._understood_modules:
                    self.gap(f"used the network through {library}")
            for node, notes in list(self._notes.items()):
                if isinstance(node, FileId) and node.is_local:
                    self._check_local_file(node, notes)
            return summarise(self._flow, self._notes, self._seen)

    def _check_local_file(self, file: FileId, notes: Notes) -> None:
        """Only now is it known which files last, whatever removed the others."""
        try:
            status = os.stat(file.name)
        except OSError:
            if notes.written and not notes.folded:
                self.removed(file)
            elif notes.fresh and (file.name.startswith(tempfile.gettempdir()) or _SCRATCH_NAME.search(file.name)):
                self._seen.passed_through.add(file)
            return
        notes.size = None if os.path.isdir(file.name) else status.st_size
        if notes.unless_still == (status.st_mtime_ns, status.st_size):
            notes.written = False

    def _describe_copy(self, copy: DatasetId, columns: Sequence[Column]) -> None:
        notes = self._notes[copy]
        notes.columns = notes.columns or (self._notes[notes.copy_of].columns if notes.copy_of else ())
        if source := notes.copy_of:
            self._flow.add(Step(columns={ColumnEdge(source, name, copy, name) for name, _ in columns[:MAX_COLUMNS]}))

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
        return True

    def _catch_up(self) -> None:
        """Take in the children's reports, before something that depends on their order."""
        if self._catching_up:
            return
        self._catching_up = True
        try:
            with recorder.guarded("reading child processes' reports"):
                for _, method, args, kwargs in self.journals.new_reports():
                    report: Callable[..., Any] = getattr(self, method)
                    report(*args, **kwargs)
        finally:
            self._catching_up = False


def _is_below(node: DatasetId, folder: FileId) -> bool:
    return node.namespace == folder.namespace and node.name.startswith(f"{folder.name}/")
