"""PIVOT, UNPIVOT and MATCH_RECOGNIZE, which each turn the rows in scope into a new relation."""

from collections.abc import Iterable
from itertools import product
from math import prod

from sqlglot import exp

from contrail.sql import limits
from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.relations import (
    CONDITIONAL,
    FILTER,
    GROUP_BY,
    SORT,
    Field,
    Item,
    Relation,
    Star,
    altered,
    derive,
    merge,
    without,
)
from contrail.sql.scope import Scope, Source
from contrail.sql.types import Problem, Unreadable


def pivot(resolver: ExpressionResolver, node: exp.Pivot, scope: Scope) -> Relation:
    """`PIVOT (sum(amount) FOR month IN (1, 2))` or `UNPIVOT (amount FOR month IN (jan, feb))`."""
    fields = list(node.args.get("fields") or ())
    if node.args.get("unpivot"):
        values = [name for item in node.expressions for name in _unwrap(item)]
        relation = _unpivot(resolver, fields[0].expressions, _unwrap(fields[0].this), values, scope)
    else:
        relation = _pivot(resolver, node, node.expressions, fields, scope)
    alias = node.args.get("alias")
    columns = alias.columns if alias else []
    return resolver.reading.rename(relation, [resolver.alias_name(name) for name in columns])


def pivot_statement(resolver: ExpressionResolver, node: exp.Pivot, relation: Relation, outer: Scope) -> Relation:
    """DuckDB's `PIVOT t ON ... USING ...` and `UNPIVOT t ON ... INTO ...`."""
    scope = outer.child()
    scope.add(Source((node.this.alias_or_name.lower(),), relation))
    if not node.args.get("unpivot"):
        return _pivot(resolver, node, node.args.get("using") or [exp.Null()], node.expressions, scope)
    into = node.args.get("into")
    if into:
        return _unpivot(resolver, node.expressions, [into.this], into.expressions, scope)
    return _unpivot(resolver, node.expressions, [exp.to_identifier("name")], [exp.to_identifier("value")], scope)


def _pivot(
    resolver: ExpressionResolver, node: exp.Pivot, aggregates: list[exp.Expr], keys: list[exp.Expr], scope: Scope
) -> Relation:
    key_columns = [key.this if isinstance(key, exp.In) else key for key in keys]
    condition = resolver.lineages(key_columns, scope, CONDITIONAL)
    measures = [(aggregate, resolver.lineage(aggregate, scope) | condition) for aggregate in aggregates]
    group = node.args.get("group")
    if group:
        kept: list[Item] = [resolver.field(key, scope) for key in group.expressions]
    else:
        # The rows are grouped by every column that the PIVOT does not mention.
        kept = altered(without(scope.items, _column_names(resolver, [*aggregates, *key_columns])))
    rows = merge(scope.rows) | derive(Relation(kept).lineage(), GROUP_BY)
    listed = [key.expressions if isinstance(key, exp.In) else [] for key in keys]
    if not all(listed) or any(isinstance(value, exp.PivotAny | exp.Query) for values in listed for value in values):
        rows |= resolver.lineages((key.args.get("query") for key in keys), scope, FILTER)
        everything = merge(lineage for _, lineage in measures)
        return Relation([*kept, Star("a PIVOT on values that are not listed", lambda _: everything)], rows)
    if prod(map(len, listed)) * len(measures) > limits.COLUMNS:
        raise Unreadable(f"a query has more than {limits.COLUMNS:,} columns", Problem.OVER_LIMIT)
    made = [
        Field(_pivoted_name(resolver, values, aggregate, len(aggregates) > 1), lineage)
        for values in product(*listed)
        for aggregate, lineage in measures
    ]
    return Relation([*kept, *made], rows, cte_depth=scope.cte_depth)


def _pivoted_name(resolver: ExpressionResolver, values: Iterable[exp.Expr], aggregate: exp.Expr, several: bool) -> str:
    """The name of the column for these values, such as `paid_total` for `sum(a) AS total` and `IN ('paid')`."""
    dialect = resolver.dialect
    parts = [part for value in values for part in _value_names(resolver, value)]
    if isinstance(aggregate, exp.Alias) and (several or not dialect.pivot_drops_single_alias):
        alias = resolver.alias_name(aggregate.args["alias"])
        if dialect.pivot_alias_comes_first:
            parts.insert(0, alias)
        else:
            parts.append(alias)
    name = "_".join(parts)
    if dialect.pivot_names_are_identifiers:
        return name.replace("__", "_")
    return name


def _value_names(resolver: ExpressionResolver, value: exp.Expr) -> list[str]:
    if isinstance(value, exp.Alias):
        return [resolver.alias_name(value.args["alias"])]
    if isinstance(value, exp.Literal) and value.is_string and resolver.dialect.pivot_names_keep_quotes:
        return [f"'{resolver.text(value)}'"]
    if value.is_number and resolver.dialect.pivot_names_are_identifiers:
        return [f"_{value.name}"]
    return [resolver.alias_name(part) for part in _unwrap(value)]


def _unpivot(
    resolver: ExpressionResolver, listed: list[exp.Expr], names: list[exp.Expr], values: list[exp.Expr], scope: Scope
) -> Relation:
    """`UNPIVOT (values FOR names IN (listed))`. Each listed entry has one column for each of the values."""
    groups: list[list[Field]] = []
    for entry in listed:
        expanded = resolver.expand(entry, scope)
        if expanded is None:
            groups.append([resolver.field(column, scope) for column in _unwrap(entry)])
            continue
        groups += [[item] for item in Relation(expanded).fields]
        for star in Relation(expanded).stars:
            resolver.reading.note_star(star)
    kept = without(scope.items, (item.name for group in groups for item in group))
    labels = [Field(resolver.alias_name(name)) for name in names]
    made = [
        Field(resolver.alias_name(name), merge(item.lineage for item in column))
        for name, column in zip(values, zip(*groups, strict=False), strict=False)
    ]
    added = [*labels, *made]
    if resolver.dialect.unpivot_values_come_first:
        added = [*made, *labels]
    # Rows whose value is null are left out.
    rows = merge(scope.rows) | derive(Relation(list(made)).lineage(), FILTER)
    return Relation([*kept, *added], rows, cte_depth=scope.cte_depth)


def match_recognize(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> Source:
    args = node.args
    everything = Relation(list(scope.items))
    inner = scope.child()
    inner.add(Source((), everything))
    # Each variable of the pattern, such as `up` in `up.price`, stands for the same rows.
    for column in node.find_all(exp.Column):
        if column.table and not inner.source([column.table]):
            inner.add(Source((column.table.lower(),), everything, aliased=True, hidden=True))
    keys = [resolver.field(key, inner) for key in args.get("partition_by") or ()]
    measures = []
    for measure in args.get("measures") or ():
        if isinstance(measure, exp.MatchRecognizeMeasure):
            measure = measure.this
        measures.append(resolver.field(measure, inner))
    rows = derive(merge(key.lineage for key in keys), GROUP_BY) | resolver.lineage(args.get("order"), inner, SORT)
    rows |= resolver.lineages(args.get("define"), inner, FILTER)
    keeps_all_rows = args.get("rows") and args["rows"].name.startswith("ALL")
    kept = altered(everything.items) if keeps_all_rows else keys
    return Source((node.alias.lower(),), Relation([*kept, *measures], rows | merge(scope.rows)), aliased=True)


def _unwrap(node: exp.Expr) -> list[exp.Expr]:
    """The items of `a`, `(a)` or `(a, b) AS label`."""
    if isinstance(node, exp.Alias):
        node = node.this
    if isinstance(node, exp.Tuple):
        return list(node.expressions)
    if isinstance(node, exp.Paren):
        return [node.this]
    return [node]


def _column_names(resolver: ExpressionResolver, nodes: Iterable[exp.Expr]) -> list[str]:
    return [resolver.column_name(column) for node in nodes for column in node.find_all(exp.Column)]
