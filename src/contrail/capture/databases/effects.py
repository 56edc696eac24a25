"""What a SQL text does to datasets. The analyser names tables as the text does, and this names them in full."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from contrail.capture import origins, reports
from contrail.capture.databases.base import Database
from contrail.capture.frames.results import Result, result_of
from contrail.model.lineage import ColumnEdge, DatasetId, Step
from contrail.sql.types import FileRef, SqlNode, Statement, StatementKind, TableName

CONTROL = ("begin", "commit", "rollback", "savepoint", "rollback_to", "release")
"""The kinds of statement that only steer a transaction."""


@dataclass(slots=True)
class Effect:
    """One statement, in terms of datasets."""

    kind: StatementKind
    step: Step[DatasetId] = field(default_factory=Step)
    savepoint: str | None = None
    from_memory: dict[DatasetId, list[str]] = field(default_factory=dict)
    """Columns whose values came from the program, and not from a table."""
    frames: dict[DatasetId, list[str]] = field(default_factory=dict)
    """The program's frames that the statement reads as tables, with their columns."""
    lineages: dict[DatasetId, reports.Lineage] = field(default_factory=dict)
    """For those two, where the program's values are traced. Only the copy for one run of the statement has any."""
    result: Result | None = None
    """What it gives the program, where all of that is traced."""
    returned: set[DatasetId] = field(default_factory=set)
    """The tables that a write gives the program values of, where its result is not traced."""
    ensured: set[DatasetId] = field(default_factory=set)
    """Tables that were made or altered only if they needed it."""
    maybe_dropped: set[DatasetId] = field(default_factory=set)
    renamed_columns: list[tuple[DatasetId, str, str | None]] = field(default_factory=list)
    """A column that gets no new name is dropped."""
    definitions: list[reports.Defined] = field(default_factory=list)
    """Those that the open transaction may have changed, and so count only if it commits."""
    nested: bool = False
    rows: Literal["none", "counted", "unknown"] = "none"
    """The rows that this adds. They are `counted` where the driver's row count is their number."""

    def changed(self) -> set[DatasetId]:
        step = self.step
        return {*step.writes, *step.lifecycle, *step.renames, *self.ensured, *self.maybe_dropped}

    def reorders(self) -> bool:
        """Whether it makes, drops or renames a table, so that what runs before it and after it must stay apart."""
        return bool(self.step.lifecycle or self.step.renames or self.maybe_dropped)

    def key(self) -> Hashable:
        step = self.step
        parts: list[Iterable[Hashable]] = [step.reads, step.writes, step.columns]
        parts += [step.lifecycle.items(), step.renames.items(), self.ensured, self.maybe_dropped, self.renamed_columns]
        parts += [(table, rows, *columns.items()) for table, (columns, rows) in self.lineages.items()]
        filled = (name for names in self.from_memory.values() for name in names)
        result = self.result and (self.result.columns, self.result.rows)  # a loop may give them ever new names
        return (*map(frozenset, parts), self.rows, result, *filled)


@dataclass(slots=True)
class Plan:
    effects: list[Effect]
    gaps: list[str]
    """What analysis could not tell, and only the database can."""
    may_hide_work: bool = False
    is_deferred: bool = False
    """Whether some of its work may wait for the commit, where no lock shows it."""
    is_only_settings: bool = False
    lock_checks: int = 0
    """How often the database's locks were read after it."""


def only_reads(effect: Effect) -> bool:
    return effect.kind == "data" and not effect.changed()


def nodes_of(statement: Statement) -> set[SqlNode]:
    step = statement.step
    sources = (edge.source for edge in step.columns)
    return {*step.reads, *step.writes, *step.lifecycle, *step.renames, *step.renames.values(), *sources}


def effect_of(statement: Statement, sql: str, database: Database) -> Effect:
    names = {}
    for node in nodes_of(statement):
        if dataset := database.dataset(node):
            names[node] = dataset

    step = statement.step
    effect = Effect(statement.kind, named_step(step, names), statement.savepoint, nested=statement.nested)
    effect.result = result_of(statement, sql, names)
    if step.writes and not effect.result:
        sources = (source.node for column in statement.result for source in column.sources)
        effect.returned = {names[node] for node in sources if node in names}
    for node, dataset in names.items():
        if not isinstance(node, TableName):
            continue
        if database.is_temporary(node):
            effect.step.temporary.add(dataset)
        table = database.tables.get(node)
        if table and table.in_memory and node in step.reads:
            effect.frames[dataset] = sorted({edge.source_column for edge in step.columns if edge.source == node})
    if statement.kind == "data" and not step.reads and not statement.nested:
        for node, columns in statement.written_columns.items():
            if node in names:
                effect.from_memory[names[node]] = columns
    elif statement.kind == "data":
        effect.step.columns |= _marks_of_sourceless_columns(statement, names)
        effect.step.columns |= _marks_of_unwritten_columns(statement, names, database)
    unplaced = {edge for edge in statement.unplaced if edge.target in step.writes}
    effect.step.columns |= named_step(Step(columns=unplaced), names).columns
    for change in statement.column_changes:
        if change.action in ("rename", "drop") and change.table in names:
            effect.renamed_columns.append((names[change.table], change.column, change.new_name))
    return effect


def _marks_of_sourceless_columns(statement: Statement, names: dict[SqlNode, DatasetId]) -> set[ColumnEdge[DatasetId]]:
    mark: origins.Mark = "constant"
    sources = {edge.source for edge in statement.step.columns}
    loads_unknown_columns = any(isinstance(node, FileRef) for node in statement.step.reads - sources)
    if statement.unresolved or statement.functions or loads_unknown_columns:
        mark = "untraced"
    elif statement.takes_values or not statement.step.reads:
        mark = "program"
    traced = {(edge.target, edge.target_column) for edge in statement.step.columns}
    found = set()
    for node, columns in statement.written_columns.items():
        if node in names:
            found |= origins.marks(names[node], (name for name in columns if (node, name) not in traced), mark)
    return found


def _marks_of_unwritten_columns(
    statement: Statement, names: dict[SqlNode, DatasetId], database: Database
) -> set[ColumnEdge[DatasetId]]:
    """A column that a statement leaves out takes nothing from its sources, not even from one of the same name."""
    found: set[ColumnEdge[DatasetId]] = set()
    if statement.unresolved or not any(edge.source != edge.target for edge in statement.step.columns):
        return found
    for node, columns in statement.written_columns.items():
        table = database.tables.get(node) if isinstance(node, TableName) else None
        if not table or not columns or node not in names or table.triggers or table.trigger_bodies:
            continue
        filled = {name.casefold() for name in [*columns, *dict(table.generated)]}
        left_out = [column.name for column in table.columns if column.name.casefold() not in filled]
        found |= origins.marks(names[node], left_out, "constant")
    return found


def named_step(step: Step[SqlNode], names: dict[SqlNode, DatasetId]) -> Step[DatasetId]:
    """What has no name, as a system table has none, is left out."""
    named: Step[DatasetId] = Step(
        reads={names[node] for node in step.reads if node in names},
        writes={names[node] for node in step.writes if node in names},
        temporary={names[node] for node in step.temporary if node in names},
        lifecycle={names[node]: change for node, change in step.lifecycle.items() if node in names},
    )
    for old, new in step.renames.items():
        if old in names and new in names:
            named.renames[names[old]] = names[new]
    for edge in step.columns:
        if edge.source in names and edge.target in names:
            source, target = names[edge.source], names[edge.target]
            how = (edge.type, edge.subtype, edge.masking, edge.inferred)
            named.columns.add(ColumnEdge(source, edge.source_column, target, edge.target_column, *how))
    return named
