"""Choose the reader of a statement that reads or changes rows, after any CTEs that lead it."""

from collections.abc import Callable
from typing import Final

from contrail.sql import fragments, limits
from contrail.sql.relations import Relation
from contrail.sql.scope import Scope
from contrail.sql.statements import change, insert, select
from contrail.sql.text.cursor import Cursor, closing, find, top_level
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.types import Problem, Unreadable

_CHANGES: Final = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})


def read_data(cursor: Cursor, scope: Scope) -> Relation | None:
    """Read the statement, and give the rows that it returns."""
    if cursor.key not in READERS:
        raise Unreadable("the statement does not parse: a query is missing")
    if cursor.dialect.name == "tsql" and cursor.key == "INSERT":
        cursor, scope = _lift_change(cursor, scope)
    return READERS[cursor.key](cursor, scope)


def _lift_change(cursor: Cursor, outer: Scope) -> tuple[Cursor, Scope]:
    """T-SQL may insert the OUTPUT of a change: `INSERT ... SELECT ... FROM (MERGE ...) AS changed`."""
    tokens = cursor.tokens
    start = find(tokens, {"FROM"}) + 1
    if start + 1 >= len(tokens) or tokens[start + 1].key not in _CHANGES:
        return cursor, outer
    end = closing(tokens, start)
    scope = outer.child()
    scope.ctes["changed_rows"] = read_data(cursor.fork(tokens[start + 1 : end]), outer) or Relation()
    return cursor.fork([*tokens[:start], *keywords("CHANGED_ROWS"), *tokens[end + 1 :]]), scope


def _read_with(cursor: Cursor, outer: Scope) -> Relation | None:
    tokens = cursor.tokens[cursor.position :]
    if sum(tokens[index].key == "WITH" for index in top_level(tokens)) > limits.NESTING:
        raise Unreadable(f"a query is nested more than {limits.NESTING} deep", Problem.OVER_LIMIT)
    main = find(tokens, {"SELECT", "FROM", "TABLE", "REPLACE", *_CHANGES})
    bodies = (tokens[index + 1].key for index in top_level(tokens[:main][:-1]) if tokens[index].key == "(")
    is_multi_insert = main < len(tokens) and tokens[main].key == "FROM" and find(tokens, {"INSERT"}) < len(tokens)
    is_query = main == len(tokens) or tokens[main].key in ("SELECT", "TABLE", "FROM")
    if is_query and not is_multi_insert and not any(key in _CHANGES for key in bodies):
        return select.read_select(cursor, outer)
    scope = outer.child()
    lead = cursor.tokens[cursor.position : cursor.position + (2 if cursor.at("WITH", "RECURSIVE") else 1)]
    cursor.position += len(lead)
    while True:
        _define_cte(cursor, lead, scope)
        if not cursor.take(","):
            return read_data(cursor.fork(cursor.rest()), scope)


def _define_cte(cursor: Cursor, lead: Tokens, scope: Scope) -> None:
    start, name = cursor.position, cursor.peek()
    key = cursor.column().lower()
    columns = cursor.columns()
    cursor.take_any("AS", "NOT", "MATERIALIZED")
    body = cursor.fork(cursor.group())
    if body.key in _CHANGES:
        scope.ctes[key] = scope.reading.rename(read_data(body, scope) or Relation(), columns)
    else:
        definition = cursor.tokens[start : cursor.position]
        scope.ctes[key] = fragments.query([*lead, *definition, *keywords("SELECT * FROM"), name], scope)
    if cursor.key in ("SEARCH", "CYCLE"):
        cursor.until("SELECT", *_CHANGES)


READERS: Final[dict[str, Callable[[Cursor, Scope], Relation | None]]] = {
    "WITH": _read_with,
    "FROM": insert.read_from_first,
    "INSERT": insert.read_insert,
    "REPLACE": insert.read_insert,
    "UPSERT": insert.read_insert,
    "UPDATE": change.read_update,
    "DELETE": change.read_delete,
    "MERGE": change.read_merge,
    **dict.fromkeys(("SELECT", "(", "VALUES", "TABLE", "PIVOT", "UNPIVOT"), select.read_select),
}
