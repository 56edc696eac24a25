"""The clauses that INSERT, UPDATE, DELETE and MERGE share: SET, RETURNING and OUTPUT."""

from collections.abc import Sequence

from contrail.sql import fragments
from contrail.sql.relations import (
    IDENTITY,
    NOTHING,
    TRANSFORMATION,
    Field,
    Lineage,
    Origin,
    Relation,
    Table,
    derive,
    merge,
)
from contrail.sql.scope import Scope, Source
from contrail.sql.statements.select import assign_all
from contrail.sql.text.cursor import Cursor, contains, find, split, starts_query
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.types import Problem, SqlNode, Unreadable


def table_of(source: Source | None) -> Table:
    if source is None or source.relation.table is None:
        raise Unreadable("the table that the statement changes is not known", Problem.UNKNOWN_TABLES)
    return source.relation.table


def read_assignments(tokens: Tokens, targets: Sequence[Source], scope: Scope, rows: Lineage) -> list[Table]:
    """Write `a = x, (b, c) = (y, z)`, and give the tables that changed."""
    changed: dict[SqlNode, Table] = {}
    for item in split(tokens):
        cut = find(item, {"=", ":="})
        left = Cursor(item[:cut], scope.reading.dialect)
        right = item[cut + 1 :]
        if left and not right and left.dialect.has_column_methods and contains(item, "("):
            # `notes.WRITE(text, 0, 1)` has the lineage of `notes += text`.
            call = find(item, {"("})
            left = left.fork([*item[: call - 2], *keywords("+")])
            right = [*keywords("COALESCE"), *item[call:]]
        if not left or not right:
            raise Unreadable("the statement does not parse: an assignment is incomplete")
        if left.peek().kind is Kind.VARIABLE:
            value = fragments.value(right, scope)
            scope.reading.assign(left.peek().text, Field("", value.lineage | rows))
            continue
        if left.at("("):
            names = [left.fork(name).name() for name in split(left.group())]
            values = _row(left.fork(right), scope)
        else:
            names = [left.name()]
            values = [fragments.value(right, scope)]
        for name, value in zip(names, values, strict=False):
            target, column = _assigned_column(name, targets, scope)
            table, column = _underlying_column(target, column, scope)
            lineage = value.lineage
            if left.key in ("+", "-", "*", "/", "%", "&", "|", "^"):  # total += 1
                lineage = derive(lineage | {Origin(table.node, table.spelling(column))}, TRANSFORMATION)
            scope.reading.write_column(table, column, lineage)
            changed[table.node] = table
    for table in changed.values():
        scope.reading.write(table, rows=rows)
    return list(changed.values())


def _row(cursor: Cursor, scope: Scope) -> list[Field]:
    if starts_query(cursor.tokens):
        relation = fragments.query(cursor.tokens, scope)
        if relation.stars:
            scope.reading.note_star(relation.stars[0])
            return [Field("")]
        return [item._replace(lineage=item.lineage | relation.rows) for item in relation.fields]
    cursor.take("ROW")
    return [fragments.value(cell, scope) for cell in split(cursor.group())]


def _assigned_column(name: list[tuple[str, bool]], targets: Sequence[Source], scope: Scope) -> tuple[Source, str]:
    """The target and the column in `SET o.total = ...`. In `SET address.city = ...` the column is `address`."""
    parts = [scope.reading.dialect.column(*part) for part in name]
    for length in range(len(parts) - 1, 0, -1):
        source = scope.source(parts[:length])
        if any(source is target for target in targets) and source:
            return source, parts[length]
    if len(parts) > 1 and scope.reading.dialect.set_qualifies_columns:
        return targets[0], parts[-1]
    owners = [target for target in targets if target.relation.table and target.relation.named(parts[0])]
    return (owners or targets)[0], parts[0]


def _underlying_column(target: Source, column: str, scope: Scope) -> tuple[Table, str]:
    """The table column that an assignment changes, which may be behind an updatable CTE or subquery."""
    found = target.relation.named(column)
    lineage = found.lineage if found else NOTHING
    for origin in lineage:
        if origin.how == IDENTITY and origin.node in scope.reading.tables:
            return scope.reading.tables[origin.node], origin.column
    return table_of(target), column


def read_returning(cursor: Cursor, scope: Scope) -> Relation | None:
    cursor.until("RETURNING")
    if not cursor.take("RETURNING"):
        return None
    inner = scope.child()
    for name in ("old", "new"):
        inner.add(Source((name,), scope.sources[0].relation, aliased=True, hidden=True))
    inner.items = scope.items
    relation = fragments.values(cursor.until("INTO", "BULK"), inner)
    relation.rows = merge(scope.rows)
    cursor.until("INTO")
    if cursor.take("INTO"):
        assign_all(cursor, relation, scope)
    return relation


def read_output(cursor: Cursor, changed: Scope, outer: Scope, target: Source | None = None) -> Relation | None:
    """T-SQL's OUTPUT, which returns the changed rows or puts them INTO another table."""
    reading = outer.reading
    scope = changed.child()
    for name in ("inserted", "deleted"):
        scope.add(Source((name,), (target or changed.sources[0]).relation, aliased=True, hidden=True))
    relation = fragments.values(cursor.until("INTO"), scope)
    relation.rows = merge(changed.rows)
    if not cursor.take("INTO"):
        return relation
    table = reading.table_at(cursor)
    reading.write_by_position(table, cursor.columns() or table.insertable(), relation)
    return None
