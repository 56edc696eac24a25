"""Expand `*`, `t.*` and COLUMNS(...), with their EXCEPT, REPLACE, RENAME and ILIKE."""

import re
from fnmatch import fnmatchcase
from typing import Final

from sqlglot import exp

from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.relations import NOTHING, TRANSFORMATION, Field, Item, Relation, Star, derive, swapped, without
from contrail.sql.scope import Scope

_PLAIN_PATTERN: Final = re.compile(r"[^(){}\\]*(?:(?:\\[wd.]|\([^(){}\\*+]*\)|\(\.[*+]\))[^(){}\\*+]*)*[^(){}\\]*")


def expand(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> list[Item] | None:
    if isinstance(node, exp.Apply):
        return _applied(resolver, node, scope)
    if isinstance(node, exp.Like | exp.ILike) and isinstance(node.this, exp.Star):
        return _like(expand(resolver, node.this, scope) or [], resolver.string(node.expression) or "")
    if isinstance(node, exp.Explode) and resolver.dialect.name == "duckdb":
        members = resolver.field(node.this, scope).members
        return list(members.items) if members else None
    if isinstance(node, exp.Columns):
        return _columns(resolver, node, scope)
    if isinstance(node, exp.Star):
        return _modified(resolver, node, list(scope.items), scope)
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
        qualifier = [resolver.column_name(part) for part in node.parts[:-1]]
        source = scope.source(qualifier)
        if source and source.qualified_only and (value := source.relation.named(qualifier[-1])):
            return _modified(resolver, node.this, _spread(value), scope)
        items = list(source.relation.items) if source else _spread(scope.resolve(qualifier))
        return _modified(resolver, node.this, items, scope)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
        return _modified(resolver, node.expression, _spread(resolver.field(node.this, scope)), scope)
    return None


def spread_over_columns(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> list[Item] | None:
    """DuckDB computes `max(COLUMNS(...))` once for each column, and keeps their names."""
    columns = node.find(exp.Columns) if resolver.dialect.name == "duckdb" else None
    if not columns or columns.args.get("unpack") or columns.parent_select is not node.parent_select:
        return None
    lineage = resolver.lineage(node, scope)
    pattern = resolver.string(columns.this) or ""
    matched = Relation(_columns(resolver, columns, scope))
    own = {origin[:2] for origin in matched.lineage()}

    def narrowed(item: Field) -> Field:
        others = own - {origin[:2] for origin in item.lineage}
        name = _renamed(item.name, resolver.alias_name(node.args["alias"]), pattern) if node.alias else item.name
        return Field(name, frozenset(origin for origin in lineage if origin[:2] not in others))

    return [narrowed(item) if isinstance(item, Field) else item for item in matched.items]


def _renamed(name: str, template: str, pattern: str) -> str:
    r"""In the alias of COLUMNS, `\0` is the column's name and `\1` the pattern's first group."""
    match = re.search(pattern, name)
    groups = [name, *(match.groups("") if match else ())]
    return re.sub(r"\\(\d)", lambda reference: groups[int(reference[1])], template)


def _spread(value: Field) -> list[Item]:
    if value.members:
        return list(value.members.items)
    return [Star(f"struct {value.name}".strip(), lambda _: derive(value.lineage, TRANSFORMATION))]


def _modified(resolver: ExpressionResolver, star: exp.Star, items: list[Item], scope: Scope) -> list[Item]:
    for column in star.args.get("except_") or ():
        name = resolver.column_name(column.expression if isinstance(column, exp.Dot) else column)
        if isinstance(column, exp.Column) and column.table:
            source = scope.source([column.table])
            theirs = source.relation.items if source else []
            items = [kept for item in items for kept in (without([item], [name]) if item in theirs else [item])]
        else:
            items = without(items, [name])
    if pattern := resolver.string(star.args.get("ilike")):
        items = _like(items, pattern)
    for replacement in star.args.get("replace") or ():
        value = resolver.field(replacement, scope)
        items = swapped(items, value.name, value)
    for renaming in star.args.get("rename") or ():
        old = resolver.column_name(renaming.this)
        value = scope.member(Relation(items), old) or Field(old)
        items = swapped(items, old, value._replace(name=resolver.alias_name(renaming.args["alias"])))
    return items


def _like(items: list[Item], pattern: str) -> list[Item]:
    glob = pattern.lower().replace("%", "*").replace("_", "?")
    return [item for item in items if isinstance(item, Star) or fnmatchcase(item.name.lower(), glob)]


def _columns(resolver: ExpressionResolver, node: exp.Columns, scope: Scope) -> list[Item]:
    if (items := expand(resolver, node.this, scope)) is not None:
        return items
    if isinstance(node.this, exp.Array):
        return [scope.resolve([resolver.text(name)]) for name in node.this.expressions]
    pattern = resolver.string(node.this)
    # Only patterns that cannot backtrack for long are run.
    if pattern is not None and len(pattern) < 200 and pattern.count("*") + pattern.count("+") < 4:
        try:
            if _PLAIN_PATTERN.fullmatch(pattern):
                return [item for item in scope.items if isinstance(item, Star) or re.search(pattern, item.name)]
        except re.error:
            pass
    return [Star("a COLUMNS expression", lambda _: NOTHING)]


def _applied(resolver: ExpressionResolver, node: exp.Apply, scope: Scope) -> list[Item] | None:
    """ClickHouse's `* APPLY(f)`, which names each column `f(column)`."""
    items = expand(resolver, node.this, scope)
    if items is None:
        return None
    return [
        Field(f"{node.expression.name}({item.name})", derive(item.lineage, TRANSFORMATION))
        if isinstance(item, Field)
        else item
        for item in items
    ]
