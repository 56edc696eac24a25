"""Queries as statements: plain, with INTO, or assigning to variables."""

from itertools import takewhile
from typing import Final

from contrail.sql import fragments
from contrail.sql.constants import constant_text
from contrail.sql.dialect import words
from contrail.sql.relations import Field, Relation, Table, map_fields
from contrail.sql.scope import Scope
from contrail.sql.text.cursor import Cursor, find, split
from contrail.sql.text.lexer import Kind, Tokens, with_commas
from contrail.sql.types import Problem

AFTER_SELECT_LIST: Final = words(
    "FROM WHERE GROUP HAVING ORDER LIMIT UNION EXCEPT INTERSECT WINDOW QUALIFY FOR OPTION LATERAL DISTRIBUTE SORT "
    "CLUSTER"
)


def read_select(cursor: Cursor, scope: Scope) -> Relation | None:
    tokens = cursor.rest()
    reading = scope.reading
    if reading.dialect.select_assigns_variables and _read_assignments(cursor.fork(tokens), scope):
        return Relation()
    into = find(tokens, {"INTO"})
    if into == len(tokens) or find(tokens, {"UNPIVOT"}) < into:  # UNPIVOT has an INTO of its own.
        return fragments.query(tokens, scope)
    target_tokens, query = _cut_out_into(tokens, into)
    target = cursor.fork(target_tokens)
    if target.take_any("OUTFILE", "DUMPFILE"):
        reading.write_by_name(reading.file(target.string()), fragments.query(query, scope))
    elif _names_variables(target, scope):
        assign_all(target, fragments.query(query, scope), scope)
    else:
        _select_into_table(target, query, scope)
    return None


def _cut_out_into(tokens: Tokens, into: int) -> tuple[Tokens, Tokens]:
    """What follows INTO, and the query without that clause."""
    end = find(tokens, AFTER_SELECT_LIST, into + 2)
    if tokens[into - 1].key == "SELECT":
        # PL/pgSQL allows the variables before the select list: `SELECT INTO STRICT a, b x, y FROM ...`.
        end = into + 2
        if tokens[into + 1].key == "STRICT":
            end += 1
        while tokens[end].key == ",":
            end += 2
    start = into
    if [token.key for token in tokens[into - 2 : into]] == ["BULK", "COLLECT"]:
        start -= 2
    return tokens[into + 1 : end], tokens[:start] + tokens[end:]


def _select_into_table(target: Cursor, query: Tokens, scope: Scope) -> None:
    reading = scope.reading
    modifiers = target.take_any("TEMP", "TEMPORARY", "UNLOGGED", "LOCAL", "GLOBAL", "TABLE")
    temporary = bool(modifiers & {"TEMP", "TEMPORARY"})
    parts = reading.name(target)
    with reading.names.before_creating(parts if temporary else ()):
        relation = fragments.query(query, scope)
    table = reading.create(parts, temporary)
    reading.write(table, "CREATE")
    fill_new_table(table, relation, scope)


def fill_new_table(table: Table, relation: Relation, scope: Scope) -> None:
    """Give a new table the columns of the query that fills it."""
    reading = scope.reading
    if table.complete and not relation.stars and len(table.columns) == len(relation.items):
        relation = reading.rename(relation, table.columns)
    if any(not item.name and item.lineage for item in relation.fields):
        reading.note(Problem.UNNAMED_COLUMN, f"a column of {table.node} has no alias, so its name is not known")
    if not table.complete:
        table.columns = tuple(item.name for item in relation.fields if item.name or not relation.stars)
        table.complete = not relation.stars
        leading = list(takewhile(lambda item: isinstance(item, Field) and item.name, relation.items))
        table.leading = len(leading)
    reading.defines(table)
    reading.write_by_name(table, relation)


def assign_all(target: Cursor, relation: Relation, scope: Scope) -> None:
    """Put the columns of a row into a list of variables, or the whole row into one."""
    target.take("STRICT")
    names = [item[0].text for item in split(target.rest())]
    if len(names) == 1 and (len(relation.items) != 1 or relation.stars):
        scope.reading.assign(names[0], record(relation))
        return
    for name, item in zip(names, relation.fields, strict=False):
        scope.reading.assign(name, Field(name, item.lineage | relation.rows))


def record(relation: Relation) -> Field:
    """A row as the value of a variable."""
    items = map_fields(relation.items, lambda item: item._replace(lineage=item.lineage | relation.rows))
    return Field("", relation.lineage() | relation.rows, Relation(items))


def _names_variables(target: Cursor, scope: Scope) -> bool:
    fills = target.dialect.select_into
    if fills == "variables" or target.peek().kind in (Kind.VARIABLE, Kind.PLACEHOLDER):
        return True
    says_table = target.key in ("TEMP", "TEMPORARY", "TABLE")
    return fills == "variables in blocks" and scope.reading.in_block and not says_table


def _read_assignments(cursor: Cursor, scope: Scope) -> bool:
    """Read `SELECT @a = x, @b += y FROM ...`. Says whether the statement is that."""
    cursor.until("SELECT")
    cursor.take("SELECT")
    cursor.take("DISTINCT")
    if cursor.take("TOP"):
        cursor.skip()
    if cursor.peek().kind is not Kind.VARIABLE or cursor.peek(1).key not in ("=", "+"):
        return False
    head = cursor.since(0)
    items = split(cursor.until(*AFTER_SELECT_LIST))
    values = [item[find(item, {"="}) + 1 :] for item in items]
    relation = fragments.query([*head, *with_commas(values), *cursor.rest()], scope)
    for item, value in zip(items, relation.fields, strict=False):
        expression = item[2:]
        if item[1].key != "=":
            expression = [*item[:2], *item[3:]]  # `@b += y` sets it to `@b + y`.
        text = constant_text(expression, scope.reading)
        scope.reading.assign(item[0].text, Field("", value.lineage | relation.rows), text)
    return True
