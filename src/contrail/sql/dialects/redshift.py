"""Amazon Redshift."""

from dataclasses import replace
from typing import Final

from contrail.sql.dialect import Grammar, words
from contrail.sql.dialects.postgres import POSTGRES_FAMILY

REDSHIFT: Final = replace(
    POSTGRES_FAMILY,
    name="redshift",
    grammars=(Grammar("redshift"), Grammar("postgres"), Grammar("snowflake")),
    phrases=(("UNPIVOT _ . _ AS _ AT _", "UNNEST ( $2 . $4 ) AS UNPIVOTED ( $6 , $8 )"),),
    backslash_escapes=True,
    hash_starts_names=True,
    system_schemas=words("pg_catalog pg_internal"),
    system_prefixes=("pg_", "stl_", "stv_", "svl_", "svv_", "svcs_", "sys_query", "sys_load"),
    target_may_repeat_in_from=True,
    alias_hides_target=True,
    pseudo_columns=words("sysdate user current_user_id sqlerrm sqlstate"),
    reuses_aliases=True,
    from_takes_paths=True,
)
