"""Spark SQL."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialect import Grammar, words
from contrail.sql.dialects import common
from contrail.sql.dialects.hive import HIVE

SPARK: Final = replace(
    HIVE,
    name="spark",
    grammars=(Grammar("spark", "`"), Grammar("databricks", "`")),
    phrases=(
        common.TRUNCATION_UNITS,
        ("TRUNC (", "GREATEST ("),
        ("> > >", "+"),
        ("FOR SYSTEM_VERSION AS OF _", ""),
        ("FROM|JOIN STREAM ( _ )", "$1 $4"),
        ("FROM|JOIN STREAM ( _ . _ )", "$1 $4 . $6"),
        ("FROM|JOIN STREAM ( _ . _ . _ )", "$1 $4 . $6 . $8"),
    ),
    rewrites=(common.pipe_step, common.table_hint),
    raw_strings=True,
    nested_comments=True,
    table_versions=True,
    temporary_schemas=words("global_temp"),
    temporary_tables_have_schemas=False,
    path_formats=words("parquet csv json orc avro text delta binaryfile"),
    rename_statement_keeps_schema=True,
    restores_tables=True,
    pseudo_columns=words("_metadata grouping__id"),
    reuses_aliases=True,
    table_functions_take_tables=True,
    time_window_functions=words("window session_window"),
    values_column_name="col{number}",
    pivot_drops_single_alias=True,
)
