"""Trino and Presto."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar
from contrail.sql.dialects import common
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.text.rewrites import rewrite_at


@rewrite_at("=>")
def _named_table_argument(cursor: Cursor) -> Tokens | None:
    """`input => TABLE(orders)` passes a table to a table function."""
    if not cursor.take("=>", "TABLE") or not cursor.at("("):
        return None
    return [*keywords("=> ( SELECT * FROM"), *cursor.group(), *keywords(")")]


@rewrite_at("WITH")
def _inline_function(cursor: Cursor) -> Tokens | None:
    """`WITH FUNCTION f(x) ... RETURN expression` and `WITH SESSION name = value`, before a query."""
    is_setting = cursor.at("WITH", "SESSION") and cursor.peek(3).key in ("=", ".")
    if not is_setting and not cursor.at("WITH", "FUNCTION"):
        return None
    cursor.next()
    cursor.until("SELECT", "WITH")
    return []


TRINO: Final = Dialect(
    name="trino",
    grammars=(Grammar("trino"), Grammar("postgres")),
    phrases=(
        *common.SQL_JSON,
        common.TRUNCATION_UNITS,
        common.ARITHMETIC_UNITS,
        ("DESCRIPTOR ()", "NULL"),
        ("=> TABLE ( SELECT|WITH^", "=> ("),
    ),
    rewrites=(_named_table_argument, _inline_function),
    dollar_quotes=True,
    system_database="system",
    unnest_spreads_maps=True,
    table_functions_take_tables=True,
)
