"""SQLite."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common

SQLITE: Final = Dialect(
    name="sqlite",
    grammars=(Grammar("sqlite"), Grammar("postgres")),
    phrases=(("UNSIGNED BIG INT", "INT"),),
    rewrites=(common.table_after_in,),
    quoted_names_may_be_strings=True,
    identifier_quotes='"`[',
    keeps_alias_case=True,
    string_aliases=True,
    temporary_schemas=words("temp"),
    system_prefixes=("sqlite_", "pragma_"),
    reserves_system_prefixes=True,
    computed_column_words=("AS",),
    closing_clauses=("RETURNING", "ORDER", "LIMIT"),
    pseudo_columns=words("rowid _rowid_"),
    has_struct_paths=False,
    where_sees_aliases=True,
    implies_recursive=True,
    ctes_look_ahead=True,
    using_keeps_column_order=True,
)
