"""MySQL and MariaDB."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

MYSQL: Final = Dialect(
    name="mysql",
    grammars=(Grammar("mysql", "`"), Grammar("oracle")),
    phrases=(
        *common.SQL_JSON,
        *common.ODBC_ESCAPES,
        common.NAMED_PARTITIONS,
        ("GET_FORMAT ()", "NULL"),
        ("SQL_CALC_FOUND_ROWS|SQL_NO_CACHE|SQL_CACHE|SQL_BUFFER_RESULT|SQL_BIG_RESULT|SQL_SMALL_RESULT", ""),
    ),
    backslash_escapes=True,
    line_comments=(r"--(?![\w(.])", "#"),  # `a--1` is arithmetic.
    executable_comments=True,
    identifier_quotes="`",
    fold_table=str,
    keeps_alias_case=True,
    string_aliases=True,
    digit_starts_names=True,
    temporary_tables_have_schemas=True,
    system_schemas=words("mysql performance_schema sys"),
    has_dual=True,
    select_into="variables",
    do_takes_expressions=True,
    ddl_commits=True,
    index_words=words("KEY INDEX PROJECTION"),
    declared_columns="added",
    alter_repeats_verb=True,
    renames_into_current_schema=True,
    partitions_have_names=True,
    upsert_sees_source_tables=True,
    closing_clauses=("RETURNING", "ORDER", "LIMIT"),
    changes_joined_tables=True,
    pseudo_columns=words("utc_timestamp utc_date utc_time"),
    has_struct_paths=False,
    values_column_name="column_{index}",
)
