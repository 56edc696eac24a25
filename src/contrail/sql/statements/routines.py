"""The definitions of procedures, functions and triggers."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Final

from contrail.sql.dialects import Dialect
from contrail.sql.namespace import Argument, Body, Parts, find_by_ending
from contrail.sql.reading import Reading
from contrail.sql.relations import Field
from contrail.sql.scope import Scope
from contrail.sql.text.cursor import Cursor, split, starts_query
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, tokenize, unquote
from contrail.sql.text.splitter import ROUTINES
from contrail.sql.types import Problem, TableName

SQL_LANGUAGES: Final = frozenset({"SQL", "PLPGSQL"})
OUT_WORDS: Final = frozenset({"OUT", "INOUT", "OUTPUT"})
_BODY_STARTS: Final = ("AS", "IS", "BEGIN", "RETURN", "DO", "SELECT", "INSERT", "UPDATE", "DELETE", "CALL", "DECLARE")


def parse_routine(tokens: Tokens, reading: Reading) -> tuple[str, Parts, Body | None]:
    """The kind, the name and the body of a definition. There is no body for a routine in another language."""
    cursor = Cursor(tokens, reading.dialect)
    cursor.until(*ROUTINES)
    kind = cursor.next().key
    cursor.take("BODY")
    cursor.take("IF", "NOT", "EXISTS")
    name = reading.name(cursor)
    # T-SQL needs no brackets around them.
    declared = split(_bare_parameters(cursor) if cursor.peek().kind is Kind.VARIABLE else cursor.group())
    parameters = tuple(map(_parameter_name, declared))
    outputs = tuple(_parameter_name(item) for item in declared if any(token.key in OUT_WORDS for token in item))
    if not is_sql(cursor.fork(tokens)):
        return kind, name, None
    returned = split(cursor.group()) if cursor.take("RETURNS", "TABLE") else []
    columns = tuple(reading.dialect.alias(*cursor.fork(item).name()[-1]) for item in returned)
    triggered_by: Parts = ()
    if kind == "TRIGGER":
        cursor.until("ON")
        cursor.expect("ON")
        triggered_by = reading.name(cursor)
        if reading.dialect.name == "tsql":
            cursor.until("AS")
        elif reading.dialect.name == "postgres":
            cursor.until("EXECUTE")
            cursor.take_any("EXECUTE", "FUNCTION", "PROCEDURE")
            function = find_routine(reading.name(cursor), reading)
            return kind, name, function._replace(triggered_by=triggered_by) if function else Body([], name=name)
        else:
            cursor.until("BEGIN", "DECLARE", "ROW")
    is_oracle = reading.dialect.name == "oracle"
    while cursor.until(*_BODY_STARTS) is not None and _is_header_word(cursor, is_oracle):
        cursor.next()
    declaring = bool(cursor.take_any("AS", "IS", "DO")) and is_oracle
    if cursor.peek().kind is Kind.STRING:
        body = body_tokens(cursor.next(), reading.dialect)
    else:
        cursor.take("TABLE")
        body = cursor.rest()
    is_expression = kind in ("FUNCTION", "MACRO") and not declaring and not starts_query(body)
    if is_expression and body and body[0].key not in (*_BODY_STARTS, "<", "WITH", "MERGE", "TRUNCATE", "CREATE"):
        body = [*keywords("RETURN"), *body]
    return kind, name, Body(body, parameters, declaring, kind != "PACKAGE", name, columns, triggered_by, outputs)


def _is_header_word(cursor: Cursor, is_oracle: bool) -> bool:
    """Whether a keyword that could start the body is a part of the header here."""
    before = cursor.peek(-1)
    if cursor.at("AS"):
        return before.key in ("EXECUTE", "EXEC")
    return cursor.at("RETURN") and is_oracle


def _bare_parameters(cursor: Cursor) -> Tokens:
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


def read_definition(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    kind, name, body = parse_routine(cursor.tokens, reading)
    reading.statement.kind = "ddl"
    reading.names.routines[name] = body
    if reading.names.executed:
        return
    if body:
        # A package is read at once, since later statements may call the routines in it.
        (reading.bodies if kind == "PACKAGE" else reading.defined).append(body)
    elif kind != "FUNCTION":
        reading.note(Problem.OTHER_LANGUAGE, f"the body of {'.'.join(name)} is not in SQL")


def find_routine(name: Parts, reading: Reading) -> Body | None:
    names = reading.names
    if known := find_by_ending(names.routines, names.qualify(name)) or find_by_ending(names.routines, name):
        return names.routines[known]
    if name not in reading.looked_up:
        text = names.catalog.routine(TableName(name)) if names.catalog else None
        body = parse_routine(tokenize(text, reading.dialect), reading)[2] if text else None
        # Its lines are not those of the script, so all of it counts as the line of the call.
        reading.looked_up[name] = body and body._replace(line=reading.statement.line)
    return reading.looked_up[name]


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
    return tokens if starts_query(tokens) and not changes_rows else None
