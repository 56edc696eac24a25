"""UPDATE, DELETE and MERGE."""

from collections.abc import Sequence

from contrail.sql import fragments
from contrail.sql.relations import FILTER, JOIN, NOTHING, Lineage, Relation, Table, derive, merge
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.assignments import read_assignments, read_output, read_returning, table_of
from contrail.sql.statements.insert import read_rows
from contrail.sql.text.cursor import Cursor, contains, find, split, token_at
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.types import Unreadable


def _until(cursor: Cursor, *keys: str) -> Tokens:
    """Take tokens up to one of these clauses, or to one that ends the statement in this dialect."""
    tokens = cursor.until(*keys, *cursor.dialect.closing_clauses)
    end = find(tokens, {"LOG"})
    if cursor.fork(tokens[end:]).at("LOG", "ERRORS"):
        return tokens[:end]
    return tokens


def read_update(cursor: Cursor, outer: Scope) -> Relation | None:
    cursor.next()
    if cursor.take("STATISTICS"):
        outer.reading.statement.kind = "other"
        return None
    _skip_modifiers(cursor)
    named = cursor.until("SET", "FROM")
    sources = cursor.clause("FROM", "SET")
    cursor.expect("SET")
    assignments = _until(cursor, "FROM", "WHERE")
    output = cursor.clause("OUTPUT", "FROM", "WHERE", "OPTION")
    if cursor.take("FROM"):
        sources = _until(cursor, "WHERE")
    scope = outer.child()
    targets = _add_targets(cursor.fork(named), sources, scope)
    for table in read_assignments(assignments, targets, scope, _filter(cursor, scope)):
        outer.reading.unread(table)
    if output:
        return read_output(cursor.fork(output), scope, outer, targets[0])
    return read_returning(cursor, scope)


def read_delete(cursor: Cursor, outer: Scope) -> Relation | None:
    cursor.next()
    _skip_modifiers(cursor)
    cursor.take("FROM")
    named = _until(cursor, "FROM", "USING", "WHERE")
    output = cursor.clause("OUTPUT", "FROM", "WHERE", "OPTION")
    sources: Tokens = []
    if cursor.take_any("FROM", "USING"):
        sources = _until(cursor, "WHERE")
    if cursor.take("OUTPUT"):
        output = cursor.until("WHERE", "OPTION")
    scope = outer.child()
    targets = _add_deleted(cursor.fork(named), sources, scope)
    rows = _filter(cursor, scope)
    takes_all_rows = not any(token.key in ("WHERE", "USING", "JOIN", "TOP", "LIMIT") for token in cursor.tokens)
    for table in map(table_of, targets):
        # Emptying a temporary table keeps its next rows apart from these.
        empties = table.temporary and takes_all_rows
        outer.reading.write(table, "TRUNCATE" if empties else None, rows)
        outer.reading.unread(table)
    if output:
        return read_output(cursor.fork(output), scope, outer, targets[0])
    return read_returning(cursor, scope)


def _add_deleted(named: Cursor, sources: Tokens, scope: Scope) -> Sequence[Source | None]:
    """Bring the tables of a DELETE into scope, and give those that lose rows: `DELETE a, b.* FROM a JOIN b`."""
    names = split(named.tokens)
    picks_from_join = len(names) > 1 or (sources and named.dialect.changes_joined_tables)
    if not picks_from_join:
        return _add_targets(named, sources, scope)[:1]
    fragments.add_sources(sources, scope)
    targets = []
    for name in names:
        if name[-1].key == "*":
            name = name[:-2]
        targets.append(_named_source(named.fork(name), scope))
    return targets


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
    if token_at(using, cut).key == "ON":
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
    table = reading.table_at(cursor)
    source = cursor.until("KEYS")
    cursor.until("COLUMNS")
    columns = keywords("*")
    if cursor.take("COLUMNS"):
        columns = cursor.until("STORED", "TRACK")
    columns = cursor.fork(columns).group() or columns
    reading.write_by_name(table, fragments.query([*keywords("SELECT"), *columns, *source], scope))


def _last_join_condition(tokens: Tokens) -> int:
    """The source may be a join, with conditions of its own before that of the MERGE."""
    cut = find(tokens, {"ON", "USING"})
    while True:
        later = find(tokens, {"ON", "USING"}, cut + 1)
        if later == len(tokens):
            return cut
        cut = later


def _read_merge_clause(cursor: Cursor, target: Source, source: Scope, both: Scope) -> None:
    """What follows one WHEN: `NOT MATCHED AND condition THEN INSERT ...`."""
    reading = both.reading
    table = table_of(target)
    # A row that has no match in the target has none of its columns.
    only_source = cursor.at("NOT", "MATCHED") and not cursor.at("NOT", "MATCHED", "BY", "SOURCE")
    scope = source if only_source else both
    cursor.until("AND", "THEN")
    if cursor.take("AND"):
        reading.write(table, rows=derive(fragments.condition(cursor.until("THEN"), scope), FILTER))
    cursor.expect("THEN")
    action = cursor.next().key
    if reading.dialect.merge_actions_take_where:
        body = cursor.until("WHERE", "DELETE", "LOG")
    else:
        body = cursor.rest()
    while cursor.take("WHERE") or cursor.take("DELETE", "WHERE"):
        reading.write(table, rows=derive(fragments.condition(cursor.until("DELETE", "LOG"), both), FILTER))
    if action in ("UPDATE", "INSERT"):
        _read_merge_action(action, cursor.fork(body), target, source, both)


def _read_merge_action(action: str, body: Cursor, target: Source, source: Scope, both: Scope) -> None:
    reading = both.reading
    table = table_of(target)
    body.take("SET")
    row = Relation(source.items)
    if body.at("*"):
        reading.write_by_name(table, fragments.values(body.rest(), source))
    elif body.at("BY", "NAME") or body.at("ALL", "BY", "NAME"):
        reading.write_by_name(table, row)
    elif action == "UPDATE" and body and not body.at("BY", "POSITION"):
        read_assignments(body.rest(), [target], both, NOTHING)
    else:
        names = body.columns()
        body.until("VALUES", "DEFAULT")
        if body.at("DEFAULT"):
            return
        if body.take("VALUES"):
            row = read_rows(body, source)
        _insert_by_position(table, names, row, both)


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
    dialect = scope.reading.dialect
    if not named:
        raise Unreadable("the statement does not parse: a name is missing")
    if sources and dialect.target_may_repeat_in_from:
        fragments.add_sources(sources, scope)
        target = _named_source(named, scope)
        if target:
            return [target]
        sources = []
    known = len(scope.sources)
    is_join = dialect.changes_joined_tables and contains(named.tokens, "JOIN", ",")
    if is_join or dialect.changes_through_ctes:
        inner = scope.child()
    else:
        inner = Scope(scope.reading).child()  # A CTE of the same name does not hide the target.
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
    """The item of FROM that the target's name means, if it is one of them."""
    parts = scope.reading.name(named)
    if named and not named.at("WITH"):
        return None  # With an alias of its own, it is another mention of the table.
    source = scope.source(parts)
    if source or scope.reading.dialect.alias_hides_target:
        return source
    node = scope.reading.table(parts).node
    for source in scope.sources:
        if source.relation.table and source.relation.table.node == node:
            return source
    return None


def _filter(cursor: Cursor, scope: Scope) -> Lineage:
    if cursor.take("WHERE"):
        scope.rows.add(derive(fragments.condition(_until(cursor), scope), FILTER))
    return merge(scope.rows)
