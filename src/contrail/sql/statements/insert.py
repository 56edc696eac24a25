"""INSERT in all its forms."""

from dataclasses import dataclass, field
from typing import Final

from contrail.sql import fragments
from contrail.sql.relations import FILTER, NOTHING, Field, Lineage, Relation, Table, derive, merge
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.assignments import read_assignments, read_output, read_returning
from contrail.sql.statements.calls import read_execute
from contrail.sql.statements.select import AFTER_SELECT_LIST
from contrail.sql.text.cursor import Cursor, find, split, starts_query, top_level
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.text.rewrites import shape
from contrail.sql.types import Problem, Unreadable

_SOURCE_STARTS: Final = frozenset({"VALUES", "VALUE", "DEFAULT", "SET", "EXEC", "EXECUTE", "FORMAT", "FROM"})
_TAILS: Final = frozenset({("ON", "CONFLICT"), ("ON", "DUPLICATE"), ("LOG", "ERRORS"), ("RETURNING", "")})


@dataclass(slots=True)
class _Target:
    table: Table
    alias: str
    columns: list[str] = field(default_factory=list)
    by_name: bool = False
    fixed_partitions: list[str] = field(default_factory=list)
    dynamic_partitions: list[str] = field(default_factory=list)
    replaces_part: bool = False
    output: Tokens = field(default_factory=list)

    def names(self) -> list[str]:
        """The columns that the source fills, in order."""
        partitions = {name.lower() for name in (*self.fixed_partitions, *self.dynamic_partitions)}
        listed = self.columns or self.table.insertable()
        names = [name for name in listed if name.lower() not in partitions]
        return [*names, *self.dynamic_partitions] if names else []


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
    source_end = _source_end(cursor.tokens, cursor.position)
    source = cursor.fork(cursor.tokens[cursor.position : source_end])
    cursor.position = source_end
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
    columns: dict[int, list[Lineage]] = {}
    rows = split(cursor.rest())
    if not rows:
        raise Unreadable("the statement does not parse: VALUES has no rows")
    for row in {shape(row): row for row in rows}.values():
        inner = cursor.fork(row)
        inner.take("ROW")
        cells = split(inner.group()) if inner.at("(") else [inner.rest()]
        if inner and inner.key not in ("AS", "SETTINGS"):
            return fragments.query([*keywords("VALUES"), *cursor.tokens[1:]], scope)
        for position, cell in enumerate(cells):
            if cell[-1].key == "*":
                return fragments.values(cell, scope)
            value = fragments.value(cell, scope)
            if value.members and len(cells) == 1 and row[0].key != "(":
                return value.members
            columns.setdefault(position, []).append(value.lineage)
    return Relation([Field("", merge(lineages)) for lineages in columns.values()])


def _read_target(cursor: Cursor, scope: Scope) -> _Target:
    reading = scope.reading
    if cursor.take("DIRECTORY") or cursor.take("LOCAL", "DIRECTORY"):
        target = _Target(reading.file(cursor.string()), "", by_name=True)
        cursor.until("SELECT")
        return target
    if cursor.peek(2).key == "(" and cursor.take("FUNCTION"):
        cursor.next()
        target = _Target(reading.file(cursor.fork(cursor.group()).string()), "", by_name=True)
    elif location := reading.path_table(cursor):
        target = _Target(reading.file(location), "", by_name=True)
    else:
        parts = reading.name(cursor)
        target = _Target(reading.table(parts), parts[-1])
    while cursor and not cursor.at_query() and cursor.key not in _SOURCE_STARTS:
        _read_target_option(cursor, target)
    return target


def _read_target_option(cursor: Cursor, target: _Target) -> None:
    if cursor.at("("):
        names = cursor.fork(cursor.group())
        if names.at("*") and target.table.complete:
            left_out = {token.text.lower() for token in names.tokens}
            target.columns = [name for name in target.table.columns if name.lower() not in left_out]
        elif not names.at("*"):
            target.columns = [cursor.fork(item).column() for item in split(names.tokens)]
    elif cursor.take("PARTITION"):
        target.replaces_part = True
        cursor.take("BY")
        cursor.take("FOR")
        items = split(cursor.group())
        # MySQL and Oracle list the names of partitions here, and the others list columns.
        for item in items if cursor.dialect.name not in ("mysql", "oracle", "clickhouse") else ():
            partitions = target.dynamic_partitions if len(item) == 1 else target.fixed_partitions
            partitions.append(cursor.fork(item).column())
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
        if not cursor.take("AS") and (target.columns or cursor.dialect.name not in ("oracle", "generic")):
            raise Unreadable("the statement does not parse: the rows to insert are missing")
        target.alias = cursor.name()[-1][0]


def _source_end(tokens: Tokens, start: int) -> int:
    for index in top_level(tokens, start):
        key = tokens[index].key
        if key in ("ON", "LOG", "RETURNING"):
            following = tokens[index + 1].key if index + 1 < len(tokens) and key != "RETURNING" else ""
            if (key, following) in _TAILS and tokens[index - 1].key not in (",", ".", "SELECT", "AS"):
                return index
    return len(tokens)


def _take_row_alias(source: Cursor) -> Tokens:
    """MySQL's `VALUES (...) AS new`."""
    if source.key not in ("VALUES", "VALUE", "SET"):
        return []
    cut = find(source.tokens, {"AS"})
    source.tokens, alias = source.tokens[:cut], source.tokens[cut + 1 :]
    return alias


def _read_source(cursor: Cursor, target: _Target, scope: Scope) -> Relation:
    reading = scope.reading
    if cursor.take("VALUES") or cursor.take("VALUE") or cursor.take("FORMAT", "VALUES"):
        # psycopg2's execute_values and ClickHouse's drivers send the rows apart from the statement.
        is_sent_apart = [token.kind for token in cursor.tokens[cursor.position :][:2]] == [Kind.PLACEHOLDER]
        if not is_sent_apart and (cursor or reading.dialect.name != "clickhouse"):
            return read_rows(cursor, scope)
    elif cursor.take("SET"):
        assignments = [cursor.fork(item) for item in split(cursor.rest())]
        target.columns = [item.column() for item in assignments]
        return Relation([fragments.value(item.rest()[1:], scope) for item in assignments])
    elif cursor.key in ("EXEC", "EXECUTE"):
        read_execute(cursor, scope)
        if len(reading.bodies) == 1 and cursor.fork(reading.bodies[0].tokens).at_query():
            return fragments.query([token for token in reading.bodies.pop().tokens if token.key != ";"], scope)
        reading.note(Problem.UNTRACED_ROWS, "the rows that a procedure returns are not traced")
    elif cursor.take("FROM", "INFILE"):
        reading.read(reading.file(cursor.string()))
    elif not cursor.take_any("DEFAULT", "FORMAT"):
        return fragments.query(cursor.rest(), scope)
    return Relation([Field(name) for name in target.columns])


def _fill(target: _Target, relation: Relation, scope: Scope) -> None:
    reading, table = scope.reading, target.table
    if target.by_name:
        reading.write_by_name(table, relation)
    else:
        names = target.names()
        if names and not relation.stars and len(relation.items) > len(names):
            reading.note(Problem.UNKNOWN_COLUMN, f"the statement gives more values than {table.node} has known columns")
            relation = relation.with_items([])
        reading.write_by_position(table, names, relation)
        if not names and target.dynamic_partitions and not relation.stars:
            for name, item in zip(reversed(target.dynamic_partitions), reversed(relation.fields), strict=False):
                reading.write_column(table, name, item.lineage)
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
    cursor.until("UPDATE", "NOTHING")
    if cursor.next().key != "UPDATE":
        return
    cursor.take("SET")
    reading = written.reading
    names = target.names()
    proposed = relation if target.by_name else reading.rename(relation, names) if names else Relation()
    proposed = Relation([*proposed.items, *(Field(name) for name in target.table.columns), reading.unknown()])
    scope = written.child()
    scope.add(Source(("excluded",), proposed, aliased=True, hidden=True))
    if row_alias:
        alias = cursor.fork(row_alias)
        scope.add(Source((alias.column().lower(),), proposed, aliased=True, hidden=True))
        scope.aliases = {name.lower(): item for name, item in zip(alias.columns(), proposed.fields, strict=False)}
    tokens = _values_as_excluded(cursor.until("WHERE", "RETURNING", "ON"))
    if reading.dialect.name == "mysql" and (start := find(source, {"FROM"})) < len(source):
        # Here the assignments may also use the tables of the SELECT.
        selected = written.child()
        fragments.add_sources(source[start + 1 : find(source, AFTER_SELECT_LIST, start + 1)], selected)
        for item in selected.sources:
            item.hidden = bool(item.relation.stars)
            scope.add(item)
    rows = (
        derive(fragments.condition(cursor.until("RETURNING", "ON"), scope), FILTER) if cursor.take("WHERE") else NOTHING
    )
    read_assignments(tokens, written.sources[:1], scope, rows)


def _values_as_excluded(tokens: Tokens) -> Tokens:
    """MySQL's `VALUES(column)` is what others call `EXCLUDED.column`."""
    out: Tokens = []
    for token in tokens:
        out.append(token)
        if token.key == ")" and len(out) > 3 and out[-4].key in ("VALUES", "VALUE") and out[-2].kind is not Kind.SYMBOL:
            out[-4:] = [*keywords("EXCLUDED ."), out[-2]]
    return out


def _read_multi_insert(cursor: Cursor, outer: Scope, overwrite: bool) -> None:
    """Oracle's and Snowflake's INSERT ALL and INSERT FIRST."""
    cursor.next()
    start = next(
        (index for index in top_level(cursor.tokens, cursor.position) if _opens_source(cursor, index)),
        len(cursor.tokens),
    )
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


def _opens_source(cursor: Cursor, index: int) -> bool:
    return (
        cursor.tokens[index - 1].key != "VALUES"
        and starts_query(cursor.tokens, index)
        and (cursor.tokens[index].key in ("(", "SELECT", "WITH") and cursor.tokens[index - 1].key != "IN")
    )
