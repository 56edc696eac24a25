"""Statements about the session: transactions, USE and SET."""

from typing import Final

from contrail.sql import fragments
from contrail.sql.namespace import Parts
from contrail.sql.scope import Scope
from contrail.sql.statements.select import assign_all
from contrail.sql.statements.variables import read_assignment
from contrail.sql.text.cursor import UNKNOWN_NAME, Cursor, is_templated, split
from contrail.sql.text.lexer import Kind, as_text, tokenize
from contrail.sql.types import StatementKind

_TRANSACTION_KINDS: Final[dict[str, StatementKind]] = {
    "BEGIN": "begin",
    "START": "begin",
    "COMMIT": "commit",
    "END": "commit",
    "ROLLBACK": "rollback",
    "ABORT": "rollback",
    "SAVEPOINT": "savepoint",
    "SAVE": "savepoint",
    "RELEASE": "release",
}
TRANSACTION_WORDS: Final = frozenset(_TRANSACTION_KINDS)


def read_transaction(cursor: Cursor, scope: Scope) -> None:
    statement = scope.reading.statement
    word = cursor.next().key
    if statement.nested or cursor.at("PREPARED") or (word == "START" and not cursor.at("TRANSACTION")):
        return
    statement.kind = _TRANSACTION_KINDS[word]
    cursor.take_any("WORK", "TRANSACTION", "TRAN")
    if word == "ROLLBACK" and (cursor.take("TO") or (cursor and cursor.dialect.rollback_names_savepoint)):
        statement.kind = "rollback_to"
    if statement.kind in ("savepoint", "rollback_to", "release"):
        if cursor.peek(1).text:  # A last word SAVEPOINT is the name itself.
            cursor.take("SAVEPOINT")
        statement.savepoint = cursor.column()


def read_use(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    names = reading.names
    cursor.next()
    if cursor.peek(1).text and cursor.key in ("ROLE", "WAREHOUSE", "SECONDARY"):
        return
    kinds: set[str] = set()
    if cursor.peek(1).text not in ("", "."):  # In `USE catalog` and `USE catalog.raw`, that word is a name.
        kinds = cursor.take_any("DATABASE", "SCHEMA", "CATALOG", "NAMESPACE")
    parts = reading.name(cursor)
    if len(parts) > 1:
        names.use_database(parts[0])
        names.use_path([parts[1:]])
    elif "CATALOG" in kinds or (reading.dialect.default_schema and "SCHEMA" not in kinds):
        names.use_database(parts[0])
    else:
        names.use_path([parts])


def read_set(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    if cursor.next().key == "RESET":
        if cursor.key in ("SEARCH_PATH", "ALL"):
            reading.names.use_path([])
        return
    cursor.take_any("SESSION", "LOCAL", "CURRENT")
    is_variable = cursor.take_any("VAR", "VARIABLE")
    if cursor.key in ("SEARCH_PATH", "SCHEMA", "CURRENT_SCHEMA") or cursor.peek().text.lower() == "@@dataset_id":
        cursor.next()
        cursor.take_any("TO", "=")
        reading.names.use_path([] if cursor.at("DEFAULT") else _schemas(cursor, scope))
    elif cursor.take("CATALOG") or cursor.peek().text.lower() == "@@dataset_project_id":
        reading.names.use_database(_schemas(cursor.fork(cursor.tokens[-1:]), scope)[0][0])
    elif cursor.at("("):
        names = cursor.fork(cursor.group())
        cursor.take("=")
        if cursor.at_query():
            assign_all(names, fragments.query(cursor.rest(), scope), scope)
    elif not is_variable and reading.dialect.set_defines == "substitution" and not reading.statement.nested:
        name = as_text(cursor.until("=")).rpartition(":")[2]
        if cursor.take("="):
            reading.names.substitutions[name] = as_text(cursor.rest())
    elif is_variable or _sets_variable(cursor, scope):
        for item in split(cursor.rest()):
            read_assignment(cursor.fork(item), scope)


def read_set_config(cursor: Cursor, scope: Scope) -> bool:
    """PostgreSQL's `SELECT set_config('search_path', ...)`. Says whether the statement is that."""
    if not (cursor.take("SELECT", "SET_CONFIG") or cursor.take("SELECT", "PG_CATALOG", ".", "SET_CONFIG")):
        return False
    arguments = split(cursor.group())
    if cursor or len(arguments) < 2 or cursor.fork(arguments[0]).string() != "search_path":
        return False
    scope.reading.names.use_path(_schemas(cursor.fork(arguments[1]), scope))
    return True


def _sets_variable(cursor: Cursor, scope: Scope) -> bool:
    if cursor.peek().kind is Kind.VARIABLE:
        return not cursor.peek().text.startswith("@@")
    return scope.reading.dialect.set_defines == "variable" or scope.reading.variable(cursor.peek().text) is not None


def _schemas(cursor: Cursor, scope: Scope) -> list[Parts]:
    """The schemas of a search path that hold users' tables. `$user` is left out, as it seldom exists."""
    reading = scope.reading
    dialect = reading.dialect
    schemas: list[Parts] = []
    for item in map(cursor.fork, split(cursor.rest())):
        if item.peek(1).key in ("(", "||"):  # An expression, as set_config may be given.
            schemas.append((UNKNOWN_NAME,))
        elif item.peek().kind is Kind.STRING and dialect.search_path_strings_are_lists:
            text = item.string() or ""
            if is_templated(text) or (not text.startswith("$") and "'" not in text):
                schemas += _schemas(cursor.fork(tokenize(text, dialect)), scope)
        elif item.peek().text.strip('"').lower() != "$user":
            schemas.append(reading.name(item))
    usable = [schema for schema in schemas if schema[-1].lower() not in ("pg_catalog", "pg_temp")]
    if usable or dialect.allows_empty_search_path:
        return usable
    return [(UNKNOWN_NAME,)]
