"""The definitions of procedures, functions and triggers."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Final, NamedTuple

from contrail.sql.dialect import Dialect
from contrail.sql.namespace import Argument, Body, Parts, find_by_ending
from contrail.sql.reading import Reading
from contrail.sql.relations import Field
from contrail.sql.text.cursor import Cursor, split, starts_query
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, tokenize, unquote
from contrail.sql.text.splitter import ROUTINES
from contrail.sql.types import TableName

SQL_LANGUAGES: Final = frozenset({"SQL", "PLPGSQL"})
OUT_WORDS: Final = frozenset({"OUT", "INOUT", "OUTPUT"})
_BODY_STARTS: Final = ("AS", "IS", "BEGIN", "RETURN", "DO", "SELECT", "INSERT", "UPDATE", "DELETE", "CALL", "DECLARE")


class Definition(NamedTuple):
    kind: str
    """Such as PROCEDURE or TRIGGER."""
    name: Parts
    body: Body | None
    """None for a routine in another language."""


def parse_routine(tokens: Tokens, reading: Reading) -> Definition:
    """`CREATE FUNCTION name (parameters) RETURNS TABLE (columns) ... AS body`, and its many relatives."""
    dialect = reading.dialect
    cursor = Cursor(tokens, dialect)
    cursor.until(*ROUTINES)
    kind = cursor.next().key
    cursor.take("BODY")
    cursor.take("IF", "NOT", "EXISTS")
    name = reading.name(cursor)
    parameters = split(_parameter_list(cursor))
    if not is_sql(cursor.fork(tokens)):
        return Definition(kind, name, None)
    returned_columns = []
    if cursor.take("RETURNS", "TABLE"):
        returned_columns = [cursor.fork(item).new_column() for item in split(cursor.group())]

    declared = _returned_variable(cursor)

    triggered_by: Parts = ()
    if kind == "TRIGGER":
        cursor.until("ON")
        cursor.expect("ON")
        triggered_by = reading.name(cursor)
        if dialect.trigger_body == "in a function":
            return Definition(kind, name, _trigger_function(cursor, name, triggered_by, reading))
        # Pass over words such as INSERT in `AFTER INSERT`, which would look like the body's start.
        if dialect.trigger_body == "after AS":
            cursor.until("AS")
        else:
            cursor.until("BEGIN", "DECLARE", "ROW")

    _skip_header(cursor)
    declaring = bool(cursor.take_any("AS", "IS", "DO")) and dialect.routines_declare_after_as
    code = _read_code(cursor)
    if kind in ("FUNCTION", "MACRO") and not declaring and _is_expression(code):
        code = [*keywords("RETURN"), *code]
    code = [*declared, *code]
    outputs = [item for item in parameters if any(token.key in OUT_WORDS for token in item)]
    body = Body(
        code,
        parameters=tuple(map(_parameter_name, parameters)),
        out_parameters=tuple(map(_parameter_name, outputs)),
        declaring=declaring,
        is_block=kind != "PACKAGE",
        name=name,
        returned_columns=tuple(returned_columns),
        triggered_by=triggered_by,
    )
    return Definition(kind, name, body)


def _returned_variable(cursor: Cursor) -> Tokens:
    """T-SQL's `RETURNS @rows TABLE (id INT)`, as the declaration that it amounts to."""
    if not cursor.at("RETURNS") or cursor.peek(1).kind is not Kind.VARIABLE or cursor.peek(2).key != "TABLE":
        return []
    start = cursor.position + 1
    cursor.position += 3
    cursor.skip()
    return [*keywords("DECLARE"), *cursor.since(start), *keywords(";")]


def _trigger_function(cursor: Cursor, trigger: Parts, table: Parts, reading: Reading) -> Body:
    """The body behind `EXECUTE FUNCTION audit()`."""
    cursor.until("EXECUTE")
    cursor.take_any("EXECUTE", "FUNCTION", "PROCEDURE")
    function = find_routine(reading.name(cursor), reading)
    if function is None:
        return Body([], name=trigger)
    return function._replace(triggered_by=table)


def _skip_header(cursor: Cursor) -> None:
    """Go to the word that starts the body. Those in `EXECUTE AS OWNER` and in `RETURN NUMBER IS` do not."""
    while True:
        cursor.until(*_BODY_STARTS)
        names_user = cursor.at("AS") and cursor.peek(-1).key in ("EXECUTE", "EXEC")
        names_type = cursor.at("RETURN") and cursor.dialect.routines_declare_after_as
        if not names_user and not names_type:
            return
        cursor.next()


def _read_code(cursor: Cursor) -> Tokens:
    if cursor.peek().kind is Kind.STRING:
        return body_tokens(cursor.next(), cursor.dialect)
    cursor.take("TABLE")
    return cursor.rest()


def _is_expression(code: Tokens) -> bool:
    """Whether a function's body is only its value, as in `AS (price * 2)`."""
    if not code or starts_query(code):
        return False
    return code[0].key not in (*_BODY_STARTS, "<", "#", "WITH", "MERGE", "TRUNCATE", "CREATE")


def _parameter_list(cursor: Cursor) -> Tokens:
    if cursor.peek().kind is not Kind.VARIABLE:
        return cursor.group()
    # T-SQL needs no brackets around them.
    tokens = cursor.until("AS", "WITH")
    while cursor.at("AS") and cursor.peek(-1).kind is Kind.VARIABLE:  # `@day AS DATE`
        tokens += [cursor.next(), *cursor.until("AS", "WITH")]
    return tokens


def _parameter_name(tokens: Tokens) -> str:
    return next((token.text for token in tokens if token.key not in ("IN", "OUT", "INOUT", "VARIADIC")), "")


def is_sql(cursor: Cursor) -> bool:
    cursor.until("LANGUAGE", "BEGIN")
    return not cursor.take("LANGUAGE") or unquote(cursor.peek(), cursor.dialect).upper() in SQL_LANGUAGES


def body_tokens(string: Token, dialect: Dialect) -> Tokens:
    return tokenize(unquote(string, dialect), dialect, string.line)


def find_routine(name: Parts, reading: Reading) -> Body | None:
    """The body of a routine that the session has defined, or else that the catalog has."""
    names = reading.names
    known = find_by_ending(names.routines, names.qualify(name)) or find_by_ending(names.routines, name)
    if known:
        return names.routines[known]
    if name not in reading.looked_up:
        reading.looked_up[name] = _from_catalog(name, reading)
    return reading.looked_up[name]


def _from_catalog(name: Parts, reading: Reading) -> Body | None:
    catalog = reading.names.catalog
    text = catalog.routine(TableName(name)) if catalog else None
    if not text:
        return None
    body = parse_routine(tokenize(text, reading.dialect), reading).body
    # Its lines are not those of the script, so all of it counts as the line of the call.
    return body and body._replace(line=reading.statement.line)


def in_order(body: Body, values: Sequence[Field]) -> tuple[Argument, ...]:
    """A function's arguments, which its body may also know as `$1` and so on."""
    named = (Argument(parameter, value) for parameter, value in zip(body.parameters, values, strict=False))
    return (*named, *numbered(values))


def numbered(values: Sequence[Field]) -> tuple[Argument, ...]:
    return tuple(Argument(str(number), value) for number, value in enumerate(values, 1) if value.lineage)


def returned_query(body: Body) -> Tokens | None:
    """The query of a function that does nothing but return its rows."""
    statements = [part for part in split(body.tokens, ";") if part[0].key != "END"]
    if len(statements) != 1:
        return None
    tokens = list(dropwhile(lambda token: token.key in ("BEGIN", "ATOMIC", "RETURN", "QUERY"), statements[0]))
    changes_rows = any(token.key in ("INSERT", "UPDATE", "DELETE", "MERGE") for token in tokens)
    if changes_rows or not starts_query(tokens):
        return None
    return tokens
