"""ClickHouse."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

CLICKHOUSE: Final = Dialect(
    name="clickhouse",
    grammars=(Grammar("clickhouse"),),
    phrases=(
        ("WITH TOTALS", ""),
        ("VIEW ( SELECT|WITH^", "("),
        ("ON CLUSTER _", ""),
        ("LIMIT _ , _ BY", "LIMIT $2 BY"),
    ),
    rewrites=(common.table_after_in,),
    backslash_escapes=True,
    dollar_quotes=True,
    line_comments=("--", "# ", "#!"),
    question_mark=r"\?(?![^;]{0,200}?\s:\s)",  # `a ? b : c` is a conditional.
    placeholders=(r"\{\w+\s*:\s*[A-Z][\w(), ']*\}",),  # {day: Date}
    identifier_quotes='"`',
    fold_table=str,
    fold_column=str,
    system_schemas=words("system"),
    computed_column_words=("MATERIALIZED", "ALIAS", "EPHEMERAL"),
    index_words=words("INDEX PROJECTION"),
    index_words_may_be_columns=True,
    declared_columns="by name",
    views_write_to_tables=True,
    create_as_takes_table=True,
    create_takes_empty=True,
    attach_takes_from=True,
    renames_into_current_schema=True,
    partitions_have_names=True,
    rows_may_follow_insert=True,
    closing_clauses=("SETTINGS",),
    reuses_aliases=True,
    aliases_are_global=True,
    first_table_wins=True,
    using_keeps_column_order=True,
    semi_joins_keep_right_columns=True,
)
