"""INSERT in all its forms."""

from dataclasses import dataclass, field
from typing import Final

from contrail.sql import fragments
from contrail.sql.reading import NO_DATASET, Reading
from contrail.sql.referenced import reference_at
from contrail.sql.relations import FILTER, Field, Item, Relation, Table, derive, merge
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.assignments import read_assignments, read_output, read_returning
from contrail.sql.statements.calls import read_execute
from contrail.sql.statements.select import AFTER_SELECT_LIST
from contrail.sql.text.cursor import END, Cursor, contains, find, split, starts_query, token_at, top_level
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.text.rewrites import shape
from contrail.sql.types import FileRef, Problem, Unreadable

_SOURCE_STARTS: Final = frozenset({"VALUES", "VALUE", "DEFAULT", "SET", "EXEC", "EXECUTE", "FORMAT", "FROM"})
_AFTER_SOURCE: Final = frozenset({("ON", "CONFLICT"), ("ON", "DUPLICATE"), ("LOG", "ERRORS")})


@dataclass(slots=True)
class _Target:
    table: Table
    alias: str
    columns: list[str] = field(default_factory=list)
    by_name: bool = False
    fixed_partitions: list[str] = field(default_factory=list)
    """`day` in `PARTITION (day = '2024-01-01', city)`."""
    dynamic_partitions: list[str] = field(default_factory=list)
    """`city` there, which takes the source's last column."""
    replaces_part: bool = False
    output: Tokens = field(default_factory=list)

    def names(self) -> list[str]:
        """The columns that the source fills, in order."""
        partitions = {name.lower() for name in (*self.fixed_partitions, *self.dynamic_partitions)}
        listed = self.columns or self.table.insertable()
        names = [name for name in listed if name.lower() not in partitions]
        if not names:
            return []
        return [*names, *self.dynamic_partitions]


def read_insert(cursor: Cursor, scope: Scope) -> Relation | None:
    reading = scope.reading
    cursor.next()
    if cursor.take("OR"):
        cursor.next()
    if cursor.take("TOP"):
        cursor.skip()
    if cursor.take("WITH", "SCHEMA", "EVOLUTION") or not cursor:
        cursor.expect("INTO")
    modifiers = cursor.take_any("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "PERCENT", "OVERWRITE")
    if cursor.key in ("ALL", "FIRST") and cursor.peek(1).key in ("INTO", "WHEN"):
        _read_multi_insert(cursor, scope, overwrite="OVERWRITE" in modifiers)
        return None
    cursor.take_any("INTO", "TABLE")
    target = _read_target(cursor, scope)
    source = cursor.fork(_take_source(cursor))
    row_alias = _take_row_alias(source)
    relation = _read_source(source, target, scope)
    _fill(target, relation, scope)
    if "OVERWRITE" in modifiers and not target.replaces_part:
        reading.write(target.table, "OVERWRITE")
    if target.output:
        return read_output(cursor.fork(target.output), _written_scope(target, scope), scope)
    if not cursor:
        return None
    written = _written_scope(target, scope)
    while cursor.take("ON"):
        _read_conflict(cursor, target, relation, row_alias, source.tokens, written)
    return read_returning(cursor, written)


def read_from_first(cursor: Cursor, scope: Scope) -> Relation | None:
    """Hive's `FROM source INSERT ... SELECT ... INSERT ... SELECT ...`, or DuckDB's query that starts with FROM."""
    source = cursor.until("INSERT")
    if not cursor:
        return fragments.query(source, scope)
    while cursor:
        insert = [cursor.next(), *cursor.until("INSERT")]
        cut = find(insert, AFTER_SELECT_LIST, find(insert, {"SELECT"}))
        read_insert(cursor.fork([*insert[:cut], *source, *insert[cut:]]), scope)
    return None


def read_rows(cursor: Cursor, scope: Scope) -> Relation:
    """The rows after VALUES. Rows of constants need no parser, and rows of one shape are resolved once."""
    columns: dict[int, list[Field]] = {}
    rows = split(cursor.rest())
    if not rows:
        raise Unreadable("the statement does not parse: VALUES has no rows")
    for row in {shape(row): row for row in rows}.values():
        inner = cursor.fork(row)
        inner.take("ROW")
        cells = split(inner.group()) if inner.at("(") else [inner.rest()]
        if inner and inner.key not in ("AS", "SETTINGS"):
            # It goes on as a query does, as in `VALUES (1) UNION ...`.
            return fragments.query([*keywords("VALUES"), *cursor.tokens[1:]], scope)
        for position, cell in enumerate(cells):
            if cell[-1].key == "*":
                return fragments.values(cell, scope)
            value = fragments.value(cell, scope)
            if value.members and len(cells) == 1 and row[0].key != "(":
                return value.members  # `VALUES a_record` fills every column.
            columns.setdefault(position, []).append(value)
    return Relation([Field(values[0].name, merge(each.lineage for each in values)) for values in columns.values()])


def _read_target(cursor: Cursor, scope: Scope) -> _Target:
    reading = scope.reading
    if cursor.take("DIRECTORY") or cursor.take("LOCAL", "DIRECTORY"):
        target = _Target(reading.file(cursor.string()), "", by_name=True)
        cursor.until("SELECT")
        return target
    target = _read_target_name(cursor, reading)
    while cursor and not cursor.at_query() and cursor.key not in _SOURCE_STARTS:
        _read_target_option(cursor, target)
    return target


def _read_target_name(cursor: Cursor, reading: Reading) -> _Target:
    says_function = cursor.peek(2).key == "(" and cursor.take("FUNCTION")
    label = cursor.key.lower()
    # Elsewhere `INSERT INTO remote (id)` names a table and its columns.
    reference = reference_at(cursor, reading) if says_function or cursor.dialect.linked_servers else None
    if reference:
        return _referenced_target(fragments.referenced(reference, label, reading), reading)
    if says_function:  # FUNCTION s3('path', ...)
        cursor.next()
        return _Target(reading.file(cursor.fork(cursor.group()).string()), "", by_name=True)
    location = reading.path_table(cursor)
    if location:
        return _Target(reading.file(location), "", by_name=True)
    parts = reading.name(cursor)
    return _Target(reading.table(parts), parts[-1])


def _referenced_target(rows: Relation, reading: Reading) -> _Target:
    """`INSERT INTO OPENQUERY(crm, 'SELECT id, email FROM riders')` fills those columns of that table."""
    if rows.table is None:
        reading.note(Problem.UNKNOWN_TABLES, "the table that the statement changes is not known")
        return _Target(Table(NO_DATASET), "")
    reading.unread(rows.table)
    if isinstance(rows.table.node, FileRef):
        return _Target(rows.table, "", by_name=True)
    columns = [origin.column for item in rows.fields for origin in item.lineage]
    return _Target(rows.table, "", columns if len(columns) == len(rows.items) else [])


def _read_target_option(cursor: Cursor, target: _Target) -> None:
    if cursor.at("("):
        _read_column_list(cursor, target)
    elif cursor.take("PARTITION"):
        _read_partitions(cursor, target)
    elif cursor.take("BY", "NAME"):
        target.by_name = True
    elif cursor.take("REPLACE") or cursor.take("SETTINGS"):
        cursor.until("SELECT", "WITH", "VALUES", "TABLE", "FORMAT")
    elif cursor.take("OUTPUT"):
        target.output = cursor.until("SELECT", "VALUES", "DEFAULT", "EXEC", "EXECUTE")
    elif cursor.take("WITH") or cursor.take("OPTIONS"):
        cursor.skip()
    elif cursor.take("OVERRIDING"):
        cursor.position += 2
    elif not cursor.take_any("IF", "NOT", "EXISTS", "BY", "POSITION"):
        if not cursor.take("AS") and (target.columns or cursor.dialect.insert_alias_needs_as):
            raise Unreadable("the statement does not parse: the rows to insert are missing")
        target.alias = cursor.name()[-1][0]


def _read_column_list(cursor: Cursor, target: _Target) -> None:
    if not cursor.at("(", "*"):
        target.columns = cursor.columns()
        return
    left_out = {token.text.lower() for token in cursor.group()}  # (* EXCEPT (a, b))
    if target.table.complete:
        target.columns = [name for name in target.table.columns if name.lower() not in left_out]


def _read_partitions(cursor: Cursor, target: _Target) -> None:
    target.replaces_part = True
    cursor.take("BY")
    cursor.take("FOR")
    items = split(cursor.group())
    if cursor.dialect.partitions_have_names:
        return
    for item in items:
        name = cursor.fork(item).column()
        if len(item) == 1:
            target.dynamic_partitions.append(name)
        else:
            target.fixed_partitions.append(name)


def _take_source(cursor: Cursor) -> Tokens:
    """The rows or the query, up to a clause such as ON CONFLICT."""
    start = cursor.position
    for index in top_level(cursor.tokens, start):
        if _ends_source(cursor.tokens, index):
            cursor.position = index
            return cursor.since(start)
    return cursor.rest()


def _ends_source(tokens: Tokens, index: int) -> bool:
    key = tokens[index].key
    if key not in ("ON", "LOG", "RETURNING") or tokens[index - 1].key in (",", ".", "SELECT", "AS"):
        return False
    return key == "RETURNING" or (key, token_at(tokens, index + 1).key) in _AFTER_SOURCE


def _take_row_alias(source: Cursor) -> Tokens:
    """MySQL's `VALUES (...) AS new`."""
    if source.key not in ("VALUES", "VALUE", "SET"):
        return []
    cut = find(source.tokens, {"AS"})
    alias = source.tokens[cut + 1 :]
    source.tokens = source.tokens[:cut]
    return alias


def _read_source(cursor: Cursor, target: _Target, scope: Scope) -> Relation:
    reading = scope.reading
    if cursor.take("VALUES") or cursor.take("VALUE") or cursor.take("FORMAT", "VALUES"):
        if not _rows_are_sent_apart(cursor):
            return read_rows(cursor, scope)
    elif cursor.take("SET"):
        assignments = [cursor.fork(item) for item in split(cursor.rest())]
        target.columns = [item.column() for item in assignments]
        return Relation([fragments.value(item.rest()[1:], scope) for item in assignments])
    elif cursor.key in ("EXEC", "EXECUTE"):
        read_execute(cursor, scope)
        if len(reading.bodies) == 1 and cursor.fork(reading.bodies[0].tokens).at_query():
            body = reading.bodies.pop()
            if body.server:
                scope = Scope(reading.inside_text(body.server))
            return fragments.query([token for token in body.tokens if token.key != ";"], scope)
        reading.note(Problem.UNTRACED_ROWS, "the rows that a procedure returns are not traced")
    elif cursor.take("FROM", "INFILE"):
        reading.read(reading.file(cursor.string()))
    elif not cursor.take_any("DEFAULT", "FORMAT"):
        return fragments.query(cursor.rest(), scope)
    return Relation([Field(name) for name in target.columns])


def _rows_are_sent_apart(cursor: Cursor) -> bool:
    """After VALUES, psycopg2's execute_values has one placeholder for all the rows, and some drivers have nothing."""
    if not cursor:
        return cursor.dialect.rows_may_follow_insert
    return cursor.peek().kind is Kind.PLACEHOLDER and cursor.peek(1) is END


def _fill(target: _Target, relation: Relation, scope: Scope) -> None:
    reading = scope.reading
    table = target.table
    if target.by_name:
        reading.write_by_name(table, relation)
    else:
        names = target.names()
        if names and not relation.stars and len(relation.items) > len(names):
            reading.note(Problem.UNKNOWN_COLUMN, f"the statement gives more values than {table.node} has known columns")
            relation = relation.with_items([])
        skipped = target.fixed_partitions
        if not names and target.dynamic_partitions and not relation.stars:
            # Partition columns come last, so they are known even where the others are not.
            for name, item in zip(reversed(target.dynamic_partitions), reversed(relation.fields), strict=False):
                reading.write_column(table, name, item.lineage)
            relation = relation.with_items(relation.items[: -len(target.dynamic_partitions)])
            skipped = [*skipped, *target.dynamic_partitions]
        reading.write_by_position(table, names, relation, skipped)
    for name in target.fixed_partitions:
        reading.write_column(table, name)


def _written_scope(target: _Target, outer: Scope) -> Scope:
    scope = outer.child()
    scope.add(Source((target.alias.lower(),), outer.reading.read(target.table)))
    outer.reading.unread(target.table)
    return scope


def _read_conflict(
    cursor: Cursor, target: _Target, relation: Relation, row_alias: Tokens, source: Tokens, written: Scope
) -> None:
    """`ON CONFLICT ... DO UPDATE SET a = excluded.a`, or `ON DUPLICATE KEY UPDATE a = VALUES(a)`."""
    cursor.until("UPDATE", "NOTHING")
    if cursor.next().key != "UPDATE":
        return
    cursor.take("SET")
    proposed = _proposed_row(target, relation, written.reading)
    scope = written.child()
    scope.add(Source(("excluded",), proposed, aliased=True, hidden=True))
    if row_alias:
        alias = cursor.fork(row_alias)
        scope.add(Source((alias.column().lower(),), proposed, aliased=True, hidden=True))
        scope.aliases = {name.lower(): item for name, item in zip(alias.columns(), proposed.fields, strict=False)}
    assignments = _values_as_excluded(cursor.until("WHERE", "RETURNING", "ON"))
    if cursor.dialect.upsert_sees_source_tables and contains(source, "FROM"):
        start = find(source, {"FROM"}) + 1
        selected = written.child()
        fragments.add_sources(source[start : find(source, AFTER_SELECT_LIST, start)], selected)
        for item in selected.sources:
            item.hidden = bool(item.relation.stars)  # Or else each bare name would be ambiguous.
            scope.add(item)
    condition = fragments.condition(cursor.clause("WHERE", "RETURNING", "ON"), scope)
    read_assignments(assignments, written.sources[:1], scope, derive(condition, FILTER))


def _proposed_row(target: _Target, relation: Relation, reading: Reading) -> Relation:
    """The row that could not be inserted. The columns that the statement does not fill come from no table."""
    names = target.names()
    given: list[Item] = []
    if target.by_name:
        given = relation.items
    elif names:
        given = reading.rename(relation, names).items
    return Relation([*given, *map(Field, target.table.columns), reading.unwritten_columns()])


def _values_as_excluded(tokens: Tokens) -> Tokens:
    """MySQL's `VALUES(column)` is what others call `EXCLUDED.column`."""
    out: Tokens = []
    for token in tokens:
        out.append(token)
        if token.key == ")" and len(out) > 3 and out[-4].key in ("VALUES", "VALUE") and out[-2].kind is not Kind.SYMBOL:
            out[-4:] = [*keywords("EXCLUDED ."), out[-2]]
    return out


def _read_multi_insert(cursor: Cursor, outer: Scope, overwrite: bool) -> None:
    """`INSERT ALL WHEN a > 0 THEN INTO t VALUES (a) ELSE INTO u SELECT ...`, and INSERT FIRST."""
    cursor.next()
    start = _source_start(cursor.tokens, cursor.position)
    relation = fragments.query(cursor.tokens[start:], outer)
    scope = outer.child()
    scope.add(Source((), relation))
    clauses = cursor.fork(cursor.tokens[cursor.position : start])
    rows = relation.rows
    while clauses:
        if clauses.take("WHEN"):
            rows |= derive(fragments.condition(clauses.until("THEN"), scope), FILTER)
        clauses.take_any("THEN", "ELSE")
        clauses.expect("INTO")
        clause = cursor.fork(clauses.until("INTO", "WHEN", "ELSE"))
        target = _read_target(clause, outer)
        values = read_rows(clause, scope) if clause.take("VALUES") else relation
        _fill(target, Relation(values.items, rows), outer)
        if overwrite:
            outer.reading.write(target.table, "OVERWRITE")


def _source_start(tokens: Tokens, start: int) -> int:
    """Where the query of a multi-table INSERT starts. One after VALUES or IN belongs to a clause."""
    for index in top_level(tokens, start):
        may_open = tokens[index].key in ("(", "SELECT", "WITH") and tokens[index - 1].key not in ("VALUES", "IN")
        if may_open and starts_query(tokens, index):
            return index
    return len(tokens)
