"""Phrases, rewrites and calls that unrelated dialects have in common, mostly from the SQL and ODBC standards."""

from typing import Final

from contrail.sql.dialect import words
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server, server_in
from contrail.sql.text.cursor import Cursor, split
from contrail.sql.text.lexer import Kind, Token, Tokens, keywords, with_commas
from contrail.sql.text.rewrites import rewrite, rewrite_at

_UNITS: Final = words("YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND MICROSECOND YY MM DD HH MI")

SQL_JSON: Final = (
    ("NULL|ERROR|ABSENT|TRUE|FALSE ON EMPTY|ERROR|NULL )|,|RETURNING|NULL|ERROR|DEFAULT^", ""),
    ("DEFAULT _ ON EMPTY|ERROR", ""),
    ("EXISTS PATH", "PATH"),
    ("WITH|WITHOUT WRAPPER", ""),
    ("WITH|WITHOUT ARRAY|CONDITIONAL WRAPPER", ""),
    ("RETURNING _ )|NULL|ERROR|DEFAULT|WITH^", ""),
    ("RETURNING _ () )|NULL|ERROR|DEFAULT|WITH^", ""),
)
SQL_XML: Final = (
    ("XMLSERIALIZE ( CONTENT|DOCUMENT", "CAST ("),
    ("XMLPARSE ( CONTENT|DOCUMENT", "$1 ("),
)
ODBC_ESCAPES: Final = (
    ("{ D|T|TS _ }", "$3"),
    ("{ FN _ () }", "$3 $4"),
)
UNNAMED_LINK: Final = "contrail_unnamed"
AT_LOCAL: Final = ("AT LOCAL", "")
NAMED_PARTITIONS: Final = ("PARTITION|SUBPARTITION ()", "")
FINAL_USING: Final = ("USING _ )^", "")
"""The character set or the culture at the end of a conversion."""

# For dialects in which a unit is a string. sqlglot takes a column in its place, or in that of an origin, for a keyword.
TRUNCATION_UNITS: Final = ("DATE_TRUNC|DATETRUNC|DATE_BIN|TIME_BUCKET (", "GREATEST (")
ARITHMETIC_UNITS: Final = ("DATE_DIFF|DATEDIFF|DATE_ADD (", "GREATEST (")


@rewrite_at("IN")
def table_after_in(cursor: Cursor) -> Tokens | None:
    """`id IN blocked` looks into a table."""
    cursor.next()
    is_name = cursor.peek().kind in (Kind.WORD, Kind.QUOTED) and cursor.peek(1).key != "("
    is_argument = cursor.peek(-3).key == "("  # As in POSITION(a IN b).
    if not is_name or is_argument:
        return None
    return [*keywords("IN ( SELECT NULL FROM"), *cursor.name_tokens(), *keywords(")")]


@rewrite_at("WITH")
def table_hint(cursor: Cursor) -> Tokens | None:
    """`orders WITH (NOLOCK)` or `orders WITH (options)`, which may stand before the alias."""
    if not cursor.at("WITH", "(") or cursor.peek(-1).key == ")":
        return None
    cursor.next()
    cursor.skip()
    return []


@rewrite_at("DATEDIFF", "DATE_DIFF", "DATE_ADD", "TIMESTAMPDIFF", "TIMESTAMP_DIFF")
def unit_first(cursor: Cursor) -> Tokens | None:
    """In `DATEDIFF(day, a, b)`, a grammar that expects the unit last would take `b` for it."""
    if cursor.peek(1).key != "(" or cursor.peek(3).key != "," or not _is_unit(cursor.peek(2)):
        return None
    cursor.next()
    _, *operands = split(cursor.group())
    if len(operands) != 2 or (len(operands[1]) == 1 and _is_unit(operands[1][0])):
        return None
    return [*keywords("DATE_ARITHMETIC ("), *rewrite(with_commas(operands), cursor.dialect), *keywords(")")]


def _is_unit(token: Token) -> bool:
    return token.text.strip("'").upper().removesuffix("S") in _UNITS


@rewrite_at("SEARCH", "CYCLE")
def search_clauses(cursor: Cursor) -> Tokens | None:
    """`SEARCH DEPTH FIRST BY id SET place` and `CYCLE id SET seen` only add bookkeeping columns to a recursive CTE."""
    if cursor.at("SEARCH"):
        is_clause = cursor.peek(1).key in ("DEPTH", "BREADTH")
    else:
        is_clause = cursor.peek(2).key in ("SET", ",")
    if cursor.peek(-1).key != ")" or not is_clause:
        return None
    if not any(cursor.peek(ahead).key == "SET" for ahead in range(2, 20)):
        return None
    while cursor.key in ("SEARCH", "CYCLE"):
        cursor.until("SET")
        cursor.position += 2
        cursor.until(",", "SELECT", "CYCLE")
    return []


@rewrite_at("|>")
def pipe_step(cursor: Cursor) -> Tokens | None:
    """`|> SET`, `|> DROP` and `|> RENAME` are each a star with a modifier."""
    modifier = {"SET": "REPLACE", "DROP": "EXCEPT", "RENAME": "RENAME"}.get(cursor.peek(1).key)
    if not modifier:
        return None
    cursor.position += 2
    start = cursor.position
    while cursor and cursor.key not in ("|>", ")"):
        cursor.skip()
    items = split(rewrite(cursor.since(start), cursor.dialect))
    if modifier == "REPLACE":
        items = [[*item[2:], *keywords("AS"), item[0]] for item in items]
    return [*keywords(f"|> SELECT * {modifier} ("), *with_commas(items), *keywords(")")]


def dblink(arguments: Arguments) -> Reference:
    """`dblink(connection, sql)`. With no connection, it uses the one that has no name."""
    has_connection = arguments.has(1) and arguments.sql(1).upper() not in ("TRUE", "FALSE")
    connection = arguments.text(0) if has_connection else UNNAMED_LINK
    return Reference(server_in(connection, "postgres"), sql=arguments.text(int(has_connection)))


def linked_query(arguments: Arguments) -> Reference:
    """`OPENQUERY(link, sql)` and `EXTERNAL_QUERY(connection, sql)`, which do not say what kind of server it is."""
    return Reference(Server(), sql=arguments.text(1))
