"""Redshift: its `SVV` views, and `SYS_QUERY_HISTORY`. `postgres.py` connects to it.

Each query reads one view, since Redshift cannot join those of its leader node with the others.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timezone
from typing import Any

from contrail.capture.databases.base import Database
from contrail.capture.databases.postgres import LABEL
from contrail.scan.sources.database.server import (
    MOST_STATEMENTS,
    History,
    NoHistoryError,
    PastStatement,
    Relation,
    Rows,
    Server,
    Track,
    relations_from,
    rows_of,
)

_OF_USERS = "table_catalog = current_database() AND table_schema !~ '^(pg_|information_schema$|catalog_history$)'"
_TABLES = f"SELECT table_schema, table_name, remarks FROM svv_tables WHERE {_OF_USERS} AND table_name !~ '^mv_tbl__'"
_COLUMNS = f"""
SELECT table_schema, table_name, column_name, data_type, remarks FROM svv_columns WHERE {_OF_USERS}
ORDER BY ordinal_position"""
_VIEWS = (
    "SELECT schemaname::text, viewname::text, definition FROM pg_views WHERE schemaname !~ '^(pg_|information_schema$)'"
)
_MATERIALIZED = re.compile(r"\s*CREATE\s+MATERIALIZED\b", re.IGNORECASE)

_USERS = """
SELECT user_id, user_name, superuser OR syslog_access = 'UNRESTRICTED' AS sees_all, user_name = current_user
FROM svv_user_info"""
_MAY_MONITOR = """
SELECT 1 FROM svv_user_grants WHERE user_name = current_user AND role_name IN ('sys:monitor', 'sys:operator')"""
_SYSTEM_USER_ID = 1
_CHARACTERS_LISTED = 3900
"""`query_text` is cut at 4,000. The whole of a longer one is in `SYS_QUERY_TEXT`."""
_STATEMENTS = f"""
SELECT user_id, trim(database_name), query_text, max(query_id) FROM sys_query_history
WHERE status = 'success' AND user_id <> {_SYSTEM_USER_ID} AND start_time >= '{{:%Y-%m-%d %H:%M:%S}}'
GROUP BY 1, 2, 3, CASE WHEN octet_length(query_text) >= {_CHARACTERS_LISTED} THEN query_id END
ORDER BY 4 DESC LIMIT {MOST_STATEMENTS}"""
_WHOLE_TEXTS = "SELECT query_id, text FROM sys_query_text WHERE query_id IN ({}) ORDER BY query_id, sequence"
_ESCAPED_BLANK = re.compile(r"\\[nrt]")


class Redshift(Server):
    def __init__(self, connection: Any, namespace: str, login: str | None) -> None:
        super().__init__()
        self._connection = connection
        self.scope = self._ask("SELECT current_database()::text")[0][0]
        self.naming = Database(namespace, "redshift", (self.scope, "public"))
        self.login = login

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        queries = {(schema, name): query for schema, name, query in self._ask(_VIEWS)}
        tables = []
        for schema, name, comment in self._ask(_TABLES):
            query = queries.get((schema, name))
            kind = "VIEW" if (schema, name) in queries else "TABLE"
            if _MATERIALIZED.match(query or ""):
                kind = "MATERIALIZED VIEW"
            tables.append((self.scope, schema, name, kind, comment, query))
        return relations_from(tables, [(self.scope, *row, None) for row in self._ask(_COLUMNS)])

    def history(self, since: datetime) -> History:
        users = self._ask(_USERS)
        if not any(sees_all and is_own for _, _, sees_all, is_own in users) and not self._ask(_MAY_MONITOR):
            raise NoHistoryError("other users' statements need SYSLOG ACCESS UNRESTRICTED or the role sys:monitor")
        names = {user_id: name.strip() for user_id, name, *_ in users}
        rows = self._ask(_STATEMENTS.format(since))
        whole = self._whole_texts(key for _, _, sql, key in rows if len(sql.encode()) >= _CHARACTERS_LISTED)
        statements = []
        for user_id, database, sql, key in rows:
            user = names.get(user_id, f"user {user_id}")
            path = ((database, user), (database, "public"))
            statements.append(PastStatement(user, _ESCAPED_BLANK.sub("\n", whole.get(key) or sql), path))

        oldest = self._ask("SELECT min(start_time) FROM sys_query_history")[0][0]
        begins = max(since, oldest.replace(tzinfo=timezone.utc)) if oldest else None
        return History("SYS_QUERY_HISTORY", statements, begins, knows_search_paths=False)

    def _whole_texts(self, query_ids: Iterable[int]) -> dict[int, str]:
        texts: dict[int, str] = defaultdict(str)
        listed = ", ".join(map(str, query_ids))
        for key, part in self._ask(_WHOLE_TEXTS.format(listed)) if listed else ():
            texts[key] += part
        return dict(texts)

    def _ask(self, query: str) -> Rows:
        try:
            return rows_of(self._connection, query + LABEL)
        finally:
            self._connection.rollback()
