"""PostgreSQL."""

from dataclasses import replace
from typing import Final

from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import server_in


def _dblink_exec(arguments: Arguments) -> Reference:
    return common.dblink(arguments)._replace(only_runs=True)


def _dblink_open(arguments: Arguments) -> Reference:
    """`dblink_open(connection, cursor, sql)`. Its rows are fetched by another call."""
    if not arguments.has(2) or arguments.sql(2).upper() in ("TRUE", "FALSE"):
        return Reference(server_in(common.UNNAMED_LINK, "postgres"), sql=arguments.text(1), only_runs=True)
    return Reference(server_in(arguments.text(0), "postgres"), sql=arguments.text(2), only_runs=True)


def _dblink_connect(arguments: Arguments) -> Reference:
    link = arguments.text(0) if arguments.has(1) else common.UNNAMED_LINK
    server = server_in(arguments.text(1, 0), "postgres")
    return Reference(server._replace(link=link or ""), defines_link=True)


def _connectby(arguments: Arguments) -> Reference:
    """`connectby(table, key, parent, ...)` gives a row's key, its parent's, and their place in the tree."""
    name, key, parent = map(arguments.text, range(3))
    return Reference(sql=name and key and parent and f"SELECT {key}, {parent}, 0, {key} || '~', 0 FROM {name}")


def _import_from_s3(arguments: Arguments) -> Reference:
    name = arguments.text(0)
    return Reference(sql=name and f"COPY {name} FROM :file", only_runs=True)


def _export_to_s3(arguments: Arguments) -> Reference:
    query = arguments.text(0)
    return Reference(sql=query and f"COPY ({query}) TO :file", only_runs=True)


_AS_XML: Final = ("XML", "XML_AND_XMLSCHEMA")
_NAMING_CALLS: Final = {
    "DBLINK": common.dblink,
    "DBLINK_EXEC": _dblink_exec,
    "DBLINK_SEND_QUERY": _dblink_exec,
    "DBLINK_OPEN": _dblink_open,
    "DBLINK_CONNECT": _dblink_connect,
    "DBLINK_CONNECT_U": _dblink_connect,
    "CONNECTBY": _connectby,
    "TS_STAT": references.local_query,
    "TABLE_IMPORT_FROM_S3": _import_from_s3,
    "QUERY_EXPORT_TO_S3": _export_to_s3,
    **{f"QUERY_TO_{form}": references.local_query for form in _AS_XML},
    **{f"TABLE_TO_{form}": references.local_table for form in _AS_XML},
    **{f"{whole}_TO_{form}": references.unknown_tables for whole in ("SCHEMA", "DATABASE") for form in _AS_XML},
}

POSTGRES_FAMILY: Final = Dialect(
    name="postgres",
    grammars=(Grammar("postgres"), Grammar("duckdb")),
    dollar_quotes=True,
    nested_comments=True,
    variable_sign=None,
    has_declare_section=True,
    allows_empty_search_path=True,
    inserts_may_stop_early=True,
    implicit_names="casts and functions",
)
"""What PostgreSQL has in common with the databases that were forked from it."""

POSTGRES: Final = replace(
    POSTGRES_FAMILY,
    phrases=(
        *common.SQL_JSON,
        *common.SQL_XML,
        common.AT_LOCAL,
        common.TRUNCATION_UNITS,
        ("USING <|>|<=|>=", ""),
        ("USING () AS _", "$1 $2"),
        ("SIMILAR _ ESCAPE _", "FROM $2"),
        ("ONLY ( _ )", "$3"),
        # Any operator has the lineage of any other.
        ("< <=", "<"),
        ("> >=", ">"),
        ("< # >", "+"),
        ("% >", "+"),
        ("< %", "+"),
        ("< @ >", "+"),
        ("< < |", "+"),
        ("& & &", "+"),
        ("~|# =", "+"),
        ("BIT VARYING", "VARCHAR"),
        ("NATIONAL CHARACTER|CHAR", "$2"),
        ("PASSING BY REF|VALUE", "PASSING"),
        ("XMLEXISTS ( _ PASSING BY REF|VALUE", "COALESCE ("),
        ("XMLEXISTS ( _ PASSING", "COALESCE ("),
    ),
    rewrites=(common.search_clauses, common.unit_first),
    question_mark=r"(?<!@)\?(?!\s*['%$]|&|\|(?!\|))",  # The JSON operators are spelt with question marks too.
    placeholders=(r"(?<![:\w]):'\w+'",),  # psql's :'name'
    quotes_keep_case=True,
    usual_schema="public",
    naming_calls=_NAMING_CALLS,
    temporary_schemas=words("pg_temp"),
    system_schemas=words("pg_catalog pg_toast"),
    system_prefixes=("pg_",),
    trigger_body="in a function",
    has_rules=True,
    alter_repeats_verb=True,
    pseudo_columns=words(
        """ctid xmin xmax tableoid user current_role sqlerrm sqlstate tg_op tg_name tg_when tg_level tg_relid tg_relname
        tg_table_name tg_table_schema tg_nargs tg_argv"""
    ),
    has_struct_paths=False,
    has_row_values=True,
    unnest_names_column="without alias",
    alias_names_single_column=True,
    subqueries_keep_names=True,
)
