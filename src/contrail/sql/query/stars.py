"""Expand `*`, `t.*` and COLUMNS(...), with their EXCEPT, REPLACE, RENAME and ILIKE."""

import re
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Final

from sqlglot import exp

from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.relations import (
    NOTHING,
    TRANSFORMATION,
    Field,
    Item,
    Lineage,
    Relation,
    Star,
    altered,
    derive,
    map_fields,
    with_replaced,
    without,
)
from contrail.sql.scope import Scope
from contrail.sql.types import SqlNode

_PLAIN_PATTERN: Final = re.compile(r"[^(){}\\]*(?:(?:\\[wd.]|\([^(){}\\*+]*\)|\(\.[*+]\))[^(){}\\*+]*)*[^(){}\\]*")


def expand(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> list[Item] | None:
    """The columns of a star in any of its forms, or None for another expression."""
    if isinstance(node, exp.Apply):
        return _applied(resolver, node, scope)
    if isinstance(node, exp.Like | exp.ILike) and isinstance(node.this, exp.Star):
        return _like(expand(resolver, node.this, scope) or [], resolver.string(node.expression) or "")
    if isinstance(node, exp.Explode) and resolver.dialect.unnest_spreads_structs:
        members = resolver.field(node.this, scope).members
        return list(members.items) if members else None
    if isinstance(node, exp.Columns):
        return _columns(resolver, node, scope)
    if isinstance(node, exp.Star):
        return _modified(resolver, node, list(scope.items), scope)
    if isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
        qualifier = [resolver.column_name(part) for part in node.parts[:-1]]
        return _modified(resolver, node.this, _items_of(qualifier, scope), scope)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
        return _modified(resolver, node.expression, _spread(resolver.field(node.this, scope)), scope)
    return None


def _items_of(qualifier: list[str], scope: Scope) -> list[Item]:
    """In `x.*`, x is a table, a struct, or the element of an unnested array."""
    source = scope.source(qualifier)
    if source is None:
        return _spread(scope.resolve(qualifier))
    element = source.relation.named(qualifier[-1])
    if element and source.qualified_only:
        return _spread(element)
    return list(source.relation.items)


def spread_over_columns(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> list[Item] | None:
    """`max(COLUMNS(...))` is computed once for each column, and keeps their names."""
    if not resolver.dialect.repeats_over_columns:
        return None
    columns = node.find(exp.Columns)
    if not columns or columns.args.get("unpack") or columns.parent_select is not node.parent_select:
        return None
    lineage = resolver.lineage(node, scope)
    pattern = resolver.string(columns.this) or ""
    matched = Relation(_columns(resolver, columns, scope))
    all_matched = _table_columns(matched.lineage())

    def for_one_column(item: Field) -> Field:
        others = all_matched - _table_columns(item.lineage)
        name = item.name
        if node.alias:
            name = _renamed(name, resolver.alias_name(node.args["alias"]), pattern)
        return Field(name, frozenset(origin for origin in lineage if (origin.node, origin.column) not in others))

    return altered(map_fields(matched.items, for_one_column))


def _table_columns(lineage: Lineage) -> set[tuple[SqlNode, str]]:
    return {(origin.node, origin.column) for origin in lineage}


def _renamed(name: str, template: str, pattern: str) -> str:
    r"""In the alias of COLUMNS, `\0` is the column's name and `\1` the pattern's first group."""
    match = re.search(pattern, name)
    groups = [name]
    if match:
        groups += match.groups("")
    return re.sub(r"\\(\d)", lambda reference: groups[int(reference[1])], template)


def _spread(value: Field) -> list[Item]:
    if value.members:
        return list(value.members.items)
    return [Star(f"struct {value.name}".strip(), lambda _: derive(value.lineage, TRANSFORMATION))]


def _modified(resolver: ExpressionResolver, star: exp.Star, items: list[Item], scope: Scope) -> list[Item]:
    for column in star.args.get("except_") or ():
        items = _except(resolver, column, items, scope)
    pattern = resolver.string(star.args.get("ilike"))
    if pattern:
        items = _like(items, pattern)
    for replacement in star.args.get("replace") or ():
        value = resolver.field(replacement, scope)
        items = with_replaced(items, value.name, value)
    for renaming in star.args.get("rename") or ():
        old = resolver.column_name(renaming.this)
        value = scope.member(Relation(items), old) or Field(old)
        items = with_replaced(items, old, value._replace(name=resolver.alias_name(renaming.args["alias"])))
    return items


def _except(resolver: ExpressionResolver, column: exp.Expr, items: list[Item], scope: Scope) -> list[Item]:
    """`EXCEPT (id)` leaves out every `id`, and `EXCEPT (o.id)` only that of `o`."""
    if isinstance(column, exp.Dot):
        return without(items, [resolver.column_name(column.expression)])
    name = resolver.column_name(column)
    if scope.reading.names.uses:
        scope.reading.names.uses.add_name(name, Relation(items).stars_with(name))
    if not isinstance(column, exp.Column) or not column.table:
        return without(items, [name])
    source = scope.source([column.table])
    kept: list[Item] = []
    for item in items:
        if source and item in source.relation.items:
            kept += without([item], [name])
        else:
            kept.append(item)
    return kept


def _like(items: list[Item], pattern: str) -> list[Item]:
    glob = pattern.lower().replace("%", "*").replace("_", "?")
    return altered(item for item in items if isinstance(item, Star) or fnmatchcase(item.name.lower(), glob))


def _columns(resolver: ExpressionResolver, node: exp.Columns, scope: Scope) -> list[Item]:
    """`COLUMNS(*)`, `COLUMNS(['a', 'b'])` or `COLUMNS('pattern')`."""
    items = expand(resolver, node.this, scope)
    if items is not None:
        return items
    if isinstance(node.this, exp.Array):
        return [scope.resolve([resolver.text(name)]) for name in node.this.expressions]
    pattern = resolver.string(node.this)
    if pattern is not None and _is_quick(pattern):
        with suppress(re.error):
            return altered(item for item in scope.items if isinstance(item, Star) or re.search(pattern, item.name))
    return [Star("a COLUMNS expression", lambda _: NOTHING)]


def _is_quick(pattern: str) -> bool:
    """Whether a user's pattern cannot backtrack for long."""
    repeats = pattern.count("*") + pattern.count("+")
    return len(pattern) < 200 and repeats < 4 and _PLAIN_PATTERN.fullmatch(pattern) is not None


def _applied(resolver: ExpressionResolver, node: exp.Apply, scope: Scope) -> list[Item] | None:
    """ClickHouse's `* APPLY(f)`, which names each column `f(column)`."""
    items = expand(resolver, node.this, scope)
    if items is None:
        return None

    def apply(item: Field) -> Field:
        return Field(f"{node.expression.name}({item.name})", derive(item.lineage, TRANSFORMATION))

    return altered(map_fields(items, apply))
