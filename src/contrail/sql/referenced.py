"""Read the tables, files and SQL that a `Reference` names, here or on another server."""

from collections.abc import Callable

from contrail.sql import limits
from contrail.sql.arguments import WrittenArguments
from contrail.sql.namespace import Body
from contrail.sql.reading import NO_DATASET, Reading
from contrail.sql.references import Reference
from contrail.sql.relations import Field, Item, Lineage, Relation, Star, Table, merge
from contrail.sql.routines import returned_query
from contrail.sql.text.cursor import UNKNOWN_NAME, Cursor, is_templated
from contrail.sql.text.lexer import Tokens, tokenize
from contrail.sql.types import Problem, Unreadable

Resolve = Callable[[Tokens, Reading], Relation]
"""Gives the rows of a query that sees none of the names around it."""


def reference_at(cursor: Cursor, reading: Reading) -> Reference | None:
    """Take a call that names tables in its arguments, if one is at the cursor."""
    referrer = reading.dialect.naming_calls.get(cursor.key)
    if not referrer or cursor.peek(1).key != "(":
        return None
    cursor.next()
    arguments = WrittenArguments(reading)
    arguments.add_call(cursor)
    return referrer(arguments)


def read_reference(reference: Reference, label: str, outer: Reading, resolve: Resolve) -> Relation:
    """The rows that it gives. `label` names the function or the option, for messages."""
    if reference.defines_link and reference.server:
        outer.statement.kind = "set"
        outer.names.define_link(reference.server)
        return Relation()
    if reference.files:
        return matched_by_name([outer.read(outer.file(path)) for path in reference.files], outer)
    outer.statement.has_names_in_strings = True
    if outer.text_depth >= limits.CALL_DEPTH:
        raise Unreadable(f"calls are nested more than {limits.CALL_DEPTH} deep", Problem.OVER_LIMIT)
    reading = outer.inside_text(reference.server)
    rows = None
    if reference.tables:
        tables = [reading.table(tuple(map(_unless_templated, parts))) for parts in reference.tables]
        rows = matched_by_name(list(map(reading.read, tables)), outer)
    elif reference.sql:
        rows = _read_sql(reference, label, reading, resolve)
    else:
        reading.note_unknown_tables(f"the tables that {label} uses are not known")
    return rows or outer.read(Table(NO_DATASET))


def _unless_templated(part: str) -> str:
    return UNKNOWN_NAME if is_templated(part) or "{" in part else part


def _read_sql(reference: Reference, label: str, reading: Reading, resolve: Resolve) -> Relation | None:
    tokens = tokenize(reference.sql or "", reading.dialect, reading.statement.line)
    body = Body(tokens, is_block=False, server=reading.names.server)
    query = returned_query(body)
    if reference.only_runs or not query:
        reading.bodies.append(body)
        if reference.only_runs:
            return Relation()
        reading.note(Problem.UNTRACED_VALUE, f"the rows that {label} returns are not traced")
        return None
    try:
        return resolve(query, reading)
    except Unreadable as error:
        reading.note_unknown_tables(f"in the SQL given to {label}, {error}")
        return None


def matched_by_name(relations: list[Relation], reading: Reading) -> Relation:
    """The rows of several files or tables as one."""
    if len(relations) == 1:
        return relations[0]

    def resolve(name: str) -> Lineage:
        found = (each.named(name) or Field(name, reading.from_stars(each.stars, name)) for each in relations)
        return merge(item.lineage for item in found)

    names = dict.fromkeys(item.name for each in relations for item in each.fields)
    items: list[Item] = [Field(name, resolve(name)) for name in names]
    stars = [star for each in relations for star in each.stars]
    if stars:
        items.append(Star(stars[0].label, resolve))
    return Relation(items)
