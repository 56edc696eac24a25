"""Rewrite the syntax that sqlglot lacks, misreads or is slow on, into a form with the same lineage."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Final

from contrail.sql.dialects import Dialect
from contrail.sql.text.cursor import Cursor, closing
from contrail.sql.text.lexer import Kind, Tokens, keywords

Rule = Callable[[Cursor], Tokens | None]
"""Given a cursor at its keyword, consumes some tokens and gives those that replace them. None leaves them alone."""

_CONSTANT_KINDS: Final = (Kind.STRING, Kind.NUMBER, Kind.PLACEHOLDER, Kind.TEMPLATE)
_SQL_JSON: Final = "postgres mysql oracle trino athena tsql generic"
_UNITS: Final = "YEAR|YEARS|MONTH|MONTHS|DAY|DAYS|HOUR|HOURS|MINUTE|MINUTES|SECOND|SECONDS"

# The dialects, a pattern, and its replacement. In a pattern, `a|b` is either keyword, `_` any name or value, `()` a
# bracketed group, and a final `^` keeps that token. In a replacement, `$2` is the pattern's second item.
_PHRASES: Final = (
    (_SQL_JSON, "NULL|ERROR|ABSENT|TRUE|FALSE ON EMPTY|ERROR|NULL )|,|RETURNING|NULL|ERROR|DEFAULT^", ""),
    (_SQL_JSON, "DEFAULT _ ON EMPTY|ERROR", ""),
    (_SQL_JSON, "EXISTS PATH", "PATH"),
    (_SQL_JSON, "WITH|WITHOUT WRAPPER", ""),
    (_SQL_JSON, "WITH|WITHOUT ARRAY|CONDITIONAL WRAPPER", ""),
    (_SQL_JSON, "RETURNING _ )|NULL|ERROR|DEFAULT|WITH^", ""),
    (_SQL_JSON, "RETURNING _ () )|NULL|ERROR|DEFAULT|WITH^", ""),
    ("oracle mysql", "PARTITION|SUBPARTITION ()", ""),
    ("snowflake", "AT|BEFORE|CHANGES ()", ""),
    ("clickhouse", "WITH TOTALS", ""),
    ("postgres oracle", "AT LOCAL", ""),
    ("postgres oracle", "XMLSERIALIZE ( CONTENT|DOCUMENT", "CAST ("),
    ("postgres oracle", "XMLPARSE ( CONTENT|DOCUMENT", "$1 ("),
    ("postgres", "USING <|>|<=|>=", ""),
    ("postgres", "USING () AS _", "$1 $2"),
    ("postgres", "< <=", "<"),
    ("postgres", "> >=", ">"),
    ("postgres", "< # >", "+"),
    ("postgres", "% >", "+"),
    ("postgres", "< %", "+"),
    ("redshift", "UNPIVOT _ . _ AS _ AT _", "UNNEST ( $2 . $4 ) AS UNPIVOTED ( $6 , $8 )"),
    ("mysql", "GET_FORMAT ()", "NULL"),
    ("mysql", "SQL_CALC_FOUND_ROWS|SQL_NO_CACHE|SQL_CACHE|SQL_BUFFER_RESULT|SQL_BIG_RESULT|SQL_SMALL_RESULT", ""),
    ("postgres", "ONLY ( _ )", "$3"),
    ("tsql", "WITH XMLNAMESPACES () ,", "WITH"),
    ("tsql", "WITH XMLNAMESPACES ()", ""),
    ("tsql", "OPENROWSET ( BULK", "READ_TEXT ("),
    ("clickhouse", "VIEW ( SELECT|WITH^", "("),
    ("clickhouse", "ON CLUSTER _", ""),
    ("duckdb", "( DESCRIBE|SUMMARIZE _ )", "( SELECT * FROM INFORMATION_SCHEMA . COLUMNS )"),
    ("tsql", "( NOLOCK|READPAST|READUNCOMMITTED|ROWLOCK|TABLOCK|UPDLOCK|HOLDLOCK )", ""),
    ("tsql", "OPTION ()", ""),
    ("tsql", "IDENTITY ()", "NULL"),
    ("tsql", "TRY_PARSE|PARSE (", "CAST ("),
    ("tsql oracle", "USING _ )^", ""),
    ("tsql", "! <|>", "="),
    ("oracle", "XMLCAST (", "CAST ("),
    ("oracle", "MULTISET (", "("),
    ("oracle", "VERSIONS BETWEEN SCN|TIMESTAMP _ AND _", ""),
    ("oracle", "PARTITION|SUBPARTITION FOR ()", ""),
    ("oracle", "PARTITION BY () LEFT|RIGHT^", ""),
    ("oracle", "MEMBER OF", "="),
    ("spark databricks", "> > >", "+"),
    ("spark databricks", "FOR SYSTEM_VERSION AS OF _", ""),
    ("spark databricks", "FROM|JOIN STREAM ( _ )", "$1 $4"),
    ("spark databricks", "FROM|JOIN STREAM ( _ . _ )", "$1 $4 . $6"),
    ("spark databricks", "FROM|JOIN STREAM ( _ . _ . _ )", "$1 $4 . $6 . $8"),
    ("clickhouse", "LIMIT _ , _ BY", "LIMIT $2 BY"),
    ("duckdb", "USING SAMPLE _ %|PERCENT|ROWS", ""),
    ("tsql", "FOR SYSTEM_TIME ALL", ""),
    ("sqlite", "UNSIGNED BIG INT", "INT"),
    ("generic", "CURRENT DATE|TIME|TIMESTAMP|SCHEMA|USER", "CURRENT_DATE"),
    ("generic", "WITH UR|CS|RS|RR $", ""),
    ("generic", "FOR READ|FETCH ONLY", ""),
    ("generic", "OPTIMIZE FOR _ ROW|ROWS", ""),
    ("generic", f"+|- _ {_UNITS}", "$1 $2"),
)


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
    for key, rule in _phrase_rules(dialect):
        rules.setdefault(key, []).append(rule)
    for dialects, key, rule in _RULES:
        if not dialects or dialect in dialects.split():
            rules.setdefault(key, []).append(rule)
    return rules


def _phrase_rules(dialect: str) -> Iterator[tuple[str, Rule]]:
    for dialects, pattern, replacement in _PHRASES:
        if dialect in dialects.split():
            for key in pattern.split()[0].split("|"):
                yield key, partial(_replace_phrase, pattern.split(), replacement.split())


def _replace_phrase(pattern: list[str], replacement: list[str], cursor: Cursor) -> Tokens | None:
    matched: list[Tokens] = []
    for item in pattern:
        start, wanted = cursor.position, item.rstrip("^")
        if wanted == "$":
            fits = not cursor
        elif wanted == "_":
            fits = cursor.peek().kind is not Kind.SYMBOL
        else:
            fits = cursor.key in (("(",) if wanted == "()" else wanted.split("|"))
        if not fits:
            return None
        if wanted == "()":
            cursor.skip()
        elif wanted == item:
            cursor.next()
        matched.append(cursor.tokens[start : cursor.position])
    return [
        token for word in replacement for token in (matched[int(word[1:]) - 1] if word[0] == "$" else keywords(word))
    ]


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
    if (
        not cursor.at("IN", "(")
        or cursor.peek(2).kind not in _CONSTANT_KINDS
        or cursor.peek(-2).key in ("FOR", "ON", ",")
    ):
        return None
    end = closing(cursor.tokens, cursor.position + 1)
    values = cursor.tokens[cursor.position + 2 : end]
    if any(token.kind not in _CONSTANT_KINDS and token.key not in (",", "-") for token in values):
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
    """Trino's `WITH FUNCTION f(x) ... RETURN expression`, before a query."""
    if not cursor.at("WITH", "FUNCTION"):
        return None
    cursor.next()
    cursor.until("SELECT", "WITH")
    return []


def _passing(cursor: Cursor) -> Tokens | None:
    """`XMLQUERY('path' PASSING doc)` is an ordinary call."""
    cursor.next()
    arguments = [token._replace(text=",", key=",") if token.key == "PASSING" else token for token in cursor.group()]
    return [*keywords("COALESCE ("), *cursor.fork(arguments).until("RETURNING", "AS"), *keywords(")")]


_RULES: Final[tuple[tuple[str, str, Rule], ...]] = (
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
