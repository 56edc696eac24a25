"""DuckDB."""

from functools import partial
from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server, server_in
from contrail.sql.text.cursor import is_templated


def _postgres_scan(arguments: Arguments) -> Reference:
    return references.table(server_in(arguments.text(0), "postgres"), arguments.text(1), arguments.text(2))


def _mysql_scan(arguments: Arguments) -> Reference:
    return references.table(server_in(arguments.text(0), "mysql"), arguments.text(1), arguments.text(2))


def _sqlite_scan(arguments: Arguments) -> Reference:
    path = arguments.text(0) or ""
    return references.table(Server("sqlite", "" if is_templated(path) else path), arguments.text(1))


def _passed_on(client: str, only_runs: bool, arguments: Arguments) -> Reference:
    """`postgres_query('crm', sql)`, where `crm` is attached."""
    return Reference(server_in(arguments.text(0), client), sql=arguments.text(1), only_runs=only_runs)


def _query_table(arguments: Arguments) -> Reference:
    names = arguments.texts(0)
    if not all(names):
        return Reference()
    union = " UNION ALL BY NAME " if arguments.sql(1).upper() == "TRUE" else " UNION ALL "
    return Reference(sql=union.join(f"SELECT * FROM {_as_table(name or '')}" for name in names))


def _as_table(name: str) -> str:
    """The string may also hold a path."""
    is_file = "/" in name or name.lower().endswith(_FILE_ENDINGS)
    return "'" + name.replace("'", "''") + "'" if is_file else name


_FILE_ENDINGS: Final = (".parquet", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx", ".avro")
_ATTACHED: Final = ("postgres", "mysql", "sqlite")
_NAMING_CALLS: Final[dict[str, references.Referrer]] = {
    "POSTGRES_SCAN": _postgres_scan,
    "POSTGRES_SCAN_PUSHDOWN": _postgres_scan,
    "MYSQL_SCAN": _mysql_scan,
    "SQLITE_SCAN": _sqlite_scan,
    "QUERY": references.local_query,
    "QUERY_TABLE": _query_table,
    **{f"{client.upper()}_QUERY": partial(_passed_on, client, False) for client in _ATTACHED},
    **{f"{client.upper()}_EXECUTE": partial(_passed_on, client, True) for client in _ATTACHED},
}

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
    naming_calls=_NAMING_CALLS,
    system_schemas=words("pg_catalog"),
    system_prefixes=("sqlite_", "duckdb_", "pragma_", "pg_"),
    file_endings=_FILE_ENDINGS,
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
