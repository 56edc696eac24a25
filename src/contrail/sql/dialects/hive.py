"""Apache Hive."""

from typing import Final

from contrail.sql.dialect import Dialect, Grammar, words

HIVE: Final = Dialect(
    name="hive",
    grammars=(Grammar("hive", "`"), Grammar("databricks", "`")),
    backslash_escapes=True,
    identifier_quotes="`",
    digit_starts_names=True,
    temporary_tables_have_schemas=True,
    set_defines="substitution",
    pseudo_columns=words("input__file__name grouping__id"),
    implicit_names="casts and generators",
)
