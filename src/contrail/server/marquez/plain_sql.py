"""Queries over lists of ids, straight on the driver: SQLAlchemy would add half as much again to their time."""

import contextlib
import re
from collections.abc import Collection
from typing import Any

from sqlalchemy.exc import DBAPIError

from contrail.store.database.db import Db

_POSTGRES = {
    "keys": "(SELECT CAST(%(keys)s AS bigint[]))",
    "each": "unnest",
    "items": "items (value)",
    "list_of": "array_agg",
    "length": "cardinality",
    "no_list": "CAST(NULL AS bigint[])",
}
_SQLITE = {
    "keys": ":keys",
    "each": "json_each",
    "items": "items",
    "list_of": "json_group_array",
    "length": "json_array_length",
    "no_list": "NULL",
}
_JOIN = re.compile(r"(?:CROSS|(LEFT)) JOIN (\w+) AS (\w+) ON \(([^()]*)\)")
_LATERAL = r"\1 JOIN LATERAL (SELECT * FROM \2 AS \3 WHERE \4 LIMIT (SELECT CAST(NULL AS bigint))) AS \3 ON TRUE"


class Query:
    """SQL as SQLite reads it, but for the words in braces: a list is JSON there, and an array in PostgreSQL.

    `{keys}` is the list that `rows` is given, `{each}(LIST) AS {items}` is a table with the column `value`, and `:name`
    is a whole number. `CROSS JOIN t AS a ON (...)` and `LEFT JOIN t AS a ON (...)` probe an index for each row.
    """

    def __init__(self, sql: str) -> None:
        self._sqlite = sql.format_map(_SQLITE)
        # PostgreSQL plans anew for each call while its values promise a cheaper plan, and planning takes longer than
        # these queries do. A subquery hides a value from the planner, which so keeps one plan.
        sql = re.sub(r":(\w+)", r"(SELECT CAST(%(\1)s AS bigint))", sql.replace("%", "%%"))
        # That plan must suit tables that have grown since. A limit that the planner cannot see, and which is none,
        # leaves it no other way to join, and makes it prefer a plain index scan to a bitmap.
        self._postgres = _JOIN.sub(_LATERAL, sql).format_map(_POSTGRES)

    def rows(self, db: Db, keys: Collection[int], **numbers: int) -> list[tuple[Any, ...]]:
        if not keys:
            return []
        listed = ",".join(map(str, keys))
        sql, listed = (self._sqlite, f"[{listed}]") if db.is_sqlite else (self._postgres, f"{{{listed}}}")
        driver: Any = db.connection.dialect.dbapi
        try:
            with contextlib.closing(db.connection.connection.cursor()) as cursor:
                cursor.execute(sql, {"keys": listed, **numbers})
                return list(cursor.fetchall())
        except driver.Error as error:
            raise DBAPIError(sql, None, error) from error  # by this the store knows that it is unavailable
