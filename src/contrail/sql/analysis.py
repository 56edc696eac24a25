"""The lineage of a whole script.

Lineage passes through temporary tables, and through tables that the script creates and then drops or renames. A
`DROP TABLE IF EXISTS` that only clears the way for such a table is no output. Other cases that are not obvious:

- The table after `LIKE` is an input with no column edges.
- A ClickHouse view with `TO` counts as a write to that table.
- Oracle's `LOG ERRORS` table is no output.
- What a table computes from its own row, in a generated column or by a trigger's assignment to `NEW`, has no edge.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from operator import itemgetter
from typing import Any, NamedTuple

from contrail.model.flow import Flow
from contrail.model.lineage import ColumnEdge, Lifecycle, Step
from contrail.sql.dialect import Dialect
from contrail.sql.dialects import GENERIC, find_dialect
from contrail.sql.schema import Schema, SchemaCatalog
from contrail.sql.session import Session
from contrail.sql.types import FileRef, Problem, RemoteTable, SqlNode, Statement, Unresolved


@dataclass(frozen=True, slots=True)
class Analysis:
    dialect: str
    """The dialect that the script was read as: "generic" where none was given, or an unknown one."""
    step: Step[SqlNode]
    unresolved: list[Unresolved]
    inferred: set[ColumnEdge[SqlNode]] = field(default_factory=set)
    """The column edges that rest on names alone. `step` has none of them."""

    @property
    def inputs(self) -> set[SqlNode]:
        """What the script reads and does not write."""
        return self.step.reads - self.step.writes

    @property
    def outputs(self) -> set[SqlNode]:
        return self.step.writes

    def to_dict(self) -> dict[str, Any]:
        """The tables, with `inferred`, `files` and `remote` where there are any, and `dialect` for generic SQL."""
        on_tables = {edge for edge in self.step.columns if not _touches_file(edge)}
        result: dict[str, Any] = {
            "inputs": _names(filterfalse(_is_file, self.inputs)),
            "outputs": _names(filterfalse(_is_file, self.outputs)),
            "columns": _edges(on_tables),
            "unresolved": [{"line": item.line, "reason": item.reason} for item in self.unresolved],
        }
        files = {
            "inputs": _names(filter(_is_file, self.inputs)),
            "outputs": _names(filter(_is_file, self.outputs)),
            "columns": _edges(self.step.columns - on_tables),
        }
        inferred_on_files = set(filter(_touches_file, self.inferred))
        for part, inferred in ((result, self.inferred - inferred_on_files), (files, inferred_on_files)):
            if inferred:
                part["inferred"] = _edges(inferred)
        if any(files.values()):
            result["files"] = files
        remote = [_remote(node) for node in self.step.reads | self.step.writes if isinstance(node, RemoteTable)]
        if remote:
            result["remote"] = sorted(remote, key=str)
        if find_dialect(self.dialect) is GENERIC:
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
    catalog = None if schema is None else SchemaCatalog(schema, found)
    statements = Session(dialect, catalog).read(sql)
    flow: Flow[SqlNode] = Flow()
    for statement in _without_rolled_back(statements, found):
        flow.add(_as_step(statement))
        for change in statement.column_changes:
            if change.action in ("rename", "drop"):
                flow.rename_column(change.table, change.column, change.new_name)
    # A result names a table as the SQL does, and so needs the address of no server.
    gaps = (item for statement in statements for item in statement.unresolved)
    unresolved = dict.fromkeys(item for item in gaps if item.kind is not Problem.UNKNOWN_SERVER)
    step = flow.result()
    guesses = {edge for edge in step.columns if edge.inferred}
    step.columns -= guesses
    inferred = {edge for edge in guesses if replace(edge, inferred=False) not in step.columns}
    return Analysis(found.name, step, sorted(unresolved, key=lambda item: item.line), inferred)


class _Savepoint(NamedTuple):
    name: str | None
    """None for the start of the transaction."""
    statements_before: int


def _without_rolled_back(statements: list[Statement], dialect: Dialect) -> list[Statement]:
    """A statement that is rolled back keeps its reads, and loses its writes."""
    kept: list[Statement] = []
    savepoints: list[_Savepoint] = []
    for statement in statements:
        kind = statement.kind
        is_ddl = kind == "ddl" or bool(statement.step.lifecycle)
        if kind == "savepoint" or (kind == "begin" and not savepoints):
            savepoints.append(_Savepoint(statement.savepoint, len(kept)))
        elif kind in ("rollback", "rollback_to") and savepoints:
            named = [index for index, each in enumerate(savepoints) if each.name == statement.savepoint]
            index = max(named, default=0)
            start = savepoints[index].statements_before
            reads = {node for undone in kept[start:] for node in undone.step.reads - undone.step.temporary}
            kept[start:] = [Statement(statement.line, step=Step(reads))]
            if kind == "rollback_to":
                index += 1  # The savepoint itself can be used again.
            del savepoints[index:]
        elif kind == "commit" or (is_ddl and dialect.ddl_commits):
            savepoints.clear()
        kept.append(statement)
    return kept


def _as_step(statement: Statement) -> Step[SqlNode]:
    """A table that a script defines and later drops is its scratch space, even if OR REPLACE allows that it existed."""
    step = statement.step
    lifecycle: dict[SqlNode, Lifecycle] = {**step.lifecycle, **dict.fromkeys(statement.defines, "CREATE")}
    guesses = {edge for edge in statement.unplaced if edge.inferred}
    return replace(step, lifecycle=lifecycle, columns=step.columns | guesses)


def _names(nodes: Iterable[SqlNode]) -> list[str]:
    return sorted(set(map(str, nodes)))


def _remote(table: RemoteTable) -> dict[str, str | None]:
    dataset = table.server.dataset(table.parts)
    namespace, name = dataset or (None, None)
    return {"table": str(table), "namespace": namespace, "name": name}


def _is_file(node: SqlNode) -> bool:
    """A broker's topic is listed with the files, since it is no table either."""
    return isinstance(node, FileRef) or (isinstance(node, RemoteTable) and node.server.record.kind == "broker")


def _touches_file(edge: ColumnEdge[SqlNode]) -> bool:
    return _is_file(edge.source) or _is_file(edge.target)


def _edges(edges: set[ColumnEdge[SqlNode]]) -> list[dict[str, Any]]:
    rows = [_edge(edge) for edge in edges]
    return sorted(rows, key=itemgetter("target", "type", "source", "subtype", "masking"))


def _edge(edge: ColumnEdge[SqlNode]) -> dict[str, Any]:
    target = str(edge.target)
    if edge.target_column is not None:
        target += f".{edge.target_column}"
    source = f"{edge.source}.{edge.source_column}"
    return {"source": source, "target": target, "type": edge.type, "subtype": edge.subtype, "masking": edge.masking}
