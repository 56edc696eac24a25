"""MySQL and MariaDB, through `information_schema`."""

import importlib.util
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy

from contrail.capture.databases.base import Database, network_namespace
from contrail.capture.databases.mysql import generation_expression
from contrail.scan.sources.database.server import Name, Relation, Rows, Server, Track, relations_from, rows_of
from contrail.scan.sources.database.target import CONNECT_SECONDS, Target

_NOT_THE_SERVERS = "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
_TABLES = f"""
SELECT table_schema, table_name, table_type, table_comment FROM information_schema.tables
WHERE table_schema {_NOT_THE_SERVERS} AND table_type NOT IN ('SEQUENCE', 'TEMPORARY')"""
_VIEWS = f"""
SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema {_NOT_THE_SERVERS}"""
_COLUMNS = f"""
SELECT table_schema, table_name, column_name, column_type, column_comment,
       CASE WHEN extra NOT LIKE 'DEFAULT_GENERATED%' AND generation_expression NOT LIKE 'ROW %'
            THEN generation_expression END
FROM information_schema.columns WHERE table_schema {_NOT_THE_SERVERS} ORDER BY ordinal_position"""
_FUNCTIONS = f"""
SELECT routine_schema, routine_name, routine_definition FROM information_schema.routines
WHERE routine_type = 'FUNCTION' AND routine_schema {_NOT_THE_SERVERS}"""
_DRIVERS = {"MySQLdb": "mysqldb", "pymysql": "pymysql"}


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    url = target.url
    with closing(target.hook.get_conn() if target.hook else _connect(target)) as connection:
        yield MySql(connection, network_namespace("mysql", url.host, url.port), url.database)


def _connect(target: Target) -> Any:
    """Through SQLAlchemy, which knows each driver's options."""
    url = target.url
    driver = url.drivername.partition("+")[2]
    driver = driver or _DRIVERS[next(filter(importlib.util.find_spec, _DRIVERS), "pymysql")]
    defaults = {"charset": "utf8mb4", "connect_timeout": str(CONNECT_SECONDS)}
    url = url.set(drivername=f"mysql+{driver}", query={**defaults, **url.query})
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.pool.NullPool).raw_connection()


class MySql(Server):
    names_columns_by_expression = True

    def __init__(self, connection: Any, namespace: str, database: str | None) -> None:
        super().__init__()
        self._connection = connection
        self.scope = database or ""
        self.naming = Database(namespace, "mysql", [database])

    def is_in_scope(self, name: Name) -> bool:
        return self.scope.casefold() in ("", name[0].casefold())

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        """Those of every database, since a view may read any."""
        queries = {(schema, name): query for schema, name, query in self._ask(_VIEWS)}
        tables = []
        for schema, name, kind, comment in self._ask(_TABLES):
            # In the place of a view's comment stands the word VIEW, or why it is broken.
            tables.append((schema, name, kind, None if kind == "VIEW" else comment, queries.get((schema, name))))
        columns = [(*row[:-1], row[-1] and generation_expression(row[-1])) for row in self._ask(_COLUMNS)]
        return relations_from(tables, columns)

    def routines(self) -> Iterable[tuple[Name, str | None]]:
        """What is listed lacks the parameters, so a function that may read a table is not followed."""
        rows = self._ask(_FUNCTIONS)
        return [((schema, name), None) for schema, name, body in rows if not body or "select" in body.lower()]

    def _ask(self, query: str) -> Rows:
        rows = rows_of(self._connection, query)
        return [[cell.decode() if isinstance(cell, bytes | bytearray) else cell for cell in row] for row in rows]
