"""Snowflake."""

from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words

SNOWFLAKE: Final = Dialect(
    name="snowflake",
    grammars=(Grammar("snowflake"), Grammar("oracle")),
    phrases=(("AT|BEFORE|CHANGES ()", ""),),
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
    naming_calls={"TO_QUERY": references.local_query},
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
