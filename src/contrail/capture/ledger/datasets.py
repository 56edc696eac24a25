"""The files and tables of one recording, and the flow between them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from contrail.capture import locations, reports
from contrail.capture.ledger.coverage import Coverage
from contrail.capture.ledger.definitions import Catalog
from contrail.capture.ledger.memory import Memory
from contrail.capture.ledger.notes import Notes
from contrail.capture.ledger.scratch import Scratch, before_glob
from contrail.capture.observation import Observation, within_limit
from contrail.model.endpoints import is_endpoint
from contrail.model.flow import Flow
from contrail.model.lineage import Column, ColumnEdge, DatasetId, FileId, Step

MAX_NODES = 60_000
MAX_QUERIES = 200
MAX_QUERY_CHARACTERS = 100_000


class Datasets:
    def __init__(self, seen: Observation, coverage: Coverage) -> None:
        self._seen = seen
        self._coverage = coverage
        self.flow: Flow[DatasetId] = Flow()
        self.notes: dict[DatasetId, Notes] = {}
        self.memory = Memory(self.flow, self.notes)
        self.scratch = Scratch()
        self.catalog = Catalog()
        self.database_files: set[str] = set()
        self._senders: Counter[DatasetId] = Counter()
        self._by_place: dict[DatasetId, list[DatasetId]] = {}
        self._unplaced: list[DatasetId] = []

    def add(self, report: reports.DatasetReport) -> None:
        match report:
            case reports.Work(step, is_followed):
                self.work(step, is_followed=is_followed)
                for node in self.notes.keys() & step.writes:  # as `COPY ... TO` writes one
                    self.notes[node].replaced |= isinstance(node, FileId) and node.is_local
            case reports.RowsAdded(dataset, rows):
                self.add_rows(dataset, rows)
            case reports.Sent(topic, change):
                if self.admit(topic):
                    self._senders[topic] += change
            case reports.Emptied(table):
                if notes := self.admit(table):
                    notes.emptied = True
                    notes.forget_rows()
            case reports.Consulted(tables):
                loads_data = self._seen.loads_data  # these rows stayed in the database
                self.work(Step(reads=tables), is_followed=True)
                self._seen.loads_data = loads_data
            case reports.Ensured(table):
                if notes := self.admit(table):
                    notes.ensured = notes.observed = True
            case reports.DroppedIfThere(table):
                if table in self.notes and (self.notes[table].observed or self.notes[table].written):
                    self.work(Step(writes={table}, lifecycle={table: "DROP"}))
            case reports.ColumnRenamed(table, old, new):
                self.flow.rename_column(table, old, new)
            case reports.Defined(dataset, _, step):
                if all(map(self.admit, (*step.reads, *step.writes))):
                    self.catalog.defined[dataset] = report
            case reports.Described(dataset, columns, facets, kind):
                if kind and self.admit(dataset):
                    self.catalog.kinds[dataset] = kind
                if notes := self.admit(dataset):
                    notes.columns = within_limit(columns) or notes.columns
                    notes.facets = facets or notes.facets
            case reports.Query(sql, dialect):
                if self._seen.is_sql_generated:  # only the task's own SQL can tell whether the task has changed
                    self._seen.queries.clear()
                    self._seen.is_sql_generated = False
                self._keep_query(sql, dialect)
            case reports.GeneratedQuery(sql, dialect):
                if self._seen.is_sql_generated or not self._seen.queries:
                    self._seen.is_sql_generated = True
                    self._keep_query(sql, dialect)

    def finish(self) -> None:
        """Only now can no further message be heard to have failed."""
        for topic in +self._senders:
            self.work(Step(writes={topic}))

    def admit(self, node: DatasetId) -> Notes | None:
        """A node's notes, unless there are too many nodes to take in another."""
        if node not in self.notes:
            if len(self.notes) >= MAX_NODES:
                self._coverage.gap(f"touched more than {MAX_NODES:,} files and tables", "limit")
                return None
            self.notes[node] = Notes()
            self._unplaced.append(node)
            if not isinstance(node, FileId) and (path := locations.local_path(node)):
                self.database_files.add(path)
        return self.notes[node]

    def within(self, place: DatasetId) -> list[DatasetId]:
        """The files at or below a path, and the tables of the databases among them."""
        for node in self._unplaced:  # most tasks never ask, and so pay for no index
            path = node.name if isinstance(node, FileId) else locations.local_path(node)
            namespace = node.namespace if isinstance(node, FileId) else "file"
            for folder in locations.folders_of(path) if path else ():
                self._by_place.setdefault(FileId(namespace, folder), []).append(node)
        self._unplaced.clear()
        return list(self._by_place.get(place, ()))

    def work(self, step: Step[DatasetId], *, inferred: bool = False, is_followed: bool = False) -> None:
        """`is_followed` tells that a trace accounts for what the program gets or gives in this step."""
        if not all(map(self.admit, (*step.reads, *step.writes, *step.renames, *step.renames.values()))):
            return
        if step.reads and not step.writes:
            self._seen.loads_data = True
        for node in step.reads:
            self._gather(node)
            notes = self.notes[node]
            if not step.writes and not is_followed:
                self.memory.read_plainly(node)
            # An endpoint answers with more than what the task has sent it.
            if is_endpoint(node) or not (notes.written or node in step.writes or node in step.renames):
                notes.read_first = True
        lifecycle = dict(step.lifecycle)
        for node in step.writes:
            notes = self.notes[node]
            may_be_new = isinstance(node, FileId) or (notes.ensured and node not in lifecycle)
            if may_be_new and not notes.written:
                lifecycle[node] = "CREATE"  # so that it is passed through, should it be removed again
            if step.lifecycle.get(node) in ("CREATE", "OVERWRITE", "TRUNCATE"):
                notes.forget_rows()
            notes.plain_writes += not step.reads and not is_followed
            notes.written = True
            notes.gathered = False
            notes.by_sql_alone = False
        if not inferred:
            for node in (*step.reads, *step.writes):
                self.notes[node].observed = True
        self._move_notes(step.renames)
        self.flow.add(step if lifecycle == step.lifecycle else replace(step, lifecycle=lifecycle))

    def add_rows(self, dataset: DatasetId, rows: int | None) -> None:
        if notes := self.notes.get(dataset):
            notes.uncounted |= rows is None
            notes.rows_written = (notes.rows_written or 0) + (rows or 0)

    def link_columns(self, source: DatasetId, copy: DatasetId, columns: Sequence[Column]) -> None:
        self.flow.add(Step(columns={ColumnEdge(source, name, copy, name) for name, _ in columns}))

    def _keep_query(self, sql: str, dialect: str) -> None:
        queries = self._seen.queries
        if len(queries) < MAX_QUERIES and len(sql) <= MAX_QUERY_CHARACTERS and (sql, dialect) not in queries:
            queries.append((sql, dialect))

    def _move_notes(self, renames: dict[DatasetId, DatasetId]) -> None:
        # In two steps, since two tables may swap their names.
        moved = {
            new: replace(self.notes[old], written=True, read_first=self.notes[new].read_first)
            for old, new in renames.items()
        }
        for old in renames:
            self.notes[old].written = self.notes[old].ensured = False
        self.notes.update(moved)

    def _gather(self, node: DatasetId) -> None:
        """A folder of the task's own, or a glob in one, that is read as a whole holds what was written below it."""
        if not isinstance(node, FileId) or not node.is_local or self.notes[node].written:
            return
        base = FileId(node.namespace, before_glob(node.name))
        is_ours = self.scratch.holds(node.name) or (base in self.notes and self.notes[base].written)
        if not is_ours or (base == node and not os.path.isdir(node.name)):
            return
        for part in self.within(base):
            notes = self.notes[part]
            if notes.written and not notes.gathered and isinstance(part, FileId):
                self.work(Step(writes={node}), is_followed=not notes.plain_writes)
                self.notes[node].gathered = True
                self.flow.add(Step(reads={part}, writes={node}))
                self.link_columns(part, node, notes.columns)
