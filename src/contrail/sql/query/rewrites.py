"""Rewrite the syntax that sqlglot lacks, or is slow on, into a form with the same lineage."""

from collections.abc import Callable
from typing import Final

from contrail.sql.dialects import Dialect
from contrail.sql.text.cursor import Cursor, closing, split
from contrail.sql.text.lexer import Kind, Tokens, keywords

Rule = Callable[[Cursor], Tokens | None]
"""Given a cursor at its keyword, consumes some tokens and gives those that replace them. None leaves them alone."""

_VALUE_KINDS: Final = (Kind.STRING, Kind.NUMBER, Kind.PLACEHOLDER)


def rewrite(tokens: Tokens, dialect: Dialect) -> Tokens:
    cursor = Cursor(tokens, dialect)
    out: Tokens = []
    copied = 0
    for index, token in enumerate(tokens):
        if index >= copied and (rule := _RULES.get(token.key)):
            cursor.position = index
            if (replacement := rule(cursor)) is not None:
                out += tokens[copied:index] + replacement
                copied = cursor.position
    return out + tokens[copied:]


def shape(tokens: Tokens) -> tuple[str, ...]:
    """What is left of an expression without its constants."""
    return tuple("" if token.kind in _VALUE_KINDS else token.text for token in tokens)


def _distinct_rows(cursor: Cursor) -> Tokens | None:
    """Keep one row of VALUES for each shape."""
    if cursor.peek(-1).key in ("=", ",", "+", "."):
        return None
    out = [cursor.next()]
    rows: dict[tuple[str, ...], Tokens] = {}
    while cursor.at("(") or cursor.take("ROW"):
        row = cursor.group()
        rows.setdefault(shape(row), row)
        if not (cursor.at(",", "(") or cursor.at(",", "ROW")):
            break
        cursor.next()
    if not rows or (cursor.at(",") and cursor.peek(1).kind in _VALUE_KINDS):
        return None
    for row in rows.values():
        out += [*keywords(", (" if len(out) > 1 else "("), *rewrite(row, cursor.dialect), *keywords(")")]
    return out


def _short_list(cursor: Cursor) -> Tokens | None:
    """Keep one value of a long IN list of constants."""
    if not cursor.at("IN", "(") or cursor.peek(2).kind not in _VALUE_KINDS:
        return None
    end = closing(cursor.tokens, cursor.position + 1)
    items = split(cursor.tokens[cursor.position + 2 : end])
    if len(items) < 1000 or len({shape(item) for item in items}) > 1:
        return None
    cursor.position = end + 1
    return [*keywords("IN ("), *items[0], *keywords(")")]


def _table_shorthand(cursor: Cursor) -> Tokens | None:
    """`TABLE orders` is a query."""
    opens_query = not cursor.position or cursor.peek(-1).key in ("(", "ALL", "UNION", "EXCEPT", "INTERSECT")
    if not opens_query or cursor.peek(1).kind not in (Kind.WORD, Kind.QUOTED):
        return None
    cursor.next()
    return keywords("SELECT * FROM")


_RULES: Final[dict[str, Rule]] = {
    "VALUES": _distinct_rows,
    "IN": _short_list,
    "TABLE": _table_shorthand,
}
