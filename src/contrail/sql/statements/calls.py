"""Run code: procedures, anonymous blocks, prepared statements and dynamic SQL."""

from collections.abc import Iterator
from itertools import count, dropwhile
from typing import Final

from contrail.sql import fragments
from contrail.sql.dialects import words
from contrail.sql.namespace import Argument, Body, variable_key
from contrail.sql.reading import Reading
from contrail.sql.relations import Field
from contrail.sql.scope import Scope
from contrail.sql.statements.dynamic import constant_text
from contrail.sql.statements.routines import (
    OUT_WORDS,
    body_tokens,
    find_routine,
    is_sql,
    numbered,
    parse_routine,
    returned_query,
)
from contrail.sql.statements.select import assign_all
from contrail.sql.text.cursor import Cursor, find, split
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, tokenize, unquote
from contrail.sql.types import Problem

_HARMLESS: Final = words(
    """dbms_output dbms_stats dbms_lock dbms_application_info raise_application_error sp_updatestats sp_refreshview
    sp_addextendedproperty sp_getapplock sp_releaseapplock system$wait system$log"""
)
_DYNAMIC: Final = "dynamic SQL is only known when it runs"


def read_call(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    reading.statement.kind = "call"
    cursor.take("CALL")
    name = reading.name(cursor)
    arguments = split(cursor.group() or cursor.rest())
    values = [fragments.procedural_value(_argument_value(argument), scope) for argument in arguments]
    if name[0].lower() in _HARMLESS:
        reading.statement.kind = "other"
    elif name[-1].lower() == "sp_rename":
        _read_sp_rename([constant_text(_argument_value(argument), reading) for argument in arguments], reading)
    elif body := find_routine(name, reading):
        reading.bodies.append(body._replace(arguments=tuple(_bound(body, arguments, values))))
    else:
        procedure = ".".join(name)
        reading.note(Problem.UNKNOWN_PROCEDURE, f"what procedure {procedure} does is not known", procedure)


def _bound(body: Body, arguments: list[Tokens], values: list[Field]) -> Iterator[Argument]:
    """Only lineage is passed, and no constant, so that calls that differ in their literals have the same lineage."""
    by_key = {variable_key(parameter): parameter for parameter in body.parameters}
    for positional, argument, value in zip(body.parameters, arguments, values, strict=False):
        parameter = by_key.get(variable_key(argument[0].text)) if _is_named(argument) else positional
        given = _argument_value(argument)
        if parameter:
            receiver = given[0].text if parameter in body.out_parameters and len(given) == 1 else None
            yield Argument(parameter, value, receiver)


def _is_named(argument: Tokens) -> bool:
    sign = argument[1].key if len(argument) > 1 else ""
    return sign in ("=>", ":=") or (sign == "=" and argument[0].kind is Kind.VARIABLE)


def _argument_value(argument: Tokens) -> Tokens:
    value = argument[2:] if _is_named(argument) else argument
    return value[:-1] if len(value) == 2 and value[1].key in OUT_WORDS else value


def _read_sp_rename(arguments: list[str | None], reading: Reading) -> None:
    old, new, kind = [*arguments, "OBJECT", None, None][:3]
    if old is None or new is None or kind is None:
        reading.note(Problem.DYNAMIC_SQL, _DYNAMIC)
    elif kind.upper() == "OBJECT":
        reading.run(tokenize(f"ALTER TABLE {old} RENAME TO {new}", reading.dialect, reading.statement.line))
    elif kind.upper() == "COLUMN":
        table, _, column = old.rpartition(".")
        text = f"ALTER TABLE {table} RENAME COLUMN {column} TO {new}"
        reading.run(tokenize(text, reading.dialect, reading.statement.line))


def read_do(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    reading.statement.kind = "call"
    strings = [
        token for before, token in zip(cursor.tokens, cursor.tokens[1:], strict=False) if _is_code(before, token)
    ]
    if reading.dialect.name == "mysql":
        fragments.values(cursor.tokens[1:], scope)
    elif strings and is_sql(cursor):
        reading.bodies.append(Body(body_tokens(strings[0], reading.dialect)))
    else:
        reading.note(Problem.OTHER_LANGUAGE, "the block is not in SQL")


def _is_code(before: Token, token: Token) -> bool:
    return token.kind is Kind.STRING and before.key != "LANGUAGE"


def read_execute(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    reading.statement.kind = "call"
    cursor.next()
    dialect = reading.dialect.name
    if cursor.at("AS"):
        reading.statement.kind = "set"
    elif cursor.take("IMMEDIATE") or (dialect == "tsql" and cursor.at("(")):
        _run_text(cursor.until("USING", "INTO", "BULK", "RETURNING", "AT"), scope, _using(cursor, scope), _into(cursor))
    elif cursor.take("TASK") or dialect in ("tsql", "oracle"):
        if cursor.peek(1).key == "=":
            cursor.position += 2
        start = cursor.position
        if reading.name(cursor)[-1].lower() == "sp_executesql":
            text, *arguments = split(cursor.rest())
            named = [(each[0].text, _argument_value(each)) for each in arguments[1:] if _is_named(each)]
            passed = [Argument(name, fragments.procedural_value(value, scope)) for name, value in named]
            _run_text(_argument_value(text), scope, tuple(each for each in passed if each.value.lineage), [])
        else:
            read_call(cursor.fork(cursor.tokens[start:]), scope)
    elif (name := unquote(cursor.peek(), reading.dialect).lower()) in reading.names.prepared:
        if body := reading.names.prepared[name]:
            passed_on = _using(cursor, scope)
            tokens = _with_numbered_placeholders(body.tokens) if passed_on else body.tokens
            reading.bodies.append(body._replace(tokens=tokens, arguments=passed_on, line=reading.statement.line))
        else:
            reading.note(Problem.DYNAMIC_SQL, _DYNAMIC)
    elif reading.in_block or cursor.peek().kind is Kind.STRING:
        _run_text(cursor.until("USING", "INTO"), scope, _using(cursor, scope), _into(cursor))
    else:
        reading.note(Problem.UNKNOWN_PREPARED, "the prepared statement is not known")


def _using(execute: Cursor, scope: Scope) -> tuple[Argument, ...]:
    """The values for a statement's placeholders, where they have lineage."""
    cursor = execute.fork(execute.tokens[execute.position :])
    cursor.until("USING")
    listed = cursor.until("INTO", "RETURNING") if cursor.take("USING") else []
    if cursor.dialect.name == "snowflake":
        listed = cursor.fork(listed).group()
    values = [list(dropwhile(lambda token: token.key in ("IN", "OUT"), item)) for item in split(listed)]
    return numbered([fragments.procedural_value(value, scope) for value in values])


def _with_numbered_placeholders(tokens: Tokens) -> Tokens:
    """`?` and `:name` take the values in turn."""
    numbers = count(1)
    return [
        token._replace(text=f":{next(numbers)}", start=-1)
        if token.kind is Kind.PLACEHOLDER and not token.text[1:].isdigit()
        else token
        for token in tokens
    ]


def _into(cursor: Cursor) -> Tokens:
    """The variables that take the row of a dynamic query."""
    cursor.until("INTO")
    return cursor.until("USING") if cursor.take("INTO") else []


def _run_text(expression: Tokens, scope: Scope, arguments: tuple[Argument, ...], variables: Tokens) -> None:
    reading = scope.reading
    text = constant_text(expression, reading)
    if text is None:
        reading.note(Problem.DYNAMIC_SQL, _DYNAMIC)
        return
    tokens = tokenize(text, reading.dialect, expression[0].line)
    tokens = _with_numbered_placeholders(tokens) if arguments else tokens
    if variables and (query := returned_query(Body(tokens))):
        reading.statement.kind = "data"
        with reading.names.local_variables((), arguments):
            relation = fragments.query(query, scope)
        assign_all(Cursor(variables, reading.dialect), relation, scope)
    else:
        reading.bodies.append(Body(tokens, is_block=False, arguments=arguments))


def read_prepare(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.next()
    if cursor.at("TRANSACTION"):
        return
    name = cursor.column().lower()
    tokens = cursor.tokens[find(cursor.tokens, {"AS", "FROM"}) + 1 :]
    if tokens and tokens[0].kind is not Kind.WORD and tokens[0].key != "(":
        text = constant_text(tokens, reading)
        tokens = tokenize(text, reading.dialect, reading.statement.line) if text else []
    body = reading.names.prepared[name] = Body(tokens, is_block=False, name=(name,)) if tokens else None
    if body and not reading.names.executed:
        reading.defined.append(body)


def read_return(cursor: Cursor, scope: Scope) -> None:
    """RETURN, ASSERT and PERFORM, which matter for the queries that they hold."""
    if cursor.next().key == "PERFORM":
        scope.reading.statement.kind = "data"
        fragments.query([*keywords("SELECT"), *cursor.rest()], scope)
        return
    cursor.take_any("QUERY", "NEXT")
    if cursor.at("EXECUTE") or (cursor.at_query() and cursor.key not in ("TABLE", "(")):
        scope.reading.run(cursor.rest(), is_block=True)
    elif any(token.key == "SELECT" for token in cursor.tokens):
        cursor.take("TABLE")
        fragments.value(cursor.until("AS"), scope)


def read_anonymous_procedure(cursor: Cursor, scope: Scope) -> None:
    """Snowflake's `WITH p AS PROCEDURE (...) ... CALL p(...)`."""
    reading = scope.reading
    _, name, _, procedure, *definition = cursor.until("CALL")
    reading.statement.kind = "call"
    if body := parse_routine([procedure, name, *definition], reading)[2]:
        reading.bodies.append(body)
    else:
        reading.note(Problem.OTHER_LANGUAGE, "the procedure is not in SQL")
