"""Generic SQL, for a script whose dialect is unknown, and the dialects of which only the grammar is known."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

_UNITS: Final = "YEAR|YEARS|MONTH|MONTHS|DAY|DAYS|HOUR|HOURS|MINUTE|MINUTES|SECOND|SECONDS"


_BASE: Final = Dialect(
    name="generic",
    grammars=(
        Grammar(""),
        Grammar("postgres"),
        Grammar("snowflake"),
        Grammar("mysql", "`"),
        Grammar("tsql"),
        Grammar("oracle"),
    ),
    dollar_quotes=True,
    identifier_quotes='"`',
)

# It accepts whatever some dialect writes, wherever that cannot be mistaken for something else.
GENERIC: Final = replace(
    _BASE,
    phrases=(
        *common.SQL_JSON,
        *common.ODBC_ESCAPES,
        # These are Db2's.
        ("CURRENT DATE|TIME|TIMESTAMP|SCHEMA|USER", "CURRENT_DATE"),
        ("WITH UR|CS|RS|RR $", ""),
        ("FOR READ|FETCH ONLY", ""),
        ("OPTIMIZE FOR _ ROW|ROWS", ""),
        (f"+|- _ {_UNITS}", "$1 $2"),
    ),
    rewrites=(common.unit_first,),
    q_quotes=True,
    naming_calls={"DBLINK": common.dblink, "OPENQUERY": common.linked_query, "EXTERNAL_QUERY": common.linked_query},
    quoted_names_may_be_strings=True,
    hash_starts_names=True,
    temporary_schemas=words("session"),
    system_schemas=words("pg_catalog sysibm syscat"),
    system_prefixes=("sqlite_", "pg_"),
    has_dual=True,
    batch_separators=words("GO /"),
    insert_alias_needs_as=False,
    closing_clauses=("RETURNING", "ORDER", "LIMIT"),
    target_may_repeat_in_from=True,
    pseudo_columns=words("rownum sysdate"),
    where_sees_aliases=True,
    implies_recursive=True,
)


def from_grammar(name: str) -> Dialect:
    """A dialect that sqlglot can parse, and of which little else is known."""
    return replace(_BASE, name=name, grammars=(Grammar(name), *_BASE.grammars), reuses_aliases=True)


GRAMMAR_ONLY: Final = {name: from_grammar(name) for name in ("dremio", "drill", "druid", "exasol", "solr", "tableau")}
