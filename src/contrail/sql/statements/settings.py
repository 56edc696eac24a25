"""Statements about the session: transactions, USE, SET and variables."""

from typing import Final

from contrail.sql import fragments
from contrail.sql.namespace import Parts
from contrail.sql.relations import Field
from contrail.sql.scope import Scope
from contrail.sql.statements.create import column_names
from contrail.sql.statements.data import read_data
from contrail.sql.statements.dynamic import constant_text
from contrail.sql.statements.select import assign_all, record
from contrail.sql.text.cursor import UNKNOWN_NAME, Cursor, find, split, starts_query
from contrail.sql.text.lexer import Kind, Tokens, as_text, tokenize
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
_RUN_FOR_ROWS: Final = ("EXECUTE", "CALL", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "COPY", "SHOW")
TRANSACTION_WORDS: Final = frozenset(_TRANSACTION_KINDS)


def read_transaction(cursor: Cursor, scope: Scope) -> None:
    statement = scope.reading.statement
    word = cursor.next().key
    if statement.nested or cursor.at("PREPARED") or (word == "START" and not cursor.at("TRANSACTION")):
        return
    statement.kind = _TRANSACTION_KINDS[word]
    cursor.take_any("WORK", "TRANSACTION", "TRAN")
    if word == "ROLLBACK" and (cursor.take("TO") or (cursor and cursor.dialect.name == "tsql")):
        statement.kind = "rollback_to"
    if statement.kind in ("savepoint", "rollback_to", "release"):
        if cursor.peek(1).text:
            cursor.take("SAVEPOINT")
        statement.savepoint = cursor.column()


def read_use(cursor: Cursor, scope: Scope) -> None:
    reading, names = scope.reading, scope.reading.names
    cursor.next()
    if cursor.peek(1).text and cursor.key in ("ROLE", "WAREHOUSE", "SECONDARY"):
        return
    has_kind = cursor.peek(1).text not in ("", ".")
    kinds = cursor.take_any("DATABASE", "SCHEMA", "CATALOG", "NAMESPACE") if has_kind else set()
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
    elif not is_variable and reading.dialect.name in ("hive", "spark", "databricks") and not reading.statement.nested:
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
    return scope.reading.dialect.name == "snowflake" or scope.reading.variable(cursor.peek().text) is not None


def _schemas(cursor: Cursor, scope: Scope) -> list[Parts]:
    reading = scope.reading
    schemas: list[Parts] = []
    for item in map(cursor.fork, split(cursor.rest())):
        if item.peek().kind is Kind.STRING and reading.dialect.name != "bigquery":
            text = item.string() or ""
            if not text.startswith("$"):
                schemas += _schemas(cursor.fork(tokenize(text, reading.dialect)), scope) if "'" not in text else []
        elif not item.peek().text.startswith(('"$', "$")):
            schemas.append(reading.name(item))
    usable = [schema for schema in schemas if schema[-1].lower() not in ("pg_catalog", "pg_temp")]
    return usable or ([] if reading.dialect.name in ("postgres", "redshift") else [(UNKNOWN_NAME,)])


def read_assignment(cursor: Cursor, scope: Scope) -> None:
    """`name := value`, or the same with `=`, `+=` or DEFAULT, and perhaps with a type after the name."""
    reading = scope.reading
    name = cursor.next().text
    between = cursor.until(":=", "=", "DEFAULT")
    if not cursor.next().key:
        reading.assign(name, Field(name))
        return
    tokens = cursor.rest()
    known = reading.variable(name)
    text = constant_text(tokens, reading)
    if between and between[-1].key == "+":
        text = known.text + text if known and known.text is not None and text is not None else None
    if known and between and between[0].key in (".", "(", "["):
        _procedural_value(tokens, scope)  # The record's other fields keep their lineage.
    elif tokens and tokens[0].key == "CURSOR":
        _declare_cursor(name, cursor.fork(tokens), scope)
    elif starts_query(tokens) and (tokens[0].key != "(" or any(token.key == "RESULTSET" for token in between)):
        reading.assign(name, record(fragments.query(tokens, scope)))
    elif tokens[:2] and tokens[0].key == "(" and tokens[1:2] and tokens[1].key in _RUN_FOR_ROWS:
        reading.run(tokens[1:-1])
        reading.assign(name, Field(name))
    else:
        reading.assign(name, Field(name) if text is not None else _procedural_value(tokens, scope), text)


def _procedural_value(tokens: Tokens, scope: Scope) -> Field:
    """An expression of procedural code. Only one with a query or a variable in it can bear on lineage."""
    reading = scope.reading
    if any(token.key == "SELECT" for token in tokens):
        return fragments.value(tokens, scope)
    variables = [variable.value for token in tokens if (variable := reading.variable(token.text))]
    if not any(value.lineage or value.members for value in variables):
        return Field("")
    return fragments.value(tokens, scope)


def read_declaration(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.take("OR", "REPLACE")
    cursor.take_any("VAR", "VARIABLE", "LET")
    if cursor.key in ("TYPE", "SUBTYPE", "PRAGMA"):
        return
    if cursor.take("CURSOR") or find(cursor.tokens, {"CURSOR"}) < min(len(cursor.tokens), cursor.position + 5):
        _declare_cursor(cursor.next().text, cursor, scope)
    else:
        for item in map(cursor.fork, split(cursor.rest())):
            if item.peek(1).key == "TABLE" or (item.peek(1).key == "AS" and item.peek(2).key == "TABLE"):
                table = reading.create(reading.name(item), temporary=True)
                item.take_any("AS", "TABLE")
                table.columns, table.complete = tuple(column_names(item.fork(item.group()))), True
                reading.write(table, "CREATE")
            else:
                read_assignment(item, scope)


def _declare_cursor(name: str, cursor: Cursor, scope: Scope) -> None:
    cursor.take("CURSOR")
    for parameter in split(cursor.group()):
        scope.reading.assign(parameter[0].text, Field(""))
    cursor.until("FOR", "IS")
    cursor.next()
    if cursor.at_query():
        tokens = cursor.rest()
        end = find(tokens, {"FOR"})
        relation = read_data(cursor.fork(tokens[:end] if cursor.dialect.name == "tsql" else tokens), scope)
        scope.reading.assign(name, record(relation) if relation else Field(name))
    else:
        known = scope.reading.variable(cursor.peek().text)
        scope.reading.assign(name, known.value if known else Field(name))


def read_open(cursor: Cursor, scope: Scope) -> None:
    cursor.next()
    if find(cursor.tokens, {"FOR"}) < len(cursor.tokens):
        _declare_cursor(cursor.next().text, cursor, scope)


def read_fetch(cursor: Cursor, scope: Scope) -> None:
    named = cursor.until("INTO", "BULK")
    opened = scope.reading.variable(named[-1].text)
    cursor.until("INTO")
    if cursor.take("INTO") and opened and opened.value.members:
        assign_all(cursor.fork(cursor.until("LIMIT")), opened.value.members, scope)


def read_loop(cursor: Cursor, scope: Scope) -> None:
    """What follows FOR: a variable, and the query, cursor or range that it runs over."""
    reading = scope.reading
    names = cursor.fork(cursor.until("IN", "AS") or cursor.tokens[:1])
    cursor.next()
    if cursor.at_query():
        relation = fragments.query(cursor.rest(), scope)
        if len(names.tokens) > 1:
            assign_all(names, relation, scope)
        else:
            reading.assign(names.peek().text, record(relation))
    elif cursor.at("EXECUTE"):
        reading.run(cursor.rest())
        reading.assign(names.peek().text, Field(""))
    else:
        opened = reading.variable(cursor.peek().text)
        reading.assign(names.peek().text, opened.value if opened and opened.value.members else Field(""))
