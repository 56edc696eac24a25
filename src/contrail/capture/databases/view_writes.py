"""A view holds no rows, so a write to it is a write to the tables behind it."""

from collections.abc import Iterator
from dataclasses import replace

from contrail.capture.databases.views import Derived
from contrail.model.flow import Derivation
from contrail.model.lineage import ColumnEdge
from contrail.sql.types import Problem, SqlNode, Statement, TableName, Unresolved


def move_to_tables(statement: Statement, view: TableName, derived: Derived) -> bool:
    """For a view that the database updates by itself. Return False where its tables cannot be told."""
    stored = {edge.target_column: edge for edge in derived.columns if edge.subtype == "IDENTITY"}
    written = [stored[column] for column in statement.written_columns.get(view, ()) if column in stored]
    # A DELETE names no column, and a table that only filters the view loses no row.
    tables = {edge.source for edge in written or stored.values()} or derived.sources
    if not tables or not derived.is_complete:
        return False

    step = statement.step
    step.writes = (step.writes - {view}) | tables
    statement.written_columns.pop(view, None)
    for edge in written:
        statement.written_columns.setdefault(edge.source, []).append(edge.source_column)
    if view in step.reads:
        step.reads = (step.reads - {view}) | derived.sources

    columns = set()
    for edge in step.columns:
        for traced in _from_tables(edge, view, derived):
            if traced.target != view:
                columns.add(traced)
            elif traced.target_column is None:
                columns.update(replace(traced, target=table) for table in tables)
            elif traced.target_column in stored:
                behind = stored[traced.target_column]
                columns.add(replace(traced, target=behind.source, target_column=behind.source_column))
    step.columns = columns
    return True


def move_to_triggers(statement: Statement, view: TableName, fired: list[Statement]) -> None:
    """For a view with INSTEAD OF triggers. What they write is made of what the statement has read."""
    step = statement.step
    step.writes.discard(view)
    step.columns = {edge for edge in step.columns if edge.target != view}
    statement.written_columns.pop(view, None)
    for inner in fired:
        if inner.step.writes:
            inner.step.reads = (inner.step.reads - {view}) | step.reads
            inner.unresolved.append(Unresolved(inner.line, "a trigger's row is not traced", Problem.UNTRACED_VALUE))


def _from_tables(edge: ColumnEdge[SqlNode], view: TableName, derived: Derived) -> Iterator[ColumnEdge[SqlNode]]:
    """An edge that leaves the view, as one in an UPDATE does, leaves the columns behind it."""
    if edge.source != view:
        yield edge
        return
    for first in derived.columns:
        if first.target_column == edge.source_column:
            how = Derivation(first.subtype, first.masking).then(Derivation(edge.subtype, edge.masking))
            yield ColumnEdge(first.source, first.source_column, edge.target, edge.target_column, how.type, *how)
