"""Snowflake: each database's `INFORMATION_SCHEMA`, and the account's `QUERY_HISTORY`. Both need a warehouse."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta, timezone
from typing import Any

import snowflake.connector

from contrail.capture.databases.base import quoted
from contrail.capture.databases.postgres import LABEL
from contrail.capture.databases.remote import Remote
from contrail.capture.databases.snowflake import account_of
from contrail.model import systems
from contrail.scan.sources.database.server import (
    MOST_STATEMENTS,
    History,
    Name,
    PastStatement,
    Relation,
    Rows,
    Server,
    Track,
    relations_from,
    rows_of,
)
from contrail.scan.sources.database.target import CONNECT_SECONDS, Target

_OF_USERS = "WHERE table_schema <> 'INFORMATION_SCHEMA'"
_TABLES = f"""
SELECT table_schema, table_name, table_type, comment, NULL FROM {{}}.information_schema.tables {_OF_USERS}
AND table_type NOT LIKE '%TEMPORARY%'"""
_VIEWS = f"""
SELECT table_schema, table_name, 'VIEW', comment, view_definition FROM {{}}.information_schema.views {_OF_USERS}"""
_COLUMNS = f"""
SELECT table_schema, table_name, column_name, data_type, comment FROM {{}}.information_schema.columns {_OF_USERS}
ORDER BY ordinal_position"""
_KEPT = timedelta(days=365)
_STATEMENTS = f"""
SELECT user_name, database_name, schema_name, any_value(query_text) FROM snowflake.account_usage.query_history
WHERE execution_status = 'SUCCESS' AND start_time >= '{{:%Y-%m-%d %H:%M:%S +00:00}}'::timestamp_tz
AND query_type NOT IN ('SHOW', 'DESCRIBE', 'USE', 'GRANT', 'REVOKE', 'COMMIT', 'ROLLBACK', 'ALTER_SESSION')
GROUP BY user_name, database_name, schema_name,
         iff(query_text ILIKE '%IDENTIFIER%', query_text, coalesce(query_parameterized_hash, query_text))
ORDER BY max(start_time) DESC LIMIT {MOST_STATEMENTS}"""


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    with closing(target.hook.get_conn() if target.hook else _connect(target)) as connection:
        yield Snowflake(connection)


def _connect(target: Target) -> Any:
    """The URL is as for SQLAlchemy: `snowflake://USER:PASSWORD@ACCOUNT/DATABASE?warehouse=...`."""
    url = target.url
    account = (url.host or "").removesuffix(".snowflakecomputing.com")
    options: dict[str, Any] = {"account": account, "user": url.username, "password": url.password}
    options |= {"database": (url.database or "").partition("/")[0] or None, "login_timeout": CONNECT_SECONDS}
    return snowflake.connector.connect(**options | dict(url.query))


class Snowflake(Server):
    names_columns_by_expression = True

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection = connection
        self.scope = self._ask("SELECT current_database()")[0][0] or ""
        if connection.database and not self.scope:
            raise LookupError(f"the database {connection.database} does not exist, or this role may not use it")
        self.naming = Remote(systems.SNOWFLAKE, f"snowflake://{account_of(connection)}", self.scope, None)
        self.login = (connection.user or "").upper()
        self._databases = [self.scope]

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        if not self.scope:
            listed = self._show("DATABASES")
            self._databases = [row["name"] for row in listed if row.get("kind", "STANDARD") == "STANDARD"]
        return [each for database in track(self._databases, "Reading databases") for each in self._in(database)]

    def _in(self, database: str) -> list[Relation]:
        name = quoted(database)
        rows = [*self._ask(_TABLES.format(name)), *self._ask(_VIEWS.format(name))]
        tables = {(schema, table): (database, schema, table, *details) for schema, table, *details in rows}
        # The information schema does not have the text of these.
        for kind in ("MATERIALIZED VIEWS", "DYNAMIC TABLES"):
            with suppress(snowflake.connector.ProgrammingError):  # not every edition has them
                for row in self._show(f"{kind} IN DATABASE {name}"):
                    key = (row["schema_name"], row["name"])
                    tables[key] = (database, *key, "MATERIALIZED VIEW", row.get("comment"), row["text"])
        return relations_from(
            list(tables.values()), [(database, *row, None) for row in self._ask(_COLUMNS.format(name))]
        )

    def routines(self) -> Iterable[tuple[Name, str | None]]:
        """Only a function in SQL can read a table. Its text is not asked for, so a use of it is a gap."""
        rows = (row for name in self._databases for row in self._show(f"USER FUNCTIONS IN DATABASE {quoted(name)}"))
        return [((row["schema_name"], row["name"]), None) for row in rows if row["language"] == "SQL"]

    def history(self, since: datetime) -> History:
        statements = []
        for user, database, schema, sql in self._ask(_STATEMENTS.format(since)):
            # Outside a database, a statement has to name its tables in full.
            path = ((database or "", schema or "PUBLIC"), (database or "", "PUBLIC"))
            statements.append(PastStatement(user or "SYSTEM", sql or "", path))
        history = History("QUERY_HISTORY", statements, max(since, datetime.now(timezone.utc) - _KEPT))
        # The text of a statement that did not parse, or that holds a secret, is redacted.
        history.is_whole = all(past.sql not in ("", "<redacted>") for past in statements)
        return history

    def _show(self, what: str) -> list[dict[str, Any]]:
        with closing(self._connection.cursor(snowflake.connector.DictCursor)) as cursor:
            return list(cursor.execute(f"SHOW {what}"))

    def _ask(self, query: str) -> Rows:
        return rows_of(self._connection, query + LABEL)
