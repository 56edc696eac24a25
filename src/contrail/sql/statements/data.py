"""Choose the reader of a statement that reads or changes rows, after any CTEs that lead it."""

from collections.abc import Callable
from typing import Final

from contrail.sql import fragments, limits
from contrail.sql.relations import Relation
from contrail.sql.scope import Scope
from contrail.sql.statements import change, insert, select
from contrail.sql.text.cursor import Cursor, closing, contains, find, token_at, top_level
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.types import Problem, Unreadable

_CHANGES: Final = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE"})


def read_data(cursor: Cursor, scope: Scope) -> Relation | None:
    """Read the statement, and give the rows that it returns."""
    if cursor.key not in READERS:
        raise Unreadable("the statement does not parse: a query is missing")
    if cursor.dialect.inserts_changed_rows and cursor.key == "INSERT":
        cursor, scope = _read_inner_change(cursor, scope)
    return READERS[cursor.key](cursor, scope)


def _read_inner_change(cursor: Cursor, outer: Scope) -> tuple[Cursor, Scope]:
    """Read the change in `INSERT ... SELECT ... FROM (MERGE ...) AS changed`, and put a CTE in its place."""
    tokens = cursor.tokens
    start = find(tokens, {"FROM"}) + 1
    if token_at(tokens, start + 1).key not in _CHANGES:
        return cursor, outer
    end = closing(tokens, start)
    scope = outer.child()
    scope.ctes["changed_rows"] = read_data(cursor.fork(tokens[start + 1 : end]), outer) or Relation()
    return cursor.fork([*tokens[:start], *keywords("CHANGED_ROWS"), *tokens[end + 1 :]]), scope


def _read_with(cursor: Cursor, outer: Scope) -> Relation | None:
    tokens = cursor.tokens[cursor.position :]
    if sum(tokens[index].key == "WITH" for index in top_level(tokens)) > limits.NESTING:
        raise Unreadable(f"a query is nested more than {limits.NESTING} deep", Problem.OVER_LIMIT)
    if _only_reads(tokens):
        return select.read_select(cursor, outer)
    # sqlglot is given only queries, so these CTEs are defined one at a time.
    scope = outer.child()
    lead = [cursor.next()]
    if cursor.at("RECURSIVE"):
        lead.append(cursor.next())
    while True:
        _define_cte(cursor, lead, scope)
        if not cursor.take(","):
            return read_data(cursor.fork(cursor.rest()), scope)


def _only_reads(tokens: Tokens) -> bool:
    """Whether neither the CTEs nor the statement that they lead to changes rows."""
    main = find(tokens, {"SELECT", "FROM", "TABLE", "REPLACE", *_CHANGES})
    key = token_at(tokens, main).key
    if key == "REPLACE" or key in _CHANGES:
        return False
    if key == "FROM" and contains(tokens, "INSERT"):
        return False
    ctes = tokens[:main]
    openings = [index for index in top_level(ctes) if ctes[index].key == "("]
    return not any(token_at(ctes, index + 1).key in _CHANGES for index in openings)


def _define_cte(cursor: Cursor, lead: Tokens, scope: Scope) -> None:
    start = cursor.position
    name = cursor.peek()
    key = cursor.column().lower()
    columns = cursor.columns()
    cursor.take_any("AS", "NOT", "MATERIALIZED")
    body = cursor.fork(cursor.group())
    if body.key in _CHANGES:
        scope.ctes[key] = scope.reading.rename(read_data(body, scope) or Relation(), columns)
    else:
        definition = cursor.since(start)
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
