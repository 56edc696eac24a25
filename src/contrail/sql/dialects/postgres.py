"""PostgreSQL."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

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
    ),
    rewrites=(common.search_clauses,),
    question_mark=r"(?<!@)\?(?!\s*['%$]|&|\|(?!\|))",  # The JSON operators are spelt with question marks too.
    placeholders=(r"(?<![:\w]):'\w+'",),  # psql's :'name'
    quotes_keep_case=True,
    usual_schema="public",
    temporary_schemas=words("pg_temp"),
    system_schemas=words("pg_catalog pg_toast"),
    system_prefixes=("pg_",),
    trigger_body="in a function",
    has_rules=True,
    alter_repeats_verb=True,
    pseudo_columns=words("ctid xmin xmax tableoid user current_role sqlerrm sqlstate"),
    has_struct_paths=False,
    has_row_values=True,
    unnest_names_column="without alias",
    alias_names_single_column=True,
    subqueries_keep_names=True,
)
