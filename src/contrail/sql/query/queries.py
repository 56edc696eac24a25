"""Resolve a query: its CTEs, its select list, its clauses and its set operations."""

from dataclasses import replace
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import Final

from sqlglot import exp

from contrail.model.flow import Derivation
from contrail.sql import limits
from contrail.sql.query import pivots, sources, stars, table_functions
from contrail.sql.query.branches import Branches
from contrail.sql.query.expressions import ExpressionResolver, mentioned_columns
from contrail.sql.query.operands import function_name
from contrail.sql.reading import Reading
from contrail.sql.relations import (
    FILTER,
    GROUP_BY,
    JOIN,
    NOTHING,
    SORT,
    TRANSFORMATION,
    Field,
    Item,
    Lineage,
    Relation,
    derive,
    merge,
    without,
)
from contrail.sql.scope import Scope, Source
from contrail.sql.types import Problem, Unreadable

_FILTERS: Final = ("prewhere", "where", "having", "qualify")
_PIPE_STEP: Final = "__tmp"
_SORTS: Final = ("order", "sort", "cluster", "distribute")
_IMPLIES_RECURSIVE: Final = ("tsql", "oracle", "snowflake", "sqlite", "generic")


class Resolver(ExpressionResolver):
    def __init__(self, reading: Reading, strings: list[str]) -> None:
        super().__init__(reading, strings)
        self._piped: dict[str, list[Source]] = {}
        """sqlglot makes a CTE of each step of a pipe, but the next step may still use the aliases of its tables."""

    def query(self, node: exp.Expr, scope: Scope) -> Relation:
        if with_ := node.args.get("with_"):
            scope = self._define_ctes(with_, scope)
        if isinstance(node, exp.Select):
            return self._select(node, scope.child())
        if isinstance(node, exp.SetOperation):
            return self._ordered(node, self._set_operation(node, scope), scope)
        if isinstance(node, exp.Values):
            return self._values(node, scope)
        if isinstance(node, exp.Pivot):
            return pivots.pivot_statement(self, node, self.query(node.this, scope), scope)
        if isinstance(node, exp.Subquery) and (isinstance(node.this, exp.Select) or not node.this.args.get("joins")):
            return self._ordered(node, self.query(node.this, scope), scope)
        if isinstance(node, exp.DML):
            raise Unreadable("a statement that changes rows is not understood inside this query")
        inner = scope.child()
        sources.add_source(self, node.this if isinstance(node, exp.Subquery) else node, inner)
        return Relation(inner.items, merge(inner.rows), cte_depth=inner.cte_depth)

    def expand(self, node: exp.Expr, scope: Scope) -> list[Item] | None:
        return stars.expand(self, node, scope)

    def add_sources(self, select: exp.Expr, scope: Scope) -> None:
        scope.mentions = cache(partial(mentioned_columns, select))
        if from_ := select.args.get("from_"):
            sources.add_source(self, from_.this, scope)
            if self._piped:
                scope.sources += [replace(source, hidden=True) for source in self._piped.get(from_.name, ())]
        sources.add_attached(self, select, scope)
        if match := select.args.get("match"):
            matched = pivots.match_recognize(self, match, scope)
            scope.sources, scope.items = [], []
            scope.add(matched)

    def select_list(self, select: exp.Expr, scope: Scope) -> list[Item]:
        items: list[Item] = []
        for node in select.expressions:
            if (expanded := self.expand(node, scope)) is not None:
                items += expanded
            elif isinstance(node, exp.Aliases):
                names = [self.alias_name(name) for name in node.expressions]
                items += table_functions.generated(self, node.this, names, scope)
            elif (spread := stars.spread_over_columns(self, node, scope)) is not None:
                items += spread
            elif isinstance(node, exp.QueryTransform):
                lineage = self.lineages(node.expressions, scope, TRANSFORMATION)
                schema = node.args.get("schema")
                items += [Field(self.alias_name(name), lineage) for name in (schema.expressions if schema else ())]
            elif scope.prefers_aliases and isinstance(node, exp.Alias) and node.alias.lower() in scope.aliases:
                items.append(scope.aliases[node.alias.lower()])
            else:
                items.append(value := self.field(node, scope))
                if self.dialect.reuses_aliases and isinstance(node, exp.Alias) and not _redefines(node, value):
                    scope.aliases[value.name.lower()] = value
            if len(items) > limits.COLUMNS:
                raise Unreadable(f"a query has more than {limits.COLUMNS:,} columns", Problem.OVER_LIMIT)
        return items

    def _define_ctes(self, with_: exp.With, outer: Scope) -> Scope:
        scope = outer.child()
        may_recurse = bool(with_.args.get("recursive")) or self.dialect.name in _IMPLIES_RECURSIVE
        looks_ahead = with_.args.get("recursive") or self.dialect.name == "sqlite"
        for cte in _in_order_of_use(with_.expressions) if looks_ahead else with_.expressions:
            alias = cte.args["alias"]
            name = self.text(alias.this if isinstance(alias, exp.TableAlias) else alias).lower()
            if cte.args.get("scalar"):
                if next(cte.this.find_all(exp.Column), None) is None or isinstance(cte.this, exp.Subquery):
                    scope.aliases[name] = self.field(cte.this, scope)._replace(name=name)
                continue
            columns = [self.alias_name(column) for column in alias.args.get("columns") or ()]
            body = cte.this.unnest() if isinstance(cte.this, exp.Subquery) else cte.this
            if may_recurse and isinstance(body, exp.SetOperation) and _mentions(body.expression, name):
                relation = self._recursive(name, columns, body, scope)
            else:
                relation = self.reading.rename(self.query(cte.this, scope), columns)
            relation.cte_depth += 1
            self.reading.statement.cte_depth = max(self.reading.statement.cte_depth, relation.cte_depth)
            scope.ctes[name] = relation
        return scope

    def _recursive(self, name: str, columns: list[str], body: exp.SetOperation, scope: Scope) -> Relation:
        """Feed the CTE's lineage back into it until nothing is added."""
        anchor: exp.Expr = body
        while isinstance(anchor, exp.SetOperation):
            anchor = anchor.this
        relation = self.reading.rename(self.query(anchor, scope), columns)
        depth = relation.cte_depth
        while True:
            scope.ctes[name] = relation
            grown = self.reading.rename(self.query(body, scope), columns)
            grown.cte_depth = depth
            if (grown.lineage(), grown.rows) == (relation.lineage(), relation.rows) and all(
                new.lineage <= old.lineage for new, old in zip(grown.fields, relation.fields, strict=False)
            ):
                return grown
            relation = grown

    def _select(self, select: exp.Select, scope: Scope) -> Relation:
        args = select.args
        self.reading.selects += 1
        if self.reading.selects > limits.SELECTS:
            raise Unreadable(f"a statement takes more than {limits.SELECTS:,} SELECTs to resolve", Problem.OVER_LIMIT)
        self.add_sources(select, scope)
        if self.dialect.name == "clickhouse":
            scope.prefers_aliases = True
            self._define_early_aliases(select, scope)
        for window in args.get("windows") or ():
            scope.windows[window.name.lower()] = self.window(window, scope)
        if self.dialect.name in ("spark", "databricks"):
            self._define_time_windows(select, scope)
        items = self.select_list(select, scope)
        if excluded := args.get("exclude"):
            items = without(items, [self.column_name(column) for column in excluded])
        if args.get("kind") == "VALUE" and isinstance(items[0], Field) and items[0].members:
            items = items[0].members.items
        result = Relation(items, cte_depth=scope.cte_depth)
        rows = scope.rows
        if not self.dialect.reuses_aliases and self.dialect.name not in ("sqlite", "generic"):
            rows.add(self.lineage(args.get("where"), scope, FILTER))
            filters = [key for key in _FILTERS if key != "where"]
        else:
            filters = list(_FILTERS)
        scope.aliases.update({item.name.lower(): item for item in reversed(result.fields) if item.name})
        rows.update(self.lineage(args[key], scope, FILTER) for key in filters if args.get(key))
        rows.add(self.lineage(args.get("connect"), scope, JOIN))
        if group := args.get("group"):
            rows.add(self._keys(list(group.iter_expressions()), result, scope, GROUP_BY))
            if group.args.get("all"):
                keys = (item.lineage for item in result.fields if not _is_aggregate(item.lineage))
                rows.add(derive(merge(keys), GROUP_BY))
        scope.prefers_aliases = True
        if distinct := args.get("distinct"):
            on = distinct.args.get("on")
            rows.add(self._keys(on.expressions, result, scope, GROUP_BY) if on else derive(result.lineage(), GROUP_BY))
        for key in _SORTS:
            if clause := args.get(key):
                rows.add(self._keys(clause.expressions, result, scope, SORT))
        rows.update(self.lineage(args.get(key), scope, FILTER) for key in ("limit", "offset"))
        result.rows = merge(rows)
        if isinstance(step := select.parent, exp.CTE) and step.alias.startswith(_PIPE_STEP):
            self._piped[step.alias] = scope.sources[-limits.NESTING :]
        result.table = scope.sources[0].relation.table if scope.sources else None
        return result

    def _define_time_windows(self, select: exp.Select, scope: Scope) -> None:
        """Spark's `GROUP BY window(time, ...)` makes a column of that name."""
        group = select.args.get("group")
        for key in group.expressions if group else ():
            if (name := function_name(key)) in ("window", "session_window"):
                scope.joined[name] = Field(name, self.lineage(key, scope))

    def _define_early_aliases(self, select: exp.Select, scope: Scope) -> None:
        """In ClickHouse an alias may be defined anywhere in a query, also to the right of its use or in WITH."""
        with_ = select.args.get("with_")
        constants = [cte for cte in (with_.expressions if with_ else ()) if cte.args.get("scalar")]
        inline = [
            node
            for item in select.expressions
            for node in item.walk(bfs=False, prune=lambda node: isinstance(node, exp.Query))
            if isinstance(node, exp.Alias)
        ]
        pending = {node.alias.lower(): node for node in (*constants, *inline)}

        def define(name: str) -> None:
            node = pending.pop(name)
            for column in node.this.find_all(exp.Column):
                if not column.table and column.name.lower() in pending:
                    define(column.name.lower())
            scope.aliases[name] = self.field(node.this, scope)._replace(name=node.alias)

        while pending:
            define(next(iter(pending)))

    def _keys(self, keys: list[exp.Expr], result: Relation, scope: Scope, how: Derivation) -> Lineage:
        """Grouping or sorting keys, which may be positions in the select list."""
        found = []
        for key in keys:
            key = key.this if isinstance(key, exp.Ordered) else key
            if key.is_int:
                item = result.items[key.to_py() - 1] if 0 < key.to_py() <= len(result.items) else None
                found.append(derive(item.lineage, how) if isinstance(item, Field) and not result.stars else NOTHING)
            elif isinstance(key, exp.Var | exp.Column) and key.name.upper() == "ALL":
                found.append(derive(result.lineage(), how))
            else:
                found.append(self.lineage(key, scope, how))
        return merge(found)

    def _ordered(self, node: exp.Expr, relation: Relation, scope: Scope) -> Relation:
        order = node.args.get("order")
        if not order:
            return relation
        inner = scope.child()
        inner.add(Source((), relation))
        rows = relation.rows | self._keys(order.expressions, relation, inner, SORT)
        return Relation(relation.items, rows, relation.table, relation.cte_depth)

    def _values(self, node: exp.Values, scope: Scope) -> Relation:
        rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
        pattern = {"duckdb": "col{0}", "spark": "col{1}", "databricks": "col{1}", "mysql": "column_{0}"}
        name = pattern.get(self.dialect.name, "column{1}")
        return Relation(
            [
                Field(self.dialect.column(name.format(index, index + 1)), self.lineages(column, scope))
                for index, column in enumerate(zip(*rows, strict=False))
            ]
        )

    def _set_operation(self, root: exp.SetOperation, scope: Scope) -> Relation:
        operations = [root]
        while isinstance(left := operations[-1].this, exp.SetOperation) and not left.args.get("with_"):
            operations.append(left)
        union = Branches(self.query(left, scope), self.reading)
        for operation in reversed(operations):
            right = self.query(operation.expression, scope)
            if isinstance(operation, exp.Except):
                union.rows |= derive(right.lineage() | right.rows, FILTER)
            else:
                union.add(right, by_name=bool(operation.args.get("by_name")))
            if not isinstance(operation, exp.Union):
                union.rows |= derive(union.relation().lineage(), FILTER)
        result = union.relation()
        if any(isinstance(operation, exp.Union) and operation.args.get("distinct") for operation in operations):
            result.rows |= derive(result.lineage(), GROUP_BY)
        return result


def _redefines(alias: exp.Alias, value: Field) -> bool:
    """`trim(name) AS name` shows that a table has this column, and a column comes before an alias."""
    name = alias.alias.lower()
    if all(origin.column.lower() != name for origin in value.lineage):
        return False
    nodes = alias.this.walk(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.Column) and node.name.lower() == name for node in nodes)


def _is_aggregate(lineage: Lineage) -> bool:
    return any(origin.how.subtype == "AGGREGATION" for origin in lineage)


def _mentions(node: exp.Expr, name: str) -> bool:
    return any(
        table.db.lower() in ("", "recurring") and table.name.lower() == name for table in node.find_all(exp.Table)
    )


def _in_order_of_use(ctes: list[exp.Expr]) -> list[exp.Expr]:
    """Under RECURSIVE, a CTE may read one that is written after it."""
    by_name = {cte.alias.lower(): cte for cte in ctes}
    needs = {
        name: {table.name.lower() for table in cte.this.find_all(exp.Table) if not table.db} & by_name.keys() - {name}
        for name, cte in by_name.items()
    }
    try:
        return [by_name[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError:
        return ctes
