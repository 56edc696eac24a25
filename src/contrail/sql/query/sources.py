"""Bring the items of a FROM clause into scope: tables, files, subqueries, joins and table functions."""

from sqlglot import exp

from contrail.sql.query import pivots, table_functions
from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.query.parsing import variable_name
from contrail.sql.relations import (
    FILTER,
    JOIN,
    TRANSFORMATION,
    Field,
    Item,
    Relation,
    altered,
    derive,
    out_of_order,
    without,
)
from contrail.sql.scope import Scope, Source
from contrail.sql.types import FileRef, Problem


def add_source(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    # The joins inside brackets have only their own tables to their left.
    earlier: list[Item] = []
    if node.args.get("joins") and not isinstance(node, exp.Select):
        earlier, scope.items = scope.items, []
    if isinstance(node, exp.Subquery) and not node.alias and _is_join_group(node.this):
        add_source(resolver, node.this, scope)
    else:
        scope.add(_source(resolver, node, scope))
    add_attached(resolver, node, scope)
    scope.items[:0] = earlier


def add_attached(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    """The joins and lateral views that follow a FROM item. They may be written in any order."""
    laterals = list(node.args.get("laterals") or ())
    joins = list(node.args.get("joins") or ())
    for lateral in _used_by_joins(laterals, joins):
        scope.add(_source(resolver, lateral, scope))
        laterals.remove(lateral)
    for join in joins:
        _add_join(resolver, join, scope)
    for lateral in laterals:
        scope.add(_source(resolver, lateral, scope))
    if isinstance(node, exp.Select):
        _pivot_all(resolver, node, scope)


def _used_by_joins(laterals: list[exp.Expr], joins: list[exp.Join]) -> list[exp.Expr]:
    """sqlglot does not keep their order, but a lateral view that a join's ON names must have come before it."""
    if not laterals:
        return []
    conditions = [join.args["on"] for join in joins if join.args.get("on")]
    qualifiers = {column.table.lower() for condition in conditions for column in condition.find_all(exp.Column)}
    return [lateral for lateral in laterals if lateral.alias.lower() in qualifiers]


def _is_join_group(node: exp.Expr) -> bool:
    """Whether brackets hold FROM items, as in `(a JOIN b ON ...)`, and not a query."""
    while isinstance(node, exp.Subquery):
        if node.args.get("joins") or node.alias:
            return True
        node = node.this
    return isinstance(node, exp.Table)


def _add_join(resolver: ExpressionResolver, join: exp.Join, scope: Scope) -> None:
    if join.kind == "ARRAY":
        _add_array_join(resolver, join, scope)
        return
    left = Relation(list(scope.items))
    first_right = len(scope.sources)
    add_source(resolver, join.this, scope)
    right = Relation(scope.items[len(left.items) :])
    shared = [resolver.column_name(name) for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        shared = [item.name for item in left.fields if right.named(item.name)]
        unknown = left.stars or right.stars
        if unknown:
            left = Relation(altered(left.items))
            right = Relation(altered(right.items))
            scope.items = [*left.items, *right.items]
            resolver.reading.note(
                Problem.UNKNOWN_JOIN_KEYS,
                f"a NATURAL join's keys are not known without the columns of {unknown[0].label}",
            )
    if shared:
        _merge_keys(shared, join.side, left, right, scope)
    conditions = [join.args.get("on"), join.args.get("match_condition")]
    scope.rows.add(resolver.lineages(filter(None, conditions), scope, JOIN))
    only_filters = join.kind in ("SEMI", "ANTI") and join.side != "RIGHT"
    if only_filters and not resolver.dialect.semi_joins_keep_right_columns:
        scope.items = left.items
        for source in scope.sources[first_right:]:
            source.hidden = True
    _pivot_all(resolver, join, scope)


def _merge_keys(names: list[str], side: str, left: Relation, right: Relation, scope: Scope) -> None:
    """USING makes one column of each pair. Its value is that of the side whose rows are all kept."""
    keys: list[Item] = []
    for name in names:
        ours = scope.member(left, name) or Field(name)
        theirs = scope.member(right, name) or Field(name)
        both = ours.lineage | theirs.lineage
        scope.rows.add(derive(both, JOIN))
        if side == "FULL":
            key = Field(ours.name, derive(both, TRANSFORMATION))
        elif side == "RIGHT":
            key = theirs
        else:
            key = ours
        scope.joined[name.lower()] = key
        keys.append(key)
    if scope.reading.dialect.using_keeps_column_order and not left.stars:
        merged = {name.lower(): key for name, key in zip(names, keys, strict=True)}
        scope.items = [*(merged.get(item.name.lower(), item) for item in left.fields), *without(right.items, names)]
    else:
        scope.items = [*keys, *without([*left.items, *right.items], names)]
        if scope.reading.dialect.using_keeps_column_order:  # The keys belong somewhere inside a star.
            scope.items = out_of_order(scope.items)


def _add_array_join(resolver: ExpressionResolver, join: exp.Join, scope: Scope) -> None:
    for array in [join.this, *join.expressions]:
        value = resolver.field(array, scope)
        scope.joined[value.name.lower()] = value._replace(lineage=derive(value.lineage, TRANSFORMATION))
        scope.rows.add(derive(value.lineage, FILTER))


def _pivot_all(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    """A PIVOT written after a join turns all that was joined."""
    for pivot in node.args.get("pivots") or ():
        relation = pivots.pivot(resolver, pivot, scope)
        scope.sources = []
        scope.items = []
        scope.joined = {}
        scope.add(Source((pivot.alias.lower(),), relation, aliased=True))


def _source(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> Source:
    source = _source_before_pivots(resolver, node, scope)
    for pivot in node.args.get("pivots") or ():
        inner = scope.child()
        inner.add(source)
        name = (pivot.alias.lower(),) if pivot.alias else source.name
        source = Source(name, pivots.pivot(resolver, pivot, inner), aliased=True)
    return source


def _source_before_pivots(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> Source:
    if isinstance(node, exp.MatchRecognize):
        matched = scope.child()
        add_source(resolver, node.this, matched)
        return pivots.match_recognize(resolver, node, matched)
    if isinstance(node, exp.AtIndex):  # o.items AS item AT place
        indexed = _source(resolver, node.this, scope)
        index = Field(resolver.alias_name(node.expression), indexed.relation.lineage())
        indexed.relation = indexed.relation.with_items([*indexed.relation.items, index])
        return indexed
    if isinstance(node, exp.Final):
        return _source(resolver, node.this, scope)

    inner = node
    if isinstance(node, exp.Lateral | exp.TableFromRows):
        inner = node.this
    name, columns = _alias(resolver, node)
    if isinstance(inner, exp.Query | exp.Values | exp.Pivot):
        # Only a lateral subquery may see the tables to its left.
        is_lateral = isinstance(node, exp.Lateral) or isinstance(inner, exp.Values)
        if not is_lateral and not resolver.dialect.subqueries_are_lateral:
            scope = scope.parent or Scope(scope.reading)
        relation = resolver.query(inner, scope)
        return Source(name, resolver.reading.rename(relation, columns), aliased=True)

    parts = _table_name(resolver, inner)
    if parts is None:
        return table_functions.source(resolver, node, name, columns, scope)
    if len(parts) > 1 and resolver.dialect.from_takes_paths and _is_path(parts, scope):
        value = scope.resolve([resolver.dialect.column(part) for part in parts])
        return table_functions.elements(value, name or (parts[-1].lower(),), node, scope)
    relation = _named_relation(resolver, inner, parts, scope)
    full_name = name or _own_name(parts, relation)
    return Source(full_name, resolver.reading.rename(relation, columns), aliased=bool(name))


def _alias(resolver: ExpressionResolver, node: exp.Expr) -> tuple[tuple[str, ...], list[str]]:
    """The name and the columns in `AS t (a, b)`. Either may be empty."""
    alias = node.args.get("alias")
    if isinstance(node, exp.Lateral) and not alias:
        alias = node.this.args.get("alias")
    if not alias:
        return (), []
    if not isinstance(alias, exp.TableAlias):
        alias = exp.TableAlias(this=alias.copy())
    name = (resolver.text(alias.this).lower(),) if alias.this else ()
    return name, [resolver.alias_name(column) for column in alias.columns]


def _own_name(parts: tuple[str, ...], relation: Relation) -> tuple[str, ...]:
    """What qualifies the columns of a table with no alias. For `'data/orders.csv'` that is `orders`."""
    if relation.table and isinstance(relation.table.node, FileRef):
        file_name = parts[-1].lower().rpartition("/")[2]
        return (file_name.partition(".")[0],)
    return tuple(part.lower() for part in parts)


def _is_path(parts: tuple[str, ...], scope: Scope) -> bool:
    """Whether a dotted name leads into a column of a table to its left, as in `FROM orders o, o.items`."""
    source = scope.source(parts[:1])
    return source is not None and (source.aliased or len(source.name) == 1)


def _table_name(resolver: ExpressionResolver, node: exp.Expr) -> tuple[str, ...] | None:
    """The folded name of a table, or None for a function."""
    reading = resolver.reading
    this = node.this if isinstance(node, exp.Table) else node
    if isinstance(this, exp.Func) and (this.key == "dynamicidentifier" or this.name.lower() == "identifier"):
        reading.statement.has_names_in_strings = True
        argument = this.expressions[0] if this.expressions else this.this
        return reading.name_in(resolver.string(argument))
    if isinstance(this, exp.Anonymous) and this.name.lower() == "table_changes":
        return reading.name_in(resolver.string(this.expressions[0]))
    if isinstance(this, exp.TableAlias):  # How sqlglot names the rows after a pipe's AS.
        return reading.fold([(resolver.text(this), False)])
    if isinstance(node, exp.Literal | exp.Column):  # TABLE('orders') or TABLE($name)
        return reading.name_in(resolver.string(node))
    if not isinstance(node, exp.Table) or this is None:
        return None
    if not all(isinstance(part, exp.Identifier | exp.Literal | exp.Var) for part in node.parts):
        return None
    return reading.fold(_written_parts(resolver, node))


def _written_parts(resolver: ExpressionResolver, table: exp.Table) -> list[tuple[str, bool]]:
    written = []
    for part in table.parts:
        text = variable_name(part.name) or resolver.text(part)
        is_quoted = bool(part.args.get("quoted"))
        if resolver.dialect.quotes_hold_dotted_names:
            written += [(piece, is_quoted) for piece in text.split(".")]
        else:
            written.append((text, is_quoted))
    if table.args.get("catalog") and not table.db:  # shop..orders
        written.insert(1, (resolver.dialect.default_schema or "", False))
    return written


def _named_relation(resolver: ExpressionResolver, node: exp.Expr, parts: tuple[str, ...], scope: Scope) -> Relation:
    """The CTE, the file or the table that a name means."""
    reading = resolver.reading
    if len(parts) == 1 or parts[:-1] == (resolver.dialect.recursion_schema,):
        cte = scope.cte(parts[-1])
        if cte:
            return cte
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Expr) and _is_file(resolver, node.this, parts):
        return reading.read(reading.file(resolver.text(node.this)))
    return reading.read(reading.table(parts))


def _is_file(resolver: ExpressionResolver, last_part: exp.Expr, parts: tuple[str, ...]) -> bool:
    dialect = resolver.dialect
    text = resolver.text(last_part)
    if dialect.file_endings:
        return len(parts) == 1 and ("/" in text or text.lower().endswith(dialect.file_endings))
    if dialect.path_formats:
        return len(parts) == 2 and parts[0] in dialect.path_formats and "/" in text
    # sqlglot is given a stage as a string.
    return dialect.has_stages and resolver.string(last_part) is not None
