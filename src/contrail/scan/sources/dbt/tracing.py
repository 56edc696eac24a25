"""What dbt's work on one node reads and writes. Nodes are traced in order, so each knows its parents' columns."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Final

import contrail.sql
from contrail.capture.databases.effects import named_step, nodes_of
from contrail.capture.databases.unfollowed import gaps_in, gaps_on_other_servers
from contrail.code.dbt.project import BUILT, DbtProject, Node
from contrail.code.dbt.rendering import Renderer
from contrail.code.dbt.sandbox import Unrenderable
from contrail.code.dbt.statements import building, has_query, hooks
from contrail.code.places import Place
from contrail.code.scripts import Script, has_stand_in, is_partly_traced, net_effect
from contrail.model.gaps import Gap
from contrail.model.lineage import DatasetId, Step
from contrail.scan.sources.dbt.warehouse import Warehouse
from contrail.scan.sources.other_servers import gap_on, whole_name
from contrail.sql.types import Problem, RemoteTable, SqlNode, Statement

EVERYTHING: Final = ("*", None)
"""As an output's unknown columns: all of them, and the choice of its rows."""
_PLAIN: Final = frozenset(
    {"table", "view", "incremental", "snapshot", "seed", "materialized_view", "dynamic_table", "streaming_table"}
)
"""The materializations that write the node's table and no other."""


@dataclass(slots=True)
class Traced:
    steps: list[Step[DatasetId]] = field(default_factory=list)
    unknown: dict[DatasetId, set[str | None]] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    sql: list[str] = field(default_factory=list)
    columns: list[str] | None = None
    """Of the node's table, where all are known."""
    needs_compiling: bool = False


class Tracer:
    def __init__(self, project: DbtProject, compiled: Mapping[str, str], warehouse: Warehouse) -> None:
        self._project = project
        self._compiled = compiled
        self._warehouse = warehouse
        self._tables = {key: table for key, node in project.nodes.items() if (table := self._table_of(node))}
        self._columns: dict[str, list[str]] = {}
        self._schemas = sorted({node.schema for node in project.nodes.values() if node.kind in BUILT and node.schema})
        self._renderer = Renderer(project, _name_in_sql, os.environ, lambda node: self._columns.get(node.id))
        self._ephemeral: dict[str, list[str]] = {}

    def _table_of(self, node: Node) -> SqlNode | None:
        has_table = node.kind in (*BUILT, "source") and not node.is_ephemeral
        return self._warehouse.table_of(node) if has_table else None

    def dataset(self, key: str) -> DatasetId | None:
        return self._warehouse.dataset(self._tables[key]) if key in self._tables else None

    def learn(self, node: Node, columns: list[str]) -> None:
        self._columns[node.id] = columns
        self._warehouse.learn(self._tables[node.id], columns)

    def datasets_behind(self, keys: list[str]) -> set[DatasetId]:
        """Those of these nodes. One that has no table, as an ephemeral model or a metric, stands for its parents."""
        return set(filter(None, map(self.dataset, self._reached(keys))))

    def _reached(self, keys: list[str]) -> list[str]:
        """Each after its parents."""
        found: dict[str, None] = {}
        opened = set()
        waiting = keys[::-1]
        while waiting:
            key = waiting.pop()
            if key in opened or key in self._tables or key not in self._project.nodes:
                found[key] = None
            else:
                opened.add(key)
                waiting += [key, *self._project.nodes[key].parents[::-1]]
        return list(found)

    def model(self, node: Node, dataset: DatasetId) -> Traced:
        """Or a snapshot."""
        traced = Traced()
        self._add_hooks(node, "pre", traced)
        if node.language != "sql":
            traced.gaps.append(Gap("is a dbt model in Python, whose code is not read", "program", "dbt"))
            traced.unknown[dataset] = set(EVERYTHING)
        else:
            self._add_queries(node, dataset, traced)
        if node.config.get("materialized", "view") not in _PLAIN:
            traced.gaps.append(self._warehouse.gap("has a materialization that may use other tables or files"))
        self._add_parents(node, dataset, traced)
        self._add_hooks(node, "post", traced)
        return traced

    def seed(self, node: Node) -> Traced:
        traced = Traced()
        self._add_hooks(node, "pre", traced)
        self._add_hooks(node, "post", traced)
        return traced

    def operation(self, node: Node) -> Traced:
        """One of the project's `on-run-start` and `on-run-end` hooks."""
        traced = Traced()
        self._add_hook(node, node.code, traced)
        return traced

    def _add_queries(self, node: Node, dataset: DatasetId, traced: Traced) -> None:
        table = self._tables[node.id]
        try:
            queries = self._queries(node)
        except Unrenderable as error:
            traced.gaps.append(self._warehouse.gap(f"is not compiled, and {error}"))
            traced.unknown[dataset] = set(EVERYTHING)
            traced.needs_compiling = True
            return
        header = str(node.config.get("sql_header") or "").strip().removesuffix(";")
        written: dict[str, None] = {}
        is_whole = True
        for query in queries:
            sql = building(str(node.relation), node.kind, node.config, query)
            statements = self._add_script(f"{header};\n{sql}" if header else sql, traced, table)
            own = [each for each in statements if table in each.written_columns]
            written |= {name: None for each in own for name in each.written_columns[table]}
            is_whole &= bool(own) and not any(map(_may_hide_columns, own))
        if is_whole and not any(map(has_stand_in, written)):
            traced.columns = list(written)
        if not any(dataset in step.writes for step in traced.steps):
            traced.unknown[dataset] = set(EVERYTHING)

    def _queries(self, node: Node) -> list[str]:
        """dbt compiles an incremental model for one kind of run, so the other is worked out here."""
        compiled = self._compiled.get(node.id)
        if compiled is None:
            return self._rendered_with_ephemeral_models(node)
        if "is_incremental" not in self._project.with_macros(node.code):
            return [compiled]
        try:
            rendered = self._rendered_with_ephemeral_models(node)
        except Unrenderable:
            return [compiled]
        return [compiled, *(sql for sql in rendered if not self._has_unknown_code(sql))]

    def _rendered_with_ephemeral_models(self, node: Node) -> list[str]:
        queries = self._rendered(node, node.code)
        ephemeral = [self._project.nodes[key] for key in self._reached(node.parents) if self._is_ephemeral(key)]
        if not ephemeral:
            return queries
        for each in ephemeral:
            if each.id not in self._ephemeral:
                self._ephemeral[each.id] = self._rendered(each, each.code)
        ctes = ", ".join(f"{_name_in_sql(each)} AS ({self._ephemeral[each.id][0]}\n)" for each in ephemeral)
        return [f"WITH {ctes} SELECT * FROM ({query}\n) AS dbt_model" for query in queries]

    def _is_ephemeral(self, key: str) -> bool:
        return key in self._project.nodes and self._project.nodes[key].is_ephemeral

    def _rendered(self, node: Node, text: str) -> list[str]:
        renderings = self._renderer.render(node, text, schemas=self._schemas)
        if not all(each.is_certain for each in renderings) and len({each.sql.strip() for each in renderings}) > 1:
            raise Unrenderable("has a branch that only dbt can decide")
        return list(dict.fromkeys(each.sql for each in renderings))

    def _add_hooks(self, node: Node, when: str, traced: Traced) -> None:
        for hook in hooks(node.config, when):
            self._add_hook(node, hook, traced)

    def _add_hook(self, node: Node, hook: str, traced: Traced) -> None:
        try:
            for sql in self._rendered(node, hook):
                self._add_script(sql, traced)
        except Unrenderable as error:
            traced.gaps.append(self._warehouse.gap(f"has a hook that {error}"))

    def _sql(self, text: str) -> str:
        return Script(text, self._warehouse.dialect, Place(Path(), 1)).sql

    def _has_unknown_code(self, text: str) -> bool:
        """An unknown part inside a string, such as the time of the run, changes no lineage."""
        sql = self._sql(text)
        return sql != text and has_stand_in(contrail.sql.mask(sql, self._warehouse.dialect))

    def _add_script(self, text: str, traced: Traced, built: SqlNode | None = None) -> list[Statement]:
        warehouse = self._warehouse
        sql = self._sql(text)
        statements = contrail.sql.Session(warehouse.dialect, warehouse).read(sql)
        has_unknown_code = self._has_unknown_code(text)
        is_whole = all(problem.columns_only for each in statements for problem in each.unresolved)
        if built and not any(built in each.defines and has_query(each) for each in statements):
            is_whole = False
        traced.gaps += gaps_in(sql, warehouse)
        traced.gaps += gaps_on_other_servers(statements, warehouse)
        if has_unknown_code:
            traced.gaps.append(warehouse.gap("has SQL with a part that only dbt can work out"))
            traced.needs_compiling |= built is not None
        elif not is_whole:
            traced.gaps.append(warehouse.gap("has SQL whose tables could not all be told"))
        if not has_unknown_code and sql.strip():
            traced.sql.append(sql)

        net = net_effect(_with_slots(each) for each in statements if each.kind != "ddl" or built in each.defines)
        nodes = {node for each in statements for node in nodes_of(each)}
        unnamed = {node for node in nodes if has_stand_in(whole_name(node))}
        traced.gaps += (gap_on(node.server.system) for node in unnamed if isinstance(node, RemoteTable))
        names = {node: name for node in nodes - unnamed if (name := warehouse.dataset(node))}
        step = named_step(net, names)
        step.columns = {edge for edge in step.columns if not has_stand_in(f"{edge.source_column} {edge.target_column}")}
        if step.writes:
            traced.steps.append(step)
        for statement in statements:
            for node in statement.step.writes & names.keys():
                unknown = traced.unknown.setdefault(names[node], set())
                if has_unknown_code or not is_whole or unnamed or is_partly_traced(statement):
                    unknown.update(EVERYTHING)
        return statements

    def _add_parents(self, node: Node, dataset: DatasetId, traced: Traced) -> None:
        """One that the SQL does not read may have shaped that SQL, as through `run_query`."""
        read = {name for step in traced.steps for name in step.reads}
        others = self.datasets_behind(node.parents) - read
        traced.steps.append(Step(others, {dataset}))
        if others:
            traced.unknown.setdefault(dataset, set()).add(None)


def _name_in_sql(node: Node) -> str | None:
    return f"__dbt__cte__{node.identifier}" if node.is_ephemeral else node.relation


def _with_slots(statement: Statement) -> Statement:
    """The store turns these edges into columns once it knows the table behind a star."""
    step = statement.step
    return replace(statement, step=replace(step, columns=step.columns | statement.unplaced))


def _may_hide_columns(statement: Statement) -> bool:
    harmless = (Problem.AMBIGUOUS_COLUMN, Problem.UNKNOWN_COLUMN, Problem.UNTRACED_VALUE)
    return any(problem.kind not in harmless for problem in statement.unresolved)
