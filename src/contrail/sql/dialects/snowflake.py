"""Snowflake."""

from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Tokens, keywords
from contrail.sql.text.rewrites import rewrite_at


@rewrite_at("TABLE")
def _table_argument(cursor: Cursor) -> Tokens | None:
    """`input_data => TABLE(orders)` passes a table, or a query, to a function."""
    if cursor.peek(-1).key != "=>" or not cursor.take("TABLE") or not cursor.at("("):
        return None
    if cursor.at_query():
        return []
    return [*keywords("( SELECT * FROM"), *cursor.group(), *keywords(")")]


SNOWFLAKE: Final = Dialect(
    name="snowflake",
    grammars=(Grammar("snowflake"), Grammar("oracle")),
    phrases=(("AT|BEFORE|CHANGES ()", ""),),
    rewrites=(_table_argument,),
    client_commands=r"!(?:set|print|define|spool|exit|quit)\b",  # SnowSQL's.
    backslash_escapes=True,
    dollar_quotes=True,
    line_comments=("--", "//"),
    ampersand_templates=True,
    variable_sign="$",
    marks_variables=True,
    fold_table=str.upper,
    fold_column=str.upper,
    quotes_keep_case=True,
    default_schema="PUBLIC",
    temporary_tables_have_schemas=True,
    system_database="snowflake",
    has_dual=True,
    naming_calls={"TO_QUERY": references.local_query, "SEMANTIC_VIEW": references.unknown_tables},
    has_stages=True,
    statement_chains=True,
    has_declare_section=True,
    unquoted_blocks=True,
    select_into="variables",
    using_takes_brackets=True,
    ddl_commits=True,
    set_defines="variable",
    has_streams=True,
    renames_into_current_schema=True,
    pseudo_columns=words("level sqlrowcount sqlcode sqlerrm sqlstate sqlid"),
    reuses_aliases=True,
    implies_recursive=True,
    table_function_names={"explode": "flatten"},
    pivot_names_keep_quotes=True,
)
