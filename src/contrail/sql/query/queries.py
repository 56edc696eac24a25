"""Resolve a query: its CTEs, its select list, its clauses and its set operations."""

from collections.abc import Sequence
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
from contrail.sql.query.parsing import parse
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
from contrail.sql.text.lexer import Tokens
from contrail.sql.types import Problem, Unreadable

_FILTERS: Final = ("prewhere", "where", "having", "qualify")
_PIPE_STEP: Final = "__tmp"
_SORTS: Final = ("order", "sort", "cluster", "distribute")


class Resolver(ExpressionResolver):
    def __init__(self, reading: Reading, strings: list[str]) -> None:
        super().__init__(reading, strings)
        self._piped: dict[str, list[Source]] = {}
        """sqlglot makes a CTE of each step of a pipe, but the next step may still use the aliases of its tables."""

    def query(self, node: exp.Expr, scope: Scope) -> Relation:
        if node.args.get("with_"):
            scope = self._define_ctes(node.args["with_"], scope)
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
        # What is left is a table or a bracketed join, which stands for all its columns.
        if isinstance(node, exp.Subquery):
            node = node.this
        inner = scope.child()
        sources.add_source(self, node, inner)
        return Relation(inner.items, merge(inner.rows), cte_depth=inner.cte_depth)

    def separate_query(self, tokens: Tokens, reading: Reading | None = None) -> Relation:
        reading = reading or self.reading
        tree, strings = parse(tokens, reading)
        return Resolver(reading, strings).query(tree, Scope(reading))

    def expand(self, node: exp.Expr, scope: Scope) -> list[Item] | None:
        return stars.expand(self, node, scope)

    def add_sources(self, select: exp.Expr, scope: Scope) -> None:
        scope.mentions = cache(partial(mentioned_columns, select))
        from_ = select.args.get("from_")
        if from_:
            sources.add_source(self, from_.this, scope)
            if self._piped:
                scope.sources += [replace(source, hidden=True) for source in self._piped.get(from_.name, ())]
        sources.add_attached(self, select, scope)
        if select.args.get("match"):
            matched = pivots.match_recognize(self, select.args["match"], scope)
            scope.sources = []
            scope.items = []
            scope.add(matched)

    def select_list(self, select: exp.Expr, scope: Scope) -> list[Item]:
        items: list[Item] = []
        for node in select.expressions:
            several = self._several_columns(node, scope)
            if several is None:
                items.append(self._one_column(node, scope))
            else:
                items += several
            if len(items) > limits.COLUMNS:
                raise Unreadable(f"a query has more than {limits.COLUMNS:,} columns", Problem.OVER_LIMIT)
        return items

    def _several_columns(self, node: exp.Expr, scope: Scope) -> Sequence[Item] | None:
        """What a star or a generator in a select list gives. None for an item that is one column."""
        expanded = self.expand(node, scope)
        if expanded is not None:
            return expanded
        if isinstance(node, exp.Aliases):  # posexplode(tags) AS (place, tag)
            names = [self.alias_name(name) for name in node.expressions]
            return table_functions.generated(self, node.this, names, scope)
        if self.dialect.implicit_names == "casts and generators" and isinstance(node, exp.Func):
            spread = table_functions.spread(self, node, scope)
            if spread:
                return spread
        if isinstance(node, exp.QueryTransform):  # TRANSFORM (a, b) USING 'script' AS (x, y)
            lineage = self.lineages(node.expressions, scope, TRANSFORMATION)
            schema = node.args.get("schema")
            if not schema:
                return []
            return [Field(self.alias_name(name), lineage) for name in schema.expressions]
        return stars.spread_over_columns(self, node, scope)

    def _one_column(self, node: exp.Expr, scope: Scope) -> Field:
        if not isinstance(node, exp.Alias):
            return self.field(node, scope)
        if scope.prefers_aliases and node.alias.lower() in scope.aliases:
            return scope.aliases[node.alias.lower()]
        value = self.field(node, scope)
        if self.dialect.reuses_aliases and not _redefines(node, value):
            scope.aliases[value.name.lower()] = value
        return value

    def _define_ctes(self, with_: exp.With, outer: Scope) -> Scope:
        scope = outer.child()
        says_recursive = bool(with_.args.get("recursive"))
        ctes = with_.expressions
        if says_recursive or self.dialect.ctes_look_ahead:
            ctes = _in_order_of_use(ctes)
        for cte in ctes:
            alias = cte.args["alias"]
            if isinstance(alias, exp.TableAlias):
                alias = alias.this
            name = self.text(alias).lower()
            if cte.args.get("scalar"):
                self._define_constant(name, cte.this, scope)
            else:
                self._define_cte(name, cte, scope, may_recurse=says_recursive or self.dialect.implies_recursive)
        return scope

    def _define_constant(self, name: str, value: exp.Expr, scope: Scope) -> None:
        """`WITH 10 AS top`. One that uses the query's columns must wait for its tables, in `_define_early_aliases`."""
        if isinstance(value, exp.Subquery) or value.find(exp.Column) is None:
            scope.aliases[name] = self.field(value, scope)._replace(name=name)

    def _define_cte(self, name: str, cte: exp.Expr, scope: Scope, may_recurse: bool) -> None:
        columns = [self.alias_name(column) for column in cte.args["alias"].args.get("columns") or ()]
        body = cte.this
        if isinstance(body, exp.Subquery):
            body = body.unnest()
        if may_recurse and isinstance(body, exp.SetOperation) and _mentions(body.expression, name):
            relation = self._recursive(name, columns, body, scope)
        else:
            relation = self.reading.rename(self.query(cte.this, scope), columns)
        relation.cte_depth += 1
        statement = self.reading.statement
        statement.cte_depth = max(statement.cte_depth, relation.cte_depth)
        scope.ctes[name] = relation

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
            if _adds_nothing(grown, relation):
                return grown
            relation = grown

    def _select(self, select: exp.Select, scope: Scope) -> Relation:
        """The clauses are resolved in the order in which their names become visible to each other."""
        self.reading.selects += 1
        if self.reading.selects > limits.SELECTS:
            raise Unreadable(f"a statement takes more than {limits.SELECTS:,} SELECTs to resolve", Problem.OVER_LIMIT)
        self.add_sources(select, scope)
        if self.dialect.aliases_are_global:
            scope.prefers_aliases = True
            self._define_early_aliases(select, scope)
        self._define_windows(select, scope)
        result = Relation(self._result_items(select, scope), cte_depth=scope.cte_depth)
        self._add_filters(select, result, scope)
        self._add_grouping(select, result, scope)
        scope.prefers_aliases = True
        self._add_ordering(select, result, scope)
        result.rows = merge(scope.rows)
        if scope.sources:
            result.table = scope.sources[0].relation.table
        step = select.parent
        if isinstance(step, exp.CTE) and step.alias.startswith(_PIPE_STEP):
            self._piped[step.alias] = scope.sources[-limits.NESTING :]
        return result

    def _result_items(self, select: exp.Select, scope: Scope) -> list[Item]:
        items = self.select_list(select, scope)
        excluded = select.args.get("exclude")
        if excluded:
            items = without(items, [self.column_name(column) for column in excluded])
        if select.args.get("kind") == "VALUE" and isinstance(items[0], Field) and items[0].members:
            return items[0].members.items  # SELECT AS VALUE makes a row of a struct.
        return items

    def _add_filters(self, select: exp.Select, result: Relation, scope: Scope) -> None:
        """The select list's aliases come into scope here: before WHERE or after it, as the dialect has it."""
        filters = [key for key in _FILTERS if select.args.get(key)]
        where_sees_aliases = self.dialect.reuses_aliases or self.dialect.where_sees_aliases
        if "where" in filters and not where_sees_aliases:
            filters.remove("where")
            scope.rows.add(self.lineage(select.args["where"], scope, FILTER))
        scope.aliases.update({item.name.lower(): item for item in reversed(result.fields) if item.name})
        for key in filters:
            scope.rows.add(self.lineage(select.args[key], scope, FILTER))
        scope.rows.add(self.lineage(select.args.get("connect"), scope, JOIN))

    def _add_grouping(self, select: exp.Select, result: Relation, scope: Scope) -> None:
        group = select.args.get("group")
        if not group:
            return
        scope.rows.add(self._keys(list(group.iter_expressions()), result, scope, GROUP_BY))
        if group.args.get("all"):
            keys = [item.lineage for item in result.fields if not _is_aggregate(item.lineage)]
            scope.rows.add(derive(merge(keys), GROUP_BY))

    def _add_ordering(self, select: exp.Select, result: Relation, scope: Scope) -> None:
        """DISTINCT, ORDER BY and LIMIT, in which an alias comes before a column of the same name."""
        args = select.args
        distinct = args.get("distinct")
        if distinct and distinct.args.get("on"):
            scope.rows.add(self._keys(distinct.args["on"].expressions, result, scope, GROUP_BY))
        elif distinct:
            if scope.reading.names.uses:
                scope.reading.names.uses.add_whole(result)
            scope.rows.add(derive(result.lineage(), GROUP_BY))
        for key in _SORTS:
            if args.get(key):
                scope.rows.add(self._keys(args[key].expressions, result, scope, SORT))
        for key in ("limit", "offset"):
            scope.rows.add(self.lineage(args.get(key), scope, FILTER))

    def _define_windows(self, select: exp.Select, scope: Scope) -> None:
        """Those of the WINDOW clause, and the column that `GROUP BY window(at, '1 hour')` makes."""
        for window in select.args.get("windows") or ():
            scope.windows[window.name.lower()] = self.window(window, scope)
        group = select.args.get("group")
        if not group or not self.dialect.time_window_functions:
            return
        for key in group.expressions:
            name = function_name(key)
            if name in self.dialect.time_window_functions:
                scope.joined[name] = Field(name, self.lineage(key, scope))

    def _define_early_aliases(self, select: exp.Select, scope: Scope) -> None:
        """Where aliases are global, one may be defined to the right of its use, or in WITH."""
        constants = [cte for cte in select.ctes if cte.args.get("scalar")]
        inline = [
            node
            for item in (*select.expressions, *filter(None, map(select.args.get, ("prewhere", "where", "group"))))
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
            if isinstance(key, exp.Ordered):
                key = key.this
            if key.is_int:
                found.append(derive(_at_position(result, key.to_py()), how))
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
        items: list[Item] = []
        for index, cells in enumerate(zip(*rows, strict=False)):
            name = self.dialect.values_column_name.format(index=index, number=index + 1)
            items.append(Field(self.dialect.column(name), self.lineages(cells, scope)))
        return Relation(items)

    def _set_operation(self, root: exp.SetOperation, scope: Scope) -> Relation:
        # A loop and no recursion, since a chain of UNIONs is as deep as it is long.
        operations = [root]
        left = root.this
        while isinstance(left, exp.SetOperation) and not left.args.get("with_"):
            operations.append(left)
            left = left.this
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


def _at_position(result: Relation, number: int) -> Lineage:
    """The column that `ORDER BY 2` means. A star hides positions."""
    if result.stars or not 0 < number <= len(result.items):
        return NOTHING
    item = result.items[number - 1]
    return item.lineage if isinstance(item, Field) else NOTHING


def _adds_nothing(grown: Relation, earlier: Relation) -> bool:
    if grown.rows != earlier.rows or grown.lineage() != earlier.lineage():
        return False
    return all(new.lineage <= old.lineage for new, old in zip(grown.fields, earlier.fields, strict=False))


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
    needs = {}
    for name, cte in by_name.items():
        tables = {table.name.lower() for table in cte.this.find_all(exp.Table) if not table.db}
        needs[name] = (tables & by_name.keys()) - {name}
    try:
        return [by_name[name] for name in TopologicalSorter(needs).static_order()]
    except CycleError:
        return ctes
