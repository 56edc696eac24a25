"""UPDATE, DELETE and MERGE."""

from typing import Final

from contrail.sql import fragments
from contrail.sql.relations import FILTER, JOIN, Lineage, Relation, Table, derive, merge
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.assignments import read_assignments, read_output, read_returning, table_of
from contrail.sql.statements.insert import read_rows
from contrail.sql.text.cursor import Cursor, find, split
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.types import Unreadable

_OWN_CLAUSES: Final = {
    "tsql": ("OUTPUT", "OPTION"),
    "clickhouse": ("SETTINGS",),
    **dict.fromkeys(("mysql", "sqlite", "generic"), ("RETURNING", "ORDER", "LIMIT")),
}


def _until(cursor: Cursor, *keys: str) -> Tokens:
    """Take tokens up to one of these clauses, or to one that ends the statement in this dialect."""
    own = _OWN_CLAUSES.get(cursor.dialect.name, ("RETURNING",))
    tokens = cursor.until(*keys, *own)
    end = find(tokens, {"LOG"})
    return tokens[:end] if cursor.fork(tokens[end:]).at("LOG", "ERRORS") else tokens


def read_update(cursor: Cursor, outer: Scope) -> Relation | None:
    cursor.next()
    if cursor.take("STATISTICS"):
        outer.reading.statement.kind = "other"
        return None
    _skip_modifiers(cursor)
    named = cursor.until("SET", "FROM")
    sources = cursor.until("SET") if cursor.take("FROM") else []
    cursor.expect("SET")
    assignments = _until(cursor, "FROM", "WHERE")
    output = cursor.until("FROM", "WHERE", "OPTION") if cursor.take("OUTPUT") else []
    if cursor.take("FROM"):
        sources = _until(cursor, "WHERE")
    scope = outer.child()
    targets = _add_targets(cursor.fork(named), sources, scope)
    for table in read_assignments(assignments, targets, scope, _filter(cursor, scope)):
        outer.reading.unread(table)
    return read_output(cursor.fork(output), scope, outer, targets[0]) if output else read_returning(cursor, scope)


def read_delete(cursor: Cursor, outer: Scope) -> Relation | None:
    cursor.next()
    _skip_modifiers(cursor)
    cursor.take("FROM")
    named = _until(cursor, "FROM", "USING", "WHERE")
    output = cursor.until("FROM", "WHERE", "OPTION") if cursor.take("OUTPUT") else []
    sources = _until(cursor, "WHERE") if cursor.take_any("FROM", "USING") else []
    if cursor.take("OUTPUT"):
        output = cursor.until("WHERE", "OPTION")
    scope = outer.child()
    names = [name[:-2] if name[-1].key == "*" else name for name in split(named)]
    if len(names) > 1 or (sources and outer.reading.dialect.name == "mysql"):
        fragments.add_sources(sources, scope)
        targets = [_named_source(cursor.fork(name), scope) for name in names]
    else:
        targets = list(_add_targets(cursor.fork(named), sources, scope)[:1])
    rows = _filter(cursor, scope)
    keys = {token.key for token in cursor.tokens}
    for target in targets:
        # Emptying a temporary table keeps its next rows apart from these.
        empties = table_of(target).temporary and not {"WHERE", "USING", "JOIN", "TOP", "LIMIT"} & keys
        outer.reading.write(table_of(target), "TRUNCATE" if empties else None, rows)
        outer.reading.unread(table_of(target))
    return read_output(cursor.fork(output), scope, outer, targets[0]) if output else read_returning(cursor, scope)


def read_merge(cursor: Cursor, outer: Scope) -> Relation | None:
    cursor.next()
    cursor.take("WITH", "SCHEMA", "EVOLUTION")
    _skip_modifiers(cursor)
    cursor.take("INTO")
    scope = outer.child()
    target = _add_targets(cursor.fork(cursor.until("USING")), [], scope)[0]
    table = table_of(target)
    outer.reading.unread(table)
    cursor.expect("USING")
    source = outer.child()
    using = cursor.until("WHEN", "REMOVE")
    cut = _last_join_condition(using)
    fragments.add_sources(using[:cut], source)
    for item in source.sources:
        scope.add(item)
    scope.rows |= source.rows
    if using[cut : cut + 1] and using[cut].key == "ON":
        scope.rows.add(derive(fragments.condition(using[cut + 1 :], scope), JOIN))
    outer.reading.write(table, rows=merge(scope.rows))
    if cursor.take("REMOVE", "DUPLICATES"):
        _insert_by_position(table, [], Relation(source.items), outer)
    elif not cursor.at("WHEN"):
        raise Unreadable("the statement does not parse: WHEN is missing")
    while cursor.take("WHEN"):
        _read_merge_clause(cursor.fork(_until(cursor, "WHEN")), target, source, scope)
    if cursor.take("OUTPUT"):
        return read_output(cursor.fork(cursor.until("OPTION")), scope, outer)
    return read_returning(cursor, scope)


def read_apply_changes(cursor: Cursor, scope: Scope) -> None:
    """Databricks' APPLY CHANGES, which merges a change feed by name."""
    reading = scope.reading
    cursor.until("INTO")
    cursor.expect("INTO")
    table = reading.table(reading.name(cursor))
    source = cursor.until("KEYS")
    cursor.until("COLUMNS")
    columns = cursor.until("STORED", "TRACK") if cursor.take("COLUMNS") else keywords("*")
    columns = cursor.fork(columns).group() or columns
    reading.write_by_name(table, fragments.query([*keywords("SELECT"), *columns, *source], scope))


def _last_join_condition(tokens: Tokens) -> int:
    """The source may be a join, with conditions of its own before that of the MERGE."""
    cut = find(tokens, {"ON", "USING"})
    while cut < len(tokens) and (later := find(tokens, {"ON", "USING"}, cut + 1)) < len(tokens):
        cut = later
    return cut


def _read_merge_clause(cursor: Cursor, target: Source, source: Scope, both: Scope) -> None:
    reading, table = both.reading, table_of(target)
    only_source = cursor.at("NOT", "MATCHED") and not cursor.at("NOT", "MATCHED", "BY", "SOURCE")
    scope = source if only_source else both
    cursor.until("AND", "THEN")
    if cursor.take("AND"):
        reading.write(table, rows=derive(fragments.condition(cursor.until("THEN"), scope), FILTER))
    cursor.expect("THEN")
    action = cursor.next().key
    body = cursor.fork(cursor.until("WHERE", "DELETE", "LOG") if reading.dialect.name == "oracle" else cursor.rest())
    while cursor.take("WHERE") or cursor.take("DELETE", "WHERE"):
        reading.write(table, rows=derive(fragments.condition(cursor.until("DELETE", "LOG"), both), FILTER))
    if action not in ("UPDATE", "INSERT"):
        return
    body.take("SET")
    everything = Relation(source.items)
    if body.at("*"):
        reading.write_by_name(table, fragments.values(body.rest(), source))
    elif body.at("BY", "NAME") or body.at("ALL", "BY", "NAME"):
        reading.write_by_name(table, everything)
    elif action == "UPDATE" and body and not body.at("BY", "POSITION"):
        read_assignments(body.rest(), [target], both, frozenset())
    else:
        names = body.columns()
        body.until("VALUES", "DEFAULT")
        if not body.at("DEFAULT"):
            _insert_by_position(table, names, read_rows(body, source) if body.take("VALUES") else everything, both)


def _insert_by_position(table: Table, names: list[str], relation: Relation, scope: Scope) -> None:
    scope.reading.write_by_position(table, names or table.insertable(), relation)


def _skip_modifiers(cursor: Cursor) -> None:
    if cursor.take("OR"):
        cursor.next()
    if cursor.at("TOP", "("):
        cursor.next()
        cursor.skip()
    cursor.take_any("LOW_PRIORITY", "QUICK", "IGNORE", "PERCENT")


def _add_targets(named: Cursor, sources: Tokens, scope: Scope) -> list[Source]:
    """Bring the target and the other tables into scope, and give the sources that the statement may change."""
    dialect = scope.reading.dialect.name
    if not named:
        raise Unreadable("the statement does not parse: a name is missing")
    if sources and dialect in ("tsql", "generic", "teradata", "redshift"):
        # Here the target may be a second mention of a table in FROM.
        fragments.add_sources(sources, scope)
        if target := _named_source(named, scope):
            return [target]
        sources = []
    known = len(scope.sources)
    inner = scope.child() if dialect == "tsql" else Scope(scope.reading, Scope(scope.reading))
    if dialect == "mysql" and find(named.tokens, {"JOIN", ","}) < len(named.tokens):
        inner = scope.child()
    fragments.add_sources(named.tokens, inner)
    for source in inner.sources:
        scope.add(source)
    scope.rows |= inner.rows
    scope.joined.update(inner.joined)
    targets = scope.sources[known:]
    if sources:
        fragments.add_sources(sources, scope)
    return targets


def _named_source(named: Cursor, scope: Scope) -> Source | None:
    parts = scope.reading.name(named)
    if named and not named.at("WITH"):
        return None
    if source := scope.source(parts):
        return source
    if scope.reading.dialect.name == "redshift":
        return None
    node = scope.reading.table(parts).node
    return next((item for item in scope.sources if item.relation.table and item.relation.table.node == node), None)


def _filter(cursor: Cursor, scope: Scope) -> Lineage:
    if cursor.take("WHERE"):
        scope.rows.add(derive(fragments.condition(_until(cursor), scope), FILTER))
    return merge(scope.rows)
