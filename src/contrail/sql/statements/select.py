"""Queries as statements: plain, with INTO, or assigning to variables."""

from typing import Final

from contrail.sql import fragments
from contrail.sql.dialects import words
from contrail.sql.relations import Field, Relation, Table
from contrail.sql.scope import Scope
from contrail.sql.statements.dynamic import constant_text
from contrail.sql.text.cursor import Cursor, find, split
from contrail.sql.text.lexer import Kind, Tokens, keywords
from contrail.sql.types import Problem

AFTER_SELECT_LIST: Final = words(
    "FROM WHERE GROUP HAVING ORDER LIMIT UNION EXCEPT INTERSECT WINDOW QUALIFY FOR OPTION LATERAL DISTRIBUTE SORT "
    "CLUSTER"
)


def read_select(cursor: Cursor, scope: Scope) -> Relation | None:
    tokens = cursor.rest()
    reading = scope.reading
    if reading.dialect.name == "tsql" and (assigned := _read_assignments(cursor.fork(tokens), scope)):
        return assigned
    start = find(tokens, {"INTO"})
    if start == len(tokens) or find(tokens, {"UNPIVOT"}) < start:
        return fragments.query(tokens, scope)
    end = find(tokens, AFTER_SELECT_LIST, start + 2)
    if tokens[start - 1].key == "SELECT":
        # PL/pgSQL allows the variables before the select list.
        end = start + (3 if tokens[start + 1].key == "STRICT" else 2)
        while tokens[end].key == ",":
            end += 2
    target = cursor.fork(tokens[start + 1 : end])
    if [token.key for token in tokens[start - 2 : start]] == ["BULK", "COLLECT"]:
        start -= 2
    query = tokens[:start] + tokens[end:]
    if target.take_any("OUTFILE", "DUMPFILE"):
        reading.write_by_name(reading.file(target.string()), fragments.query(query, scope))
    elif _names_variables(target, scope):
        assign_all(target, fragments.query(query, scope), scope)
    else:
        modifiers = target.take_any("TEMP", "TEMPORARY", "UNLOGGED", "LOCAL", "GLOBAL", "TABLE")
        parts, temporary = reading.name(target), bool(modifiers & {"TEMP", "TEMPORARY"})
        with reading.names.before_creating(parts if temporary else ()):
            relation = fragments.query(query, scope)
        table = reading.create(parts, temporary)
        fill_new_table(table, relation, scope)
        reading.write(table, "CREATE")
    return None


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
    reading.write_by_name(table, relation)
    reading.defines(table)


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
    items = [
        item._replace(lineage=item.lineage | relation.rows) if isinstance(item, Field) else item
        for item in relation.items
    ]
    return Field("", relation.lineage() | relation.rows, Relation(items))


def _names_variables(target: Cursor, scope: Scope) -> bool:
    reading = scope.reading
    if target.peek().kind in (Kind.VARIABLE, Kind.PLACEHOLDER) or reading.dialect.name in (
        "oracle",
        "mysql",
        "snowflake",
    ):
        return True
    return reading.in_block and reading.dialect.name != "tsql" and target.key not in ("TEMP", "TEMPORARY", "TABLE")


def _read_assignments(cursor: Cursor, scope: Scope) -> Relation | None:
    """T-SQL's `SELECT @a = x, @b = y FROM ...`."""
    cursor.until("SELECT")
    cursor.take("SELECT")
    cursor.take("DISTINCT")
    if cursor.take("TOP"):
        cursor.skip()
    if cursor.peek().kind is not Kind.VARIABLE or cursor.peek(1).key not in ("=", "+"):
        return None
    tokens: Tokens = cursor.tokens[: cursor.position]
    items = split(cursor.until(*AFTER_SELECT_LIST))
    for position, item in enumerate(items):
        tokens += [*keywords("," if position else ""), *item[find(item, {"="}) + 1 :]]
    relation = fragments.query(tokens + cursor.rest(), scope)
    for item, value in zip(items, relation.fields, strict=False):
        is_plain = item[1].key == "="
        text = constant_text(item[2:] if is_plain else [*item[:2], *item[3:]], scope.reading)
        scope.reading.assign(item[0].text, Field("", value.lineage | relation.rows), text)
    return Relation()
