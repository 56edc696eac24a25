"""Amazon Athena, whose queries are Trino's and whose DDL is Hive's."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialect import Grammar
from contrail.sql.dialects.trino import TRINO

ATHENA: Final = replace(
    TRINO,
    name="athena",
    grammars=(Grammar("trino"), Grammar("hive", "`")),
    dollar_quotes=False,
    identifier_quotes='"`',
    system_database=None,
)
