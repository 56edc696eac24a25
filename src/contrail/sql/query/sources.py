"""Bring the items of a FROM clause into scope: tables, files, subqueries, joins and table functions."""

from sqlglot import exp

from contrail.sql.query import functions, pivots, table_functions
from contrail.sql.query.expressions import ExpressionResolver
from contrail.sql.query.parsing import variable_name
from contrail.sql.relations import JOIN, TRANSFORMATION, Field, Item, Relation, derive, without
from contrail.sql.scope import Scope, Source
from contrail.sql.types import FileRef, Problem

_NO_ALIAS = exp.TableAlias()
_PATH_DIALECTS = ("bigquery", "redshift")
_FILE_ENDINGS = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".avro")


def add_source(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    if isinstance(node, exp.Subquery) and not node.alias and _is_join_group(node.this):
        add_source(resolver, node.this, scope)
    else:
        scope.add(_source(resolver, node, scope))
    add_attached(resolver, node, scope)


def add_attached(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    """The joins and lateral views that follow a FROM item. They may be written in any order."""
    laterals = list(node.args.get("laterals") or ())
    joins = list(node.args.get("joins") or ())
    needed = {column.table.lower() for join in joins for column in _condition_columns(join)} if laterals else set()
    for lateral in [lateral for lateral in laterals if lateral.alias.lower() in needed]:
        scope.add(_source(resolver, lateral, scope))
        laterals.remove(lateral)
    for join in joins:
        _add_join(resolver, join, scope)
    for lateral in laterals:
        scope.add(_source(resolver, lateral, scope))
    if isinstance(node, exp.Select):
        _pivot_all(resolver, node, scope)


def _condition_columns(join: exp.Join) -> list[exp.Column]:
    on = join.args.get("on")
    return list(on.find_all(exp.Column)) if on else []


def _is_join_group(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table) or (
        isinstance(node, exp.Subquery) and bool(node.args.get("joins") or node.alias)
    )


def _add_join(resolver: ExpressionResolver, join: exp.Join, scope: Scope) -> None:
    if join.kind == "ARRAY":
        _add_array_join(resolver, join, scope)
        return
    left, first_right = Relation(list(scope.items)), len(scope.sources)
    add_source(resolver, join.this, scope)
    right = Relation(scope.items[len(left.items) :])
    shared = [resolver.column_name(name) for name in join.args.get("using") or ()]
    if join.method == "NATURAL":
        shared = [item.name for item in left.fields if right.named(item.name)]
        if unknown := left.stars or right.stars:
            resolver.reading.note(
                Problem.UNKNOWN_JOIN_KEYS,
                f"a NATURAL join's keys are not known without the columns of {unknown[0].label}",
            )
    if shared:
        _merge_keys(shared, join.side, left, right, scope)
    conditions = [join.args.get("on"), join.args.get("match_condition")]
    scope.rows.add(resolver.lineages(filter(None, conditions), scope, JOIN))
    if join.kind in ("SEMI", "ANTI") and join.side != "RIGHT" and resolver.dialect.name != "clickhouse":
        scope.items = left.items
        for source in scope.sources[first_right:]:
            source.hidden = True
    _pivot_all(resolver, join, scope)


def _merge_keys(names: list[str], side: str, left: Relation, right: Relation, scope: Scope) -> None:
    """USING makes one column of each pair. Its value is that of the side whose rows are all kept."""
    keys: list[Item] = []
    for name in names:
        ours, theirs = (scope.member(relation, name) or Field(name) for relation in (left, right))
        both = ours.lineage | theirs.lineage
        scope.rows.add(derive(both, JOIN))
        key = theirs if side == "RIGHT" else Field(ours.name, derive(both, TRANSFORMATION)) if side == "FULL" else ours
        scope.joined[name.lower()] = key
        keys.append(key)
    if scope.reading.dialect.name in ("duckdb", "sqlite", "clickhouse") and not left.stars:
        # These leave each key where the left table has it.
        merged = {name.lower(): key for name, key in zip(names, keys, strict=True)}
        scope.items = [*(merged.get(item.name.lower(), item) for item in left.fields), *without(right.items, names)]
    else:
        scope.items = [*keys, *without([*left.items, *right.items], names)]


def _add_array_join(resolver: ExpressionResolver, join: exp.Join, scope: Scope) -> None:
    for array in [join.this, *join.expressions]:
        value = resolver.field(array, scope)
        scope.joined[value.name.lower()] = value._replace(lineage=derive(value.lineage, TRANSFORMATION))
        scope.rows.add(derive(value.lineage, JOIN))


def _pivot_all(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> None:
    """A PIVOT written after a join turns all that was joined."""
    for pivot in node.args.get("pivots") or ():
        relation = pivots.pivot(resolver, pivot, scope)
        scope.sources, scope.items, scope.joined = [], [], {}
        scope.add(Source((pivot.alias.lower(),), relation, aliased=True))


def _source(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> Source:
    source = _unpivoted_source(resolver, node, scope)
    for pivot in node.args.get("pivots") or ():
        inner = scope.child()
        inner.add(source)
        name = (pivot.alias.lower(),) if pivot.alias else source.name
        source = Source(name, pivots.pivot(resolver, pivot, inner), aliased=True)
    return source


def _unpivoted_source(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> Source:
    if isinstance(node, exp.MatchRecognize):
        matched = scope.child()
        add_source(resolver, node.this, matched)
        return pivots.match_recognize(resolver, node, matched)
    if isinstance(node, exp.AtIndex):
        indexed = _source(resolver, node.this, scope)
        index = Field(resolver.alias_name(node.expression), indexed.relation.lineage())
        indexed.relation = indexed.relation.with_items([*indexed.relation.items, index])
        return indexed
    alias = node.args.get("alias")
    inner = node.this if isinstance(node, exp.Lateral | exp.TableFromRows | exp.Final) else node
    if isinstance(node, exp.Final):
        return _source(resolver, inner, scope)
    if isinstance(node, exp.Lateral) and not alias:
        alias = inner.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        alias = exp.TableAlias(this=alias.copy()) if alias else _NO_ALIAS
    name: tuple[str, ...] = (resolver.text(alias.this).lower(),) if alias.this else ()
    columns = [resolver.alias_name(column) for column in alias.columns]
    if isinstance(inner, exp.Query | exp.Values | exp.Pivot):
        # Only a lateral subquery may see the tables to its left, and DuckDB makes any subquery lateral at need.
        sees_left = isinstance(node, exp.Lateral) or isinstance(inner, exp.Values) or resolver.dialect.name == "duckdb"
        relation = resolver.query(inner, scope if sees_left else scope.parent or Scope(scope.reading))
        return Source(name, resolver.reading.rename(relation, columns), aliased=True)
    parts = _table_name(resolver, inner, scope)
    if parts is None:
        return table_functions.source(resolver, node, name, columns, scope)
    if len(parts) > 1 and resolver.dialect.name in _PATH_DIALECTS and _is_path(parts, scope):
        value = scope.resolve([resolver.dialect.column(part) for part in parts])
        return table_functions.elements(value, name or (parts[-1].lower(),), scope)
    relation = _named_relation(resolver, inner, parts, scope)
    full_name = name or tuple(part.lower() for part in parts)
    if not name and relation.table and isinstance(relation.table.node, FileRef):
        full_name = (full_name[-1].rpartition("/")[2].partition(".")[0],)
    return Source(full_name, resolver.reading.rename(relation, columns), aliased=bool(name))


def _is_path(parts: tuple[str, ...], scope: Scope) -> bool:
    """Whether a dotted name leads into a column of a table to its left, as in `FROM orders o, o.items`."""
    source = scope.source(parts[:1])
    return source is not None and (source.aliased or len(source.name) == 1)


def _table_name(resolver: ExpressionResolver, node: exp.Expr, scope: Scope) -> tuple[str, ...] | None:
    """The folded name of a table, or None for a function."""
    reading = resolver.reading
    this = node.this if isinstance(node, exp.Table) else node
    if isinstance(this, exp.Func) and (this.key == "dynamicidentifier" or this.name.lower() == "identifier"):
        return reading.name_in(resolver.string(this.expressions[0] if this.expressions else this.this))
    if isinstance(this, exp.Anonymous) and this.name.lower() == "table_changes":
        return reading.name_in(resolver.string(this.expressions[0]))
    if isinstance(this, exp.TableAlias):  # How sqlglot names the rows after a pipe's AS.
        return reading.fold([(resolver.text(this), False)])
    if not isinstance(node, exp.Table):
        return reading.name_in(resolver.string(node)) if isinstance(node, exp.Literal | exp.Column) else None
    parts = node.parts
    if this is None or not all(isinstance(part, exp.Identifier | exp.Literal | exp.Var) for part in parts):
        return None
    written = []
    for part in parts:
        text = variable_name(part.name) or resolver.text(part)
        pieces = text.split(".") if resolver.dialect.name == "bigquery" else [text]
        written += [(piece, bool(part.args.get("quoted"))) for piece in pieces]
    if node.args.get("catalog") and not node.db:
        written.insert(1, (resolver.dialect.default_schema or "", False))
    return reading.fold(written)


def _named_relation(resolver: ExpressionResolver, node: exp.Expr, parts: tuple[str, ...], scope: Scope) -> Relation:
    reading, dialect = resolver.reading, resolver.dialect.name
    may_be_cte = len(parts) == 1 or (dialect == "duckdb" and parts[:-1] == ("recurring",))
    if may_be_cte and (cte := scope.cte(parts[-1])):
        return cte
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Expr):
        text = resolver.text(node.this)
        is_string = resolver.string(node.this) is not None
        if dialect == "duckdb":
            is_file = len(parts) == 1 and ("/" in text or text.lower().endswith(_FILE_ENDINGS))
        elif dialect in ("spark", "databricks"):
            is_file = len(parts) == 2 and parts[0] in functions.FILE_FORMATS and "/" in text
        else:
            is_file = is_string and dialect == "snowflake"
        if is_file:
            return reading.read(reading.file(text))
    return reading.read(reading.table(parts))
