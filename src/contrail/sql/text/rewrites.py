"""Rewrite the syntax that sqlglot lacks, misreads or is slow on, into a form with the same lineage.

The rewrites here are for every dialect. Each dialect adds its own.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Final

from contrail.sql.dialect import Dialect, Rewrite, words
from contrail.sql.text.cursor import Cursor, starts_query
from contrail.sql.text.lexer import VALUE_KINDS, Kind, Token, Tokens, as_text, keywords, with_commas
from contrail.sql.text.phrases import phrase

Rule = Callable[[Cursor], Tokens | None]
"""Given a cursor at its keyword, consumes some tokens and gives those that replace them. None leaves them alone."""

NAMING_CALL: Final = "CONTRAIL_NAMING_CALL"
"""The function that takes the place of each of a dialect's `naming_calls`, with the whole call as a string."""

_ALSO_NAMES: Final = words(
    """CACHE CUBE GLOB ILIKE LIMIT LOCK OFFSET PARTITIONED_BY QUALIFY REGEXP RETURNING RLIKE ROLLBACK ROLLUP SAMPLE
    TABLE UNCACHE VALUES WINDOW XOR DROP GLOBAL GRANT INSERT"""
)
_BEFORE_NAMES: Final = words("SELECT DISTINCT , ( AS WHERE AND OR ON BY WHEN THEN ELSE = <> != < > <= >= + - / ||")
_AFTER_NAMES: Final = words(", ) FROM AS . = <> != < > <= >= + * / || :: IS IN THEN ELSE END AND OR DESC ASC")
_CLAUSES: Final = words("WHERE GROUP ORDER HAVING QUALIFY UNION LIMIT WHEN")


def rewrite_at(*keys: str) -> Callable[[Rule], Rewrite]:
    """Make a function into a rewrite that is tried at each of these keywords or symbols."""
    return partial(Rewrite, frozenset(keys))


def rewrite(tokens: Tokens, dialect: Dialect) -> Tokens:
    rules = _rules(dialect)
    cursor = Cursor(tokens, dialect)
    out: Tokens = []
    copied = 0
    for index, token in enumerate(tokens):
        if token.key not in rules or index < copied:
            continue
        for rule in rules[token.key]:
            cursor.position = index
            replacement = rule(cursor)
            if replacement is not None:
                out += tokens[copied:index] + replacement
                copied = cursor.position
                break
    return out + tokens[copied:]


def shape(tokens: Tokens) -> tuple[str, ...]:
    """What is left of an expression without its constants. A placeholder may be a variable, so its name stays."""
    return tuple("" if token.kind in (Kind.STRING, Kind.NUMBER) else token.text for token in tokens)


@cache
def _rules(dialect: Dialect) -> dict[str, list[Rule]]:
    """The rules to try at each keyword. The first that fits is used, so the more particular ones come first."""
    rewrites = [phrase(pattern, replacement) for pattern, replacement in dialect.phrases]
    rewrites += [Rewrite(frozenset(dialect.naming_calls), _naming_call)]
    rewrites += [_keyword_as_name, *dialect.rewrites, _distinct_rows, _short_list, _table_shorthand, _method_call]
    rules: dict[str, list[Rule]] = {}
    for keys, rule in rewrites:
        for key in keys:
            rules.setdefault(key, []).append(rule)
    return rules


def _naming_call(cursor: Cursor) -> Tokens | None:
    """Its arguments are names and strings in a form of its own, and not expressions."""
    if cursor.peek(1).key != "(" or cursor.peek(-1).key in ("AS", ")"):
        return None
    start = cursor.position
    cursor.next()
    cursor.skip()
    if cursor.at("AS", "(") and starts_query(cursor.tokens, cursor.position + 1):
        return None  # A CTE of that name.
    if cursor.take("."):
        cursor.name()
    call = Token(Kind.CALL, as_text(cursor.since(start)), "")
    return [*keywords(f"{NAMING_CALL} ("), call, *keywords(")")]


@rewrite_at(*_ALSO_NAMES)
def _keyword_as_name(cursor: Cursor) -> Tokens | None:
    """`SELECT offset, sample FROM ...`, since sqlglot reserves each dialect's keywords in all of them."""
    following = cursor.peek(1)
    ends_name = (
        not following.text or following.key in _AFTER_NAMES or following.key in _CLAUSES or cursor.at("WINDOW", "(")
    )
    if cursor.peek(-1).key not in _BEFORE_NAMES or not ends_name:
        return None
    name = cursor.dialect.alias(cursor.next().text)
    return [Token(Kind.QUOTED, f'"{name}"', "")]


@rewrite_at("VALUES")
def _distinct_rows(cursor: Cursor) -> Tokens | None:
    """Keep one row for each shape: `VALUES (1, a), (2, a)` has the lineage of `VALUES (1, a)`."""
    if cursor.peek(-1).key in ("=", ",", "+", "."):
        return None  # MySQL's function VALUES(column).
    values = cursor.next()
    rows: dict[tuple[str, ...], Tokens] = {}
    while cursor.at("(") or cursor.take("ROW"):
        row = cursor.group()
        rows.setdefault(shape(row), row)
        has_next_row = cursor.at(",", "(") or cursor.at(",", "ROW")
        if not has_next_row or cursor.peek(2).key == "SELECT":
            break
        cursor.next()
    if not rows:
        return None
    kept = [[*keywords("("), *rewrite(row, cursor.dialect), *keywords(")")] for row in rows.values()]
    return [values, *with_commas(kept)]


@rewrite_at("IN")
def _short_list(cursor: Cursor) -> Tokens | None:
    """Keep one value of a list of constants: `IN (1, 2, 3)` has the lineage of `IN (1)`."""
    if not cursor.at("IN", "(") or cursor.peek(2).kind not in VALUE_KINDS:
        return None
    if cursor.peek(-2).key in ("FOR", "ON", ","):
        return None  # A PIVOT's list names its columns.
    cursor.next()
    values = cursor.group()
    if any(token.kind not in VALUE_KINDS and token.key not in (",", "-") for token in values):
        return None
    return [*keywords("IN ("), values[0], *keywords(")")]


@rewrite_at("TABLE")
def _table_shorthand(cursor: Cursor) -> Tokens | None:
    """`TABLE orders` is a query."""
    opens_query = not cursor.position or cursor.peek(-1).key in ("(", ")", "ALL", "UNION", "EXCEPT", "INTERSECT")
    if not opens_query or cursor.peek(1).kind not in (Kind.WORD, Kind.QUOTED):
        return None
    cursor.next()
    return keywords("SELECT * FROM")


@rewrite_at(".")
def _method_call(cursor: Cursor) -> Tokens | None:
    """In `f(x).g(y)`, sqlglot does not see x as a column. Any operator keeps both operands."""
    if cursor.peek(-1).key not in (")", "]") or cursor.peek(1).kind is not Kind.WORD or cursor.peek(2).key != "(":
        return None
    cursor.position += 3
    if cursor.at(")"):
        return keywords("+ COALESCE ( NULL")
    return keywords("+ COALESCE ( NULL ,")
