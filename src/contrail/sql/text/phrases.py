"""The rewrites that are simple enough to be one line of a table."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Final

from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Kind, Tokens, keywords

Rule = Callable[[Cursor], Tokens | None]
"""Given a cursor at its keyword, consumes some tokens and gives those that replace them. None leaves them alone."""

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
    ("oracle", "INDENT SIZE = _", ""),
    ("oracle", "NO INDENT", ""),
    ("postgres oracle", "XMLPARSE ( CONTENT|DOCUMENT", "$1 ("),
    ("postgres", "USING <|>|<=|>=", ""),
    ("postgres", "SIMILAR _ ESCAPE _", "FROM $2"),
    ("mysql tsql generic", "{ D|T|TS _ }", "$3"),
    ("mysql tsql generic", "{ FN _ () }", "$3 $4"),
    ("oracle", "^ =", "="),
    ("oracle", "SAMPLE BLOCK () SEED ()", ""),
    ("oracle", "SAMPLE BLOCK ()", ""),
    ("bigquery", "|> DISTINCT", "|> SELECT DISTINCT *"),
    ("trino athena", "DESCRIPTOR ()", "NULL"),
    ("trino athena", "=> TABLE ( SELECT|WITH^", "=> ("),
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
    ("duckdb", "( DESCRIBE _ )", "( SELECT * FROM INFORMATION_SCHEMA . COLUMNS )"),
    ("duckdb", "( SUMMARIZE _ )", "( SELECT * FROM INFORMATION_SCHEMA . COLUMNS WHERE EXISTS ( SELECT 1 FROM $3 ) )"),
    ("tsql", "( NOLOCK|READPAST|READUNCOMMITTED|ROWLOCK|TABLOCK|UPDLOCK|HOLDLOCK )", ""),
    ("tsql", "OPTION ()", ""),
    ("tsql", "IDENTITY ()", "NULL"),
    ("tsql", "TRY_PARSE|PARSE (", "CAST ("),
    ("tsql oracle", "USING _ )^", ""),
    ("tsql", "! <|>", "="),
    ("oracle", "XMLCAST (", "CAST ("),
    ("oracle", "TRANSLATE (", "GREATEST ("),
    ("databricks", "? ::", "::"),
    # Here a unit is a string, but sqlglot takes a column in its place, or in that of an origin, for a keyword.
    ("postgres duckdb trino athena spark databricks", "DATE_TRUNC|DATETRUNC|DATE_BIN|TIME_BUCKET (", "GREATEST ("),
    ("duckdb trino athena", "DATE_DIFF|DATEDIFF|DATE_ADD (", "GREATEST ("),
    ("spark databricks", "TRUNC (", "GREATEST ("),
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


def phrase_rules(dialect: str) -> Iterator[tuple[str, Rule]]:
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
