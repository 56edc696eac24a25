"""The foreign keys that refer to a MySQL table, from any database of its server."""

from collections.abc import Callable
from contextlib import suppress

from contrail.capture.databases.base import ForeignKey

MAX_SEARCHED_TABLES = 3_000
"""To find the keys in other databases, MariaDB opens each of their tables."""

Ask = Callable[[list[str], object], list[list[list[str]]]]

_OTHER_DATABASES = "NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys', %(schema)s)"
_OTHER_TABLES = f"SELECT count(*), version() FROM information_schema.tables WHERE table_schema {_OTHER_DATABASES}"
_DATABASES_WITH_KEYS = f"""
SELECT DISTINCT constraint_schema FROM information_schema.referential_constraints
WHERE constraint_schema {_OTHER_DATABASES} AND unique_constraint_schema = %(schema)s
"""
_KEYS = """
SELECT k.table_name, k.column_name, k.referenced_column_name, r.update_rule, r.delete_rule
FROM information_schema.referential_constraints r JOIN information_schema.key_column_usage k
ON k.constraint_name = r.constraint_name AND k.table_name = r.table_name
WHERE r.constraint_schema = %s AND k.table_schema = %s
AND k.referenced_table_schema = %s AND k.referenced_table_name = %s
"""


class Keys:
    def __init__(self) -> None:
        self._referring: dict[str, list[str] | None] = {}
        """For each database, the others that have keys to it. None where they could not be searched."""

    def to(self, schema: str, table: str, ask: Ask) -> tuple[list[ForeignKey], bool]:
        """The keys, and whether every database was searched."""
        if schema not in self._referring:
            self._referring[schema] = _referring_to(schema, ask)
        others = self._referring[schema]
        keys = []
        for database in (schema, *(others or ())):
            rows = ask([_KEYS], (database, database, schema, table))[0]
            keys += [ForeignKey((database, child), *rest) for child, *rest in rows]
        return keys, others is not None


def _referring_to(schema: str, ask: Ask) -> list[str] | None:
    with suppress(Exception):  # such as our time limit
        count, version = ask([_OTHER_TABLES], {"schema": schema})[0][0]
        if int(count) <= MAX_SEARCHED_TABLES or "MariaDB" not in version:
            return [row[0] for row in ask([_DATABASES_WITH_KEYS], {"schema": schema})[0]]
    return None
