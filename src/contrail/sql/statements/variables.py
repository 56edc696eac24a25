"""Variables, cursors and loop records, which carry lineage from one statement to the next."""

from typing import Final

from contrail.sql import fragments
from contrail.sql.constants import constant_text
from contrail.sql.reading import Reading
from contrail.sql.relations import TRANSFORMATION, Field, Relation, Star, derive, with_replaced
from contrail.sql.scope import Scope
from contrail.sql.statements.create import column_names
from contrail.sql.statements.data import read_data
from contrail.sql.statements.select import assign_all, record
from contrail.sql.text.cursor import CLOSERS, Cursor, contains, find, split
from contrail.sql.text.lexer import Kind, Tokens, unquote

_RUN_FOR_ROWS: Final = ("EXECUTE", "CALL", "INSERT", "UPDATE", "DELETE", "MERGE", "CREATE", "COPY", "SHOW")


def read_assignment(cursor: Cursor, scope: Scope) -> None:
    """`name := value`, or the same with `=`, `+=` or DEFAULT, and perhaps with a type after the name."""
    reading = scope.reading
    name = cursor.next().text
    between = cursor.until(":=", "=", "DEFAULT")
    if not cursor.next().key:
        reading.assign(name, Field(name))
        return
    tokens = cursor.rest()
    value = cursor.fork(tokens)
    known = reading.variable(name)
    text = constant_text(tokens, reading)
    if between and between[-1].key == "+":
        text = _appended(reading.text_of(name), text)
    # In brackets, a query is a single value unless the variable's type says otherwise.
    holds_rows = not value.at("(") or any(token.key == "RESULTSET" for token in between)

    if known and between and between[0].key in (".", "(", "["):
        part = fragments.procedural_value(tokens, scope)
        reading.assign(name, _with_part(known.value, between, part, scope))
    elif value.at("CURSOR"):
        _declare_cursor(name, value, scope)
    elif value.at_query() and holds_rows:
        reading.assign(name, record(fragments.query(tokens, scope)))
    elif value.at("(") and value.peek(1).key in _RUN_FOR_ROWS:
        reading.run(tokens[1:-1])
        reading.assign(name, Field(name))
    elif text is not None:
        reading.assign(name, Field(name), text)
    else:
        reading.assign(name, fragments.procedural_value(tokens, scope))


def _appended(text: str | None, more: str | None) -> str | None:
    if text is None or more is None:
        return None
    return text + more


def _with_part(whole: Field, path: Tokens, value: Field, scope: Scope) -> Field:
    """A record or a collection after `whole.name := value`, `whole[i] := value` or `whole(i).name := value`."""
    lineage = whole.lineage | derive(value.lineage, TRANSFORMATION)
    if path[-1].key in CLOSERS:
        return Field(whole.name, lineage, whole.members or value.members)
    name = scope.reading.dialect.column(unquote(path[-1], scope.reading.dialect), path[-1].kind is Kind.QUOTED)
    if len(path) > 2 or scope.reading.in_branch:  # Other elements, or other branches, keep the old value.
        value = value._replace(lineage=value.lineage | scope.descend(whole, [name]).lineage)
    members = whole.members or Relation([Star(f"record {whole.name}", lambda _: derive(whole.lineage, TRANSFORMATION))])
    return Field(whole.name, lineage, Relation(with_replaced(members.items, name, value._replace(name=name))))


def read_declaration(cursor: Cursor, scope: Scope) -> None:
    reading = scope.reading
    cursor.take("OR", "REPLACE")
    cursor.take_any("VAR", "VARIABLE", "LET")
    if cursor.key in ("TYPE", "SUBTYPE", "PRAGMA"):
        return
    # `CURSOR name IS ...`, or `name NO SCROLL CURSOR FOR ...`.
    if cursor.take("CURSOR") or contains(cursor.tokens[: cursor.position + 5], "CURSOR"):
        _declare_cursor(cursor.next().text, cursor, scope)
        return
    for item in map(cursor.fork, split(cursor.rest())):
        if item.peek(1).key == "TABLE" or (item.peek(1).key == "AS" and item.peek(2).key == "TABLE"):
            _declare_table(item, reading)
        else:
            read_assignment(item, scope)


def _declare_table(cursor: Cursor, reading: Reading) -> None:
    """`DECLARE @ids TABLE (id INT)` makes a temporary table."""
    table = reading.create(reading.name(cursor), temporary=True)
    cursor.take_any("AS", "TABLE")
    table.columns = tuple(column_names(cursor.fork(cursor.group())))
    table.complete = True
    reading.write(table, "CREATE")


def _declare_cursor(name: str, cursor: Cursor, scope: Scope) -> None:
    cursor.take("CURSOR")
    for parameter in split(cursor.group()):
        scope.reading.assign(parameter[0].text, Field(""))
    cursor.until("FOR", "IS")
    cursor.next()
    if cursor.at_query():
        tokens = cursor.rest()
        if cursor.dialect.cursor_options_follow_query:
            tokens = tokens[: find(tokens, {"FOR"})]
        relation = read_data(cursor.fork(tokens), scope)
        scope.reading.assign(name, record(relation) if relation else Field(name))
    else:
        known = scope.reading.variable(cursor.peek().text)
        scope.reading.assign(name, known.value if known else Field(name))


def read_open(cursor: Cursor, scope: Scope) -> None:
    cursor.next()
    if contains(cursor.tokens, "FOR"):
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
    elif cursor.take("ARRAY"):
        array = fragments.procedural_value(cursor.rest(), scope)
        reading.assign(names.peek().text, array._replace(lineage=derive(array.lineage, TRANSFORMATION)))
    elif cursor.at("EXECUTE"):
        reading.run(cursor.rest())
        reading.assign(names.peek().text, Field(""))
    else:
        opened = reading.variable(cursor.peek().text)
        if opened and opened.value.members:
            reading.assign(names.peek().text, opened.value)
        else:
            reading.assign(names.peek().text, Field(""))  # A counter.
