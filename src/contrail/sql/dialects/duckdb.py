"""DuckDB."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

DUCKDB: Final = Dialect(
    name="duckdb",
    grammars=(Grammar("duckdb"), Grammar("postgres")),
    phrases=(
        common.TRUNCATION_UNITS,
        common.ARITHMETIC_UNITS,
        ("USING SAMPLE _ %|PERCENT|ROWS", ""),
        # Both give facts about columns, but only SUMMARIZE reads the table's rows.
        ("( DESCRIBE _ )", "( SELECT * FROM INFORMATION_SCHEMA . COLUMNS )"),
        ("( SUMMARIZE _ )", "( SELECT * FROM INFORMATION_SCHEMA . COLUMNS WHERE EXISTS ( SELECT 1 FROM $3 ) )"),
    ),
    dollar_quotes=True,
    nested_comments=True,
    variable_sign=None,
    marks_variables=True,
    keeps_alias_case=True,
    temporary_schemas=words("temp"),
    system_database="system",
    system_schemas=words("pg_catalog"),
    system_prefixes=("sqlite_", "duckdb_", "pragma_", "pg_"),
    file_endings=(".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".avro"),
    computed_column_words=("AS",),
    pseudo_columns=words("rowid"),
    has_row_values=True,
    reuses_aliases=True,
    recursion_schema="recurring",
    subqueries_are_lateral=True,
    using_keeps_column_order=True,
    unnest_names_column="always",
    chains_functions=True,
    unnest_spreads_structs=True,
    repeats_over_columns=True,
    values_column_name="col{index}",
)
