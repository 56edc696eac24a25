"""Rewrite the syntax that sqlglot lacks, misreads or is slow on, into a form with the same lineage."""

from functools import cache
from typing import Final

from contrail.sql.dialects import Dialect, words
from contrail.sql.text.cursor import Cursor, closing, split
from contrail.sql.text.lexer import VALUE_KINDS, Kind, Token, Tokens, keywords, with_commas
from contrail.sql.text.phrases import Rule, phrase_rules

_ALSO_NAMES: Final = words(
    """CACHE CUBE GLOB ILIKE LIMIT LOCK OFFSET PARTITIONED_BY QUALIFY REGEXP RETURNING RLIKE ROLLBACK ROLLUP SAMPLE
    TABLE UNCACHE VALUES WINDOW XOR"""
)
_BEFORE_NAMES: Final = words("SELECT DISTINCT , ( AS WHERE AND OR ON BY WHEN THEN ELSE = <> != < > <= >= + - / ||")
_AFTER_NAMES: Final = words(", ) FROM AS . = <> != < > <= >= + * / || :: IS IN THEN ELSE END AND OR DESC ASC")


def rewrite(tokens: Tokens, dialect: Dialect) -> Tokens:
    rules = _rules(dialect.name)
    cursor = Cursor(tokens, dialect)
    out: Tokens = []
    copied = 0
    for index, token in enumerate(tokens):
        if token.key not in rules or index < copied:
            continue
        for rule in rules[token.key]:
            cursor.position = index
            if (replacement := rule(cursor)) is not None:
                out += tokens[copied:index] + replacement
                copied = cursor.position
                break
    return out + tokens[copied:]


def shape(tokens: Tokens) -> tuple[str, ...]:
    """What is left of an expression without its constants. A placeholder may be a variable, so its name stays."""
    return tuple("" if token.kind in (Kind.STRING, Kind.NUMBER) else token.text for token in tokens)


@cache
def _rules(dialect: str) -> dict[str, list[Rule]]:
    rules: dict[str, list[Rule]] = {}
    for key, rule in phrase_rules(dialect):
        rules.setdefault(key, []).append(rule)
    for dialects, key, rule in _RULES:
        if not dialects or dialect in dialects.split():
            rules.setdefault(key, []).append(rule)
    return rules


def _distinct_rows(cursor: Cursor) -> Tokens | None:
    """Keep one row of VALUES for each shape."""
    if cursor.peek(-1).key in ("=", ",", "+", "."):
        return None
    out = [cursor.next()]
    rows: dict[tuple[str, ...], Tokens] = {}
    while cursor.at("(") or cursor.take("ROW"):
        row = cursor.group()
        rows.setdefault(shape(row), row)
        if not (cursor.at(",", "(") or cursor.at(",", "ROW")) or cursor.peek(2).key == "SELECT":
            break
        cursor.next()
    if not rows:
        return None
    for row in rows.values():
        out += [*keywords(", (" if len(out) > 1 else "("), *rewrite(row, cursor.dialect), *keywords(")")]
    return out


def _short_list(cursor: Cursor) -> Tokens | None:
    """Keep one value of an IN list of constants. A PIVOT's list names its columns, and stays."""
    if not cursor.at("IN", "(") or cursor.peek(2).kind not in VALUE_KINDS or cursor.peek(-2).key in ("FOR", "ON", ","):
        return None
    end = closing(cursor.tokens, cursor.position + 1)
    values = cursor.tokens[cursor.position + 2 : end]
    if any(token.kind not in VALUE_KINDS and token.key not in (",", "-") for token in values):
        return None
    cursor.position = end + 1
    return [*keywords("IN ("), values[0], *keywords(")")]


def _table_in_list(cursor: Cursor) -> Tokens | None:
    """`x IN blocked` looks into a table."""
    cursor.next()
    start = cursor.position
    if cursor.peek().kind not in (Kind.WORD, Kind.QUOTED) or cursor.peek(1).key == "(" or cursor.peek(-3).key == "(":
        return None
    cursor.name()
    return [*keywords("IN ( SELECT NULL FROM"), *cursor.tokens[start : cursor.position], *keywords(")")]


def _table_shorthand(cursor: Cursor) -> Tokens | None:
    """`TABLE orders` is a query."""
    opens_query = not cursor.position or cursor.peek(-1).key in ("(", ")", "ALL", "UNION", "EXCEPT", "INTERSECT")
    if not opens_query or cursor.peek(1).kind not in (Kind.WORD, Kind.QUOTED):
        return None
    cursor.next()
    return keywords("SELECT * FROM")


def _table_argument(cursor: Cursor) -> Tokens | None:
    """BigQuery passes `TABLE orders` to a table function."""
    if cursor.peek(-1).key not in ("(", ",", "=>") or cursor.peek(1).kind is Kind.SYMBOL:
        return None
    cursor.next()
    start = cursor.position
    cursor.name()
    return [*keywords("( SELECT * FROM"), *cursor.tokens[start : cursor.position], *keywords(")")]


def _model_function(cursor: Cursor) -> Tokens | None:
    """BigQuery's `ML.PREDICT(MODEL m, rows)` and its kin pass their rows on. A model is not a table."""
    if cursor.peek(1).key != "." or (cursor.peek(3).key, cursor.peek(4).key) != ("(", "MODEL"):
        return None
    cursor.position += 5
    cursor.name()
    cursor.take(",")
    return keywords("MODEL_FUNCTION (")


def _method_call(cursor: Cursor) -> Tokens | None:
    """In `f(x).g(y)`, sqlglot no longer sees x as a column. Any operator keeps both operands."""
    if cursor.peek(-1).key not in (")", "]") or cursor.peek(1).kind is not Kind.WORD or cursor.peek(2).key != "(":
        return None
    cursor.position += 3
    return keywords("+ COALESCE ( NULL" if cursor.at(")") else "+ COALESCE ( NULL ,")


def _table_hint(cursor: Cursor) -> Tokens | None:
    """T-SQL's `WITH (NOLOCK)` and Spark's `WITH (options)`, which may stand before the alias."""
    if not cursor.at("WITH", "(") or cursor.peek(-1).key == ")":
        return None
    cursor.next()
    cursor.skip()
    return []


def _stream(cursor: Cursor) -> Tokens | None:
    """Databricks reads `STREAM orders` as it reads `orders`."""
    if cursor.peek(-1).key not in ("FROM", "JOIN") or cursor.peek(1).kind is Kind.SYMBOL:
        return None
    cursor.next()
    return None if cursor.key in ("WHERE", "AS", "GROUP", "ORDER", "JOIN", "ON", "LEFT", "INNER") else []


def _search_clauses(cursor: Cursor) -> Tokens | None:
    """SEARCH and CYCLE only add bookkeeping columns to a recursive CTE."""
    is_clause = (
        cursor.peek(1).key in ("DEPTH", "BREADTH") if cursor.at("SEARCH") else cursor.peek(2).key in ("SET", ",")
    )
    if cursor.peek(-1).key != ")" or not is_clause or not _reaches_set(cursor):
        return None
    while cursor.key in ("SEARCH", "CYCLE"):
        cursor.until("SET")
        cursor.position += 2
        cursor.until(",", "SELECT", "CYCLE")
    return []


def _reaches_set(cursor: Cursor) -> bool:
    return any(cursor.peek(ahead).key == "SET" for ahead in range(2, 20))


def _flashback(cursor: Cursor) -> Tokens | None:
    """Oracle's `AS OF TIMESTAMP expression`, which ends where no operator continues it."""
    if not (cursor.take("AS", "OF", "TIMESTAMP") or cursor.take("AS", "OF", "SCN")):
        return None
    while True:
        is_interval = cursor.take("INTERVAL")
        cursor.take_any("TIMESTAMP", "DATE")
        cursor.skip()
        cursor.position += is_interval
        cursor.group()
        if not cursor.take_any("+", "-", "*", "/"):
            return []


def _inline_function(cursor: Cursor) -> Tokens | None:
    """Trino's `WITH FUNCTION f(x) ... RETURN expression` and `WITH SESSION name = value`, before a query."""
    if not cursor.at("WITH", "FUNCTION") and not (cursor.at("WITH", "SESSION") and cursor.peek(3).key in ("=", ".")):
        return None
    cursor.next()
    cursor.until("SELECT", "WITH")
    return []


def _passing(cursor: Cursor) -> Tokens | None:
    """`XMLQUERY('path' PASSING doc)` is an ordinary call."""
    cursor.next()
    arguments = [token._replace(text=",", key=",") if token.key == "PASSING" else token for token in cursor.group()]
    return [*keywords("COALESCE ("), *cursor.fork(arguments).until("RETURNING", "AS"), *keywords(")")]


def _keyword_as_name(cursor: Cursor) -> Tokens | None:
    """sqlglot reserves each dialect's keywords in all of them. Between these neighbours, a word can only be a name."""
    before, following = cursor.peek(-1).key, cursor.peek(1)
    is_call = cursor.at("WINDOW", "(")
    if before not in _BEFORE_NAMES or not (is_call or following.key in _AFTER_NAMES or not following.text):
        return None
    return [Token(Kind.QUOTED, f'"{cursor.dialect.alias(cursor.next().text)}"', "")]


def _with_expression(cursor: Cursor) -> Tokens | None:
    """BigQuery's `WITH(a AS x, b AS y, result)`, as subqueries that each add a variable."""
    if not cursor.at("WITH", "(") or cursor.peek(3).key != "AS":
        return None
    cursor.next()
    *variables, result = split(rewrite(cursor.group(), cursor.dialect))
    source: Tokens = []
    for name, as_, *value in variables:
        source = [
            *keywords("FROM ( SELECT"),
            *value,
            as_,
            name,
            *keywords(", *" * bool(source)),
            *source,
            *keywords(")"),
        ]
    return [*keywords("( SELECT"), *result, *source, *keywords(")")]


def _pipe_step(cursor: Cursor) -> Tokens | None:
    """The pipe operators SET, DROP and RENAME are each a star with a modifier."""
    modifier = {"SET": "REPLACE", "DROP": "EXCEPT", "RENAME": "RENAME"}.get(cursor.peek(1).key)
    if not modifier:
        return None
    cursor.position += 2
    start = cursor.position
    while cursor and cursor.key not in ("|>", ")"):
        cursor.skip()
    items = split(rewrite(cursor.tokens[start : cursor.position], cursor.dialect))
    if modifier == "REPLACE":
        items = [[*item[2:], *keywords("AS"), item[0]] for item in items]
    return [*keywords(f"|> SELECT * {modifier} ("), *with_commas(items), *keywords(")")]


def _path_with_offset(cursor: Cursor) -> Tokens | None:
    """BigQuery's `FROM orders o, o.items i WITH OFFSET` leaves UNNEST unsaid."""
    if cursor.peek(1).kind is Kind.SYMBOL or cursor.peek(2).key != ".":
        return None
    start = cursor.position
    cursor.position += 2
    while cursor.take("."):
        cursor.next()
    alias_length = 2 if cursor.key == "AS" else cursor.key != "WITH"
    if (cursor.peek(alias_length).key, cursor.peek(alias_length + 1).key) != ("WITH", "OFFSET"):
        return None
    joiner, *path = cursor.tokens[start : cursor.position]
    return [joiner, *keywords("UNNEST ("), *path, *keywords(")")]


def _named_table_argument(cursor: Cursor) -> Tokens | None:
    """Trino passes `input => TABLE(orders)` to a table function."""
    if not cursor.take("=>", "TABLE") or not cursor.at("("):
        return None
    return [*keywords("=> ( SELECT * FROM"), *cursor.group(), *keywords(")")]


_RULES: Final[tuple[tuple[str, str, Rule], ...]] = (
    *(("", word, _keyword_as_name) for word in _ALSO_NAMES),
    ("bigquery", "WITH", _with_expression),
    ("bigquery spark databricks", "|>", _pipe_step),
    ("bigquery", "JOIN", _path_with_offset),
    ("bigquery", ",", _path_with_offset),
    ("trino athena", "=>", _named_table_argument),
    ("", "VALUES", _distinct_rows),
    ("", "IN", _short_list),
    ("clickhouse sqlite", "IN", _table_in_list),
    ("bigquery", "TABLE", _table_argument),
    ("bigquery", "ML", _model_function),
    ("", "TABLE", _table_shorthand),
    ("", ".", _method_call),
    ("tsql spark databricks", "WITH", _table_hint),
    ("databricks", "STREAM", _stream),
    ("postgres oracle", "SEARCH", _search_clauses),
    ("postgres oracle", "CYCLE", _search_clauses),
    ("oracle", "AS", _flashback),
    ("trino athena", "WITH", _inline_function),
    ("oracle", "XMLQUERY", _passing),
    ("oracle", "XMLEXISTS", _passing),
)
