"""Find what the relations that a statement uses are made of, down to plain tables and files."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from contrail.capture import recorder, reports
from contrail.capture.databases import view_writes, views
from contrail.capture.databases.base import Database, Table
from contrail.capture.databases.effects import named_step
from contrail.capture.databases.unfollowed import note_reach
from contrail.capture.databases.view_columns import named_after_literals
from contrail.capture.databases.views import Derived
from contrail.capture.recording import Recording
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.sql.types import SqlNode, Statement, TableName

UNREADABLE = "read a view or a generated column whose definition could not be followed"
UNREADABLE_POLICY = "used a table whose row security policy could not be followed"
UNKNOWN_TARGET = "wrote through a view whose tables could not be told"

_MOST_NESTED_VIEWS = 50

Use = tuple[DatasetId, Table, bool]
"""A relation as the catalog gave it, and whether it is read."""


@dataclass(slots=True)
class Found:
    definitions: list[reports.Defined] = field(default_factory=list)
    uses: set[Use] = field(default_factory=set)
    has_side_effects: bool = False

    def report(self, recording: Recording) -> None:
        for definition in self.definitions:
            recording.add(definition)
        if not self.has_side_effects:  # those must be found again for each statement
            recording.followed_tables.update(self.uses)


class Definitions:
    """For one connection."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._analysed: dict[Table, Derived] = {}
        self._attached: dict[Table, list[TableName]] = {}

    def forget(self) -> None:
        self._attached.clear()
        self._analysed.clear()

    def behind(self, reads: Iterable[SqlNode], writes: Iterable[SqlNode], recording: Recording) -> Found:
        """The definitions that the recording has not heard of. A plain table costs no question and no analysis."""
        found = Found()
        known = self._database.tables
        pending: list[tuple[SqlNode, bool]] = [(node, False) for node in writes if node in known]
        pending += [(node, True) for node in reads if node in known]
        while pending:
            node, is_read = pending.pop()
            table = _table(node, self._database)
            dataset = self._database.dataset(node)
            if not table and dataset and is_read and isinstance(node, TableName):
                self._database.was_not_described(node)
            if not table or table.temporary or not dataset:
                continue
            use = (dataset, table, is_read)
            if use in found.uses or use in recording.followed_tables:
                continue
            found.uses.add(use)
            recording.add(reports.Described(dataset, table.columns, kind=table.kind))
            if table.gap:
                recording.add(table.gap)
            if is_read and table.query:
                note_reach(table.query, self._database)
            if is_read and table.has_children:
                pending += [(child, False) for child in self._attached_to(table)]
            if table.policies:
                pending += [(source, True) for source in self._read_by_policies(table, recording)]
            if table.kind == "TABLE":
                continue

            if table.view_kind and self._database.names_columns_by_expression:
                recording.add(reports.LabelsFromLiterals(named_after_literals(table)))
            derived = self._analyse(table)
            if is_read and not derived.is_complete:
                recording.add(self._database.gap(UNREADABLE))
            for gap in derived.gaps if is_read else ():
                recording.add(gap)
            # One that tells nothing must not replace what another user could read.
            if derived.is_complete or derived.sources:
                found.definitions.append(defined(table, dataset, derived, self._database))
            found.has_side_effects |= is_read and derived.has_side_effects
            pending += [(source, is_read) for source in derived.sources]
            pending += [(TableName(parent), False) for parent in table.parents]
        return found

    def _read_by_policies(self, table: Table, recording: Recording) -> set[SqlNode]:
        derived = views.of_policies(table, self._database)
        if not derived.is_complete:
            recording.add(self._database.gap(UNREADABLE_POLICY))
        datasets = {dataset for node in derived.sources if (dataset := self._database.dataset(node))}
        recording.add(reports.Consulted(datasets))
        return derived.sources

    def write_through_views(self, statements: list[Statement], verbs: set[str], recording: Recording) -> None:
        """Make statements write the tables behind the views that they write, unless triggers do that in their place."""
        for statement in statements:
            self._write_through_views(statement, verbs, recording)

    def _write_through_views(self, statement: Statement, verbs: set[str], recording: Recording) -> None:
        for _ in range(_MOST_NESTED_VIEWS):
            written = self._written_views(statement)
            updatable = [view for view in written if not _is_left_to_triggers(view, statement, verbs)]
            if not updatable:
                return
            view = updatable[0]
            name = TableName(view.parts)
            if view.has_rules or not view_writes.move_to_tables(statement, name, self._analyse(view)):
                recording.add(self._database.gap(UNKNOWN_TARGET))
                return

    def write_through_triggers(self, statements: list[Statement], verbs: set[str]) -> None:
        """Once the statements of the triggers are among them."""
        fired = [statement for statement in statements if statement.nested]
        for statement in statements:
            for view in self._written_views(statement):
                if _is_left_to_triggers(view, statement, verbs):
                    view_writes.move_to_triggers(statement, TableName(view.parts), fired)

    def _written_views(self, statement: Statement) -> list[Table]:
        if statement.kind != "data" or statement.defines:
            return []
        tables = (self._database.tables.get(node) for node in statement.step.writes if isinstance(node, TableName))
        return [table for table in tables if table and table.kind == "VIEW"]

    def _attached_to(self, table: Table) -> list[TableName]:
        if table not in self._attached:
            self._attached[table] = []
            with recorder.guarded("listing a table's partitions"):
                self._attached[table] = self._database.attached_to(table)
        return self._attached[table]

    def _analyse(self, table: Table) -> Derived:
        if table not in self._analysed:
            self._analysed[table] = views.of_relation(table, self._database)
        return self._analysed[table]


def defined(table: Table, dataset: DatasetId, derived: Derived, database: Database) -> reports.Defined:
    name = TableName(table.parts)
    step: Step[SqlNode] = Step(reads=set(derived.sources), writes={name}, columns=set(derived.columns))
    # Rows that are written to either a partition or its table are read from both.
    for parent_name in map(TableName, table.parents):
        step.reads |= {name, parent_name}
        step.writes.add(parent_name)
        parent = _table(parent_name, database) or table
        for column, _ in parent.columns:
            step.columns.add(ColumnEdge(parent_name, column, name, column))
            step.columns.add(ColumnEdge(name, column, parent_name, column))
    names = {node: found for node in step.reads | step.writes if (found := database.dataset(node))}
    return reports.Defined(dataset, table.kind, named_step(step, names), time.time(), derived.is_traced)


def _table(node: SqlNode, database: Database) -> Table | None:
    if isinstance(node, TableName) and database.table(node):
        return database.tables[node]
    return None


def _is_left_to_triggers(view: Table, statement: Statement, verbs: set[str]) -> bool:
    """The verbs are those of the task's text, which says nothing of a routine's statements."""
    return bool(view.instead_of if statement.nested else view.instead_of & verbs)
