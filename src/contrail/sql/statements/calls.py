"""Define and run code: procedures, anonymous blocks, prepared statements and dynamic SQL."""

from collections.abc import Iterator
from itertools import count, dropwhile, pairwise
from typing import Final

from contrail.sql import fragments
from contrail.sql.constants import constant_text
from contrail.sql.dialect import words
from contrail.sql.namespace import Argument, Body, variable_key
from contrail.sql.reading import Reading
from contrail.sql.referenced import reference_at
from contrail.sql.references import Reference
from contrail.sql.relations import Field
from contrail.sql.routines import OUT_WORDS, body_tokens, find_routine, is_sql, numbered, parse_routine, returned_query
from contrail.sql.scope import Scope
from contrail.sql.servers import Server
from contrail.sql.statements.select import assign_all
from contrail.sql.text.cursor import Cursor, find, holds_query, split, token_at
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, tokenize, unquote
from contrail.sql.types import Problem

_HARMLESS: Final = words(
    """dbms_output dbms_stats dbms_lock dbms_application_info raise_application_error sp_updatestats sp_refreshview
    sp_addextendedproperty sp_getapplock sp_releaseapplock system$wait system$log sp_updateextendedproperty
    sp_dropextendedproperty sp_addrolemember sp_droprolemember sp_configure sp_recompile sp_refreshsqlmodule
    sp_xml_preparedocument sp_xml_removedocument sp_fulltext_database sp_spaceused system$send_email"""
)
_UPKEEP: Final = words(
    """rewrite_data_files rewrite_manifests rewrite_position_delete_files expire_snapshots remove_orphan_files
    compute_table_stats flush_metadata_cache create_empty_partition drop_stats"""
)
"""The procedures of a catalog's `system` schema that change no row."""
_DYNAMIC: Final = "dynamic SQL is only known when it runs"


def read_definition(cursor: Cursor, scope: Scope) -> None:
    """CREATE PROCEDURE, FUNCTION, TRIGGER and the like."""
    reading = scope.reading
    kind, name, body = parse_routine(cursor.tokens, reading)
    reading.statement.kind = "ddl"
    reading.names.routines[name] = body
    if reading.names.executed:
        return
    if body and kind == "PACKAGE":
        reading.bodies.append(body)  # At once, since later statements may call the routines in it.
    elif body:
        reading.defined.append(body)
    elif kind != "FUNCTION":
        reading.note(Problem.OTHER_LANGUAGE, f"the body of {'.'.join(name)} is not in SQL")


def read_call(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    reading.statement.kind = "call"
    cursor.take("CALL")
    name = reading.name(cursor)
    call = cursor.fork(cursor.tokens[cursor.position - 1 :])
    reference = reference_at(call, reading)
    if reference:
        fragments.referenced(reference, name[-1], reading)
        return
    arguments = split(cursor.group() or cursor.rest())
    values = [fragments.procedural_value(_argument_value(argument), scope) for argument in arguments]
    if _is_harmless(name):
        reading.statement.kind = "other"
        return
    if name[-1].lower() == "sp_rename":
        _read_sp_rename([constant_text(_argument_value(argument), reading) for argument in arguments], reading)
        return
    is_remote = reading.names.remote(name) is not None
    if is_remote:
        reading.statement.other_systems.add("")
    body = None if is_remote else find_routine(name, reading)
    if body:
        reading.bodies.append(body._replace(arguments=tuple(_bind_arguments(body, arguments, values))))
    else:
        procedure = ".".join(name)
        reading.note(Problem.UNKNOWN_PROCEDURE, f"what procedure {procedure} does is not known", procedure)


def _is_harmless(name: tuple[str, ...]) -> bool:
    *qualifiers, procedure = (part.lower() for part in name)
    if qualifiers[-1:] == ["system"]:
        return procedure in _UPKEEP
    return name[0].lower() in _HARMLESS or (procedure.startswith("sp_") and procedure in _HARMLESS)


def _bind_arguments(body: Body, arguments: list[Tokens], values: list[Field]) -> Iterator[Argument]:
    """Only lineage is passed, and no constant, so that calls that differ in their literals have the same lineage."""
    by_key = {variable_key(parameter): parameter for parameter in body.parameters}
    for positional, argument, value in zip(body.parameters, arguments, values, strict=False):
        parameter = by_key.get(variable_key(argument[0].text)) if _is_named(argument) else positional
        given = _argument_value(argument)
        if not parameter:
            continue
        if parameter in body.out_parameters and len(given) == 1:
            yield Argument(parameter, value, receiver=given[0].text)
        else:
            yield Argument(parameter, value)


def _is_named(argument: Tokens) -> bool:
    sign = token_at(argument, 1).key
    return sign in ("=>", ":=") or (sign == "=" and argument[0].kind is Kind.VARIABLE)


def _argument_value(argument: Tokens) -> Tokens:
    """The `@n` of `@total = @n OUTPUT`."""
    if _is_named(argument):
        argument = argument[2:]
    if len(argument) == 2 and argument[1].key in OUT_WORDS:
        return argument[:1]
    return argument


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
    strings = [token for before, token in pairwise(cursor.tokens) if _is_code(before, token)]
    if reading.dialect.do_takes_expressions:
        fragments.values(cursor.tokens[1:], scope)
    elif strings and is_sql(cursor):
        reading.bodies.append(Body(body_tokens(strings[0], reading.dialect)))
    else:
        reading.note(Problem.OTHER_LANGUAGE, "the block is not in SQL")


def _is_code(before: Token, token: Token) -> bool:
    return token.kind is Kind.STRING and before.key != "LANGUAGE"


def read_execute(cursor: Cursor, scope: Scope) -> None:
    """EXECUTE runs dynamic SQL, a procedure or a prepared statement, by its form and the dialect."""
    reading = scope.reading
    dialect = reading.dialect
    reading.statement.kind = "call"
    cursor.next()
    if cursor.at("AS"):
        reading.statement.kind = "set"  # It changes the user.
    elif cursor.take("IMMEDIATE") or (dialect.execute_takes_brackets and cursor.at("(")):
        text = cursor.until("USING", "INTO", "BULK", "RETURNING", "AT")
        if cursor.take("AT"):
            cursor.take("DATA_SOURCE")
            _run_on_link(split(cursor.fork(text).group())[0], cursor.column(), reading)
        else:
            _run_text(text, scope, _using(cursor, scope), _into(cursor))
    elif cursor.take("TASK") or dialect.execute_calls_procedures:
        _execute_procedure(cursor, scope)
    elif _prepared_name(cursor) in reading.names.prepared:
        _execute_prepared(cursor, scope)
    elif reading.in_block or cursor.peek().kind is Kind.STRING:
        text = cursor.until("USING", "INTO")
        _run_text(text, scope, _using(cursor, scope), _into(cursor))
    else:
        reading.note(Problem.UNKNOWN_PREPARED, "the prepared statement is not known")


def _execute_procedure(cursor: Cursor, scope: Scope) -> None:
    if cursor.peek(1).key == "=":  # EXEC @status = name
        cursor.position += 2
    start = cursor.position
    name = scope.reading.name(cursor)
    if name[-1].lower() == "sp_execute_remote":
        _run_on_link(_argument_value(split(cursor.rest())[1]), "", scope.reading)
        return
    if name[-1].lower() != "sp_executesql":
        read_call(cursor.fork(cursor.tokens[start:]), scope)
        return
    if scope.reading.names.remote(name):
        _run_on_link(_argument_value(split(cursor.rest())[0]), name[0], scope.reading)
        return
    # sp_executesql takes the SQL, the declarations of its parameters, and then their values.
    text, *arguments = split(cursor.rest())
    passed = []
    for argument in filter(_is_named, arguments[1:]):
        value = fragments.procedural_value(_argument_value(argument), scope)
        if value.lineage:
            passed.append(Argument(argument[0].text, value))
    _run_text(_argument_value(text), scope, tuple(passed), [])


def _run_on_link(expression: Tokens, link: str, reading: Reading) -> None:
    reference = Reference(Server(link=link), sql=constant_text(expression, reading), only_runs=True)
    fragments.referenced(reference, "EXECUTE", reading)


def _prepared_name(cursor: Cursor) -> str:
    return unquote(cursor.peek(), cursor.dialect).lower()


def _execute_prepared(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    body = reading.names.prepared[_prepared_name(cursor)]
    if body is None:
        reading.note(Problem.DYNAMIC_SQL, _DYNAMIC)
        return
    arguments = _using(cursor, scope)
    if arguments:
        body = body._replace(tokens=_with_numbered_placeholders(body.tokens))
    reading.bodies.append(body._replace(arguments=arguments, line=reading.statement.line))


def _using(execute: Cursor, scope: Scope) -> tuple[Argument, ...]:
    """The values for a statement's placeholders, where they have lineage."""
    cursor = execute.fork(execute.tokens[execute.position :])
    cursor.until("USING")
    listed = cursor.clause("USING", "INTO", "RETURNING")
    if cursor.dialect.using_takes_brackets:
        listed = cursor.fork(listed).group()
    values = [list(dropwhile(lambda token: token.key in ("IN", "OUT"), item)) for item in split(listed)]
    return numbered([fragments.procedural_value(value, scope) for value in values])


def _with_numbered_placeholders(tokens: Tokens) -> Tokens:
    """`?` and `:name` take the values in turn."""
    numbers = count(1)
    out = []
    for token in tokens:
        if token.kind is Kind.PLACEHOLDER and not token.text[1:].isdigit():
            token = token._replace(text=f":{next(numbers)}", start=-1)
        out.append(token)
    return out


def _into(cursor: Cursor) -> Tokens:
    """The variables that take the row of a dynamic query."""
    cursor.until("INTO")
    return cursor.clause("INTO", "USING")


def _run_text(expression: Tokens, scope: Scope, arguments: tuple[Argument, ...], variables: Tokens) -> None:
    reading = scope.reading
    text = constant_text(expression, reading)
    if text is None:
        reading.note(Problem.DYNAMIC_SQL, _DYNAMIC)
        return
    tokens = tokenize(text, reading.dialect, expression[0].line)
    if arguments:
        tokens = _with_numbered_placeholders(tokens)
    query = variables and returned_query(Body(tokens))
    if query:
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
    body = Body(tokens, is_block=False, name=(name,)) if tokens else None
    reading.names.prepared[name] = body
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
    elif holds_query(cursor.tokens, cursor.dialect):
        cursor.take("TABLE")
        fragments.value(cursor.until("AS"), scope)


def read_anonymous_procedure(cursor: Cursor, scope: Scope) -> None:
    """Snowflake's `WITH p AS PROCEDURE (...) ... CALL p(...)`."""
    reading = scope.reading
    _, name, _, procedure, *definition = cursor.until("CALL")
    reading.statement.kind = "call"
    body = parse_routine([procedure, name, *definition], reading).body
    if body:
        reading.bodies.append(body)
    else:
        reading.note(Problem.OTHER_LANGUAGE, "the procedure is not in SQL")
