"""Trino and Presto."""

from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar
from contrail.sql.dialects import common
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server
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


def _passed_on(arguments: Arguments) -> Reference:
    """`TABLE(crm.system.query(query => '...'))`, which the server behind the catalog `crm` runs."""
    if arguments.has("collection", "index"):
        return references.table(Server(), arguments.text("database", "schema"), arguments.text("collection", "index"))
    return Reference(Server(), sql=arguments.text("query", 0))


def _executed(arguments: Arguments) -> Reference:
    return _passed_on(arguments)._replace(only_runs=True)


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
    naming_calls={"QUERY": _passed_on, "RAW_QUERY": _passed_on, "PROCEDURE": _passed_on, "EXECUTE": _executed},
    unnest_spreads_maps=True,
    table_functions_take_tables=True,
)
