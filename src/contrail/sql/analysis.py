"""The lineage of a whole script."""

from dataclasses import dataclass, replace
from typing import Any

from contrail.model.flow import Flow
from contrail.model.lineage import ColumnEdge, Step
from contrail.sql.dialects import GENERIC, Dialect, find_dialect
from contrail.sql.schema import Schema, SchemaCatalog
from contrail.sql.session import Session
from contrail.sql.types import FileRef, SqlNode, Statement, TableName, Unresolved


@dataclass(frozen=True, slots=True)
class Analysis:
    dialect: str
    """The dialect that the script was read as: "generic" where none was given, or an unknown one."""
    step: Step[SqlNode]
    unresolved: list[Unresolved]

    @property
    def inputs(self) -> set[SqlNode]:
        """What the script reads and does not write."""
        return self.step.reads - self.step.writes

    @property
    def outputs(self) -> set[SqlNode]:
        return self.step.writes

    def to_dict(self) -> dict[str, Any]:
        """The tables, with `files` where there are any, and `dialect` where the script was read as generic SQL."""
        on_tables = {edge for edge in self.step.columns if FileRef not in (type(edge.source), type(edge.target))}
        result: dict[str, Any] = {
            "inputs": _names(self.inputs, TableName),
            "outputs": _names(self.outputs, TableName),
            "columns": _edges(on_tables),
            "unresolved": [{"line": item.line, "reason": item.reason} for item in self.unresolved],
        }
        files = {
            "inputs": _names(self.inputs, FileRef),
            "outputs": _names(self.outputs, FileRef),
            "columns": _edges(self.step.columns - on_tables),
        }
        if any(files.values()):
            result["files"] = files
        if self.dialect == GENERIC.name:
            result["dialect"] = self.dialect
        return result


def analyze(sql: str, dialect: str | None = None, schema: Schema | None = None) -> Analysis:
    """The tables and columns that a script reads and writes. What cannot be worked out is listed in `unresolved`.

    `schema` gives the columns of tables, in order. It resolves `*`, unqualified names and inserts by position.

    >>> result = analyze("INSERT INTO mart.totals (total) SELECT sum(amount) FROM raw.orders", "postgres").to_dict()
    >>> [(edge["source"], edge["target"], edge["subtype"]) for edge in result["columns"]]
    [('raw.orders.amount', 'mart.totals.total', 'AGGREGATION')]
    """
    found = find_dialect(dialect)
    statements = Session(dialect, None if schema is None else SchemaCatalog(schema, found)).read(sql)
    flow: Flow[SqlNode] = Flow()
    for statement in _without_rolled_back(statements, found):
        flow.add(_as_step(statement))
        for change in statement.column_changes:
            if change.action in ("rename", "drop"):
                flow.rename_column(change.table, change.column, change.new_name)
    unresolved = dict.fromkeys(item for statement in statements for item in statement.unresolved)
    return Analysis(found.name, flow.result(), sorted(unresolved, key=lambda item: item.line))


def _without_rolled_back(statements: list[Statement], dialect: Dialect) -> list[Statement]:
    """A statement that is rolled back keeps its reads, and loses its writes."""
    kept: list[Statement] = []
    marks: list[tuple[str | None, int]] = []
    for statement in statements:
        kind = statement.kind
        if kind == "savepoint" or (kind == "begin" and not marks):
            marks.append((statement.savepoint, len(kept)))
        elif kind in ("rollback", "rollback_to") and marks:
            found = max((n for n, (name, _) in enumerate(marks) if name == statement.savepoint), default=0)
            start = marks[found][1]
            reads = {node for undone in kept[start:] for node in undone.step.reads - undone.step.temporary}
            kept[start:] = [Statement(statement.line, step=Step(reads))]
            del marks[found + (kind == "rollback_to") :]
        elif kind == "commit" or ((kind == "ddl" or statement.step.lifecycle) and dialect.ddl_commits):
            marks.clear()
        kept.append(statement)
    return kept


def _as_step(statement: Statement) -> Step[SqlNode]:
    """A table that a script defines and later drops is its scratch space, even if OR REPLACE allows that it existed."""
    step = statement.step
    return replace(step, lifecycle={**step.lifecycle, **dict.fromkeys(statement.defines, "CREATE")})


def _names(nodes: set[SqlNode], kind: type) -> list[str]:
    return sorted(str(node) for node in nodes if isinstance(node, kind))


def _edges(edges: set[ColumnEdge[SqlNode]]) -> list[dict[str, Any]]:
    rows = sorted(
        (
            str(edge.target) if edge.target_column is None else f"{edge.target}.{edge.target_column}",
            edge.type,
            f"{edge.source}.{edge.source_column}",
            edge.subtype,
            edge.masking,
        )
        for edge in edges
    )
    return [
        {"source": source, "target": target, "type": type_, "subtype": subtype, "masking": masking}
        for target, type_, source, subtype, masking in rows
    ]
