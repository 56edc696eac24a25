"""A SQLite file, opened read-only."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

import contrail.sql
from contrail.capture.databases.sqlite import GENERATED, HIDDEN, Sqlite
from contrail.scan.facts import Column
from contrail.scan.sources.database.server import Relation, Server, Track, relation
from contrail.scan.sources.database.target import CONNECT_SECONDS, Target

_RELATIONS = (
    "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
)
_COLUMNS = "SELECT name, type, hidden FROM pragma_table_xinfo(?)"


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    address = f"{target.file().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True, timeout=CONNECT_SECONDS)) as connection:
        yield SqliteFile(connection)


class SqliteFile(Server):
    names_columns_by_expression = True
    hides_tables = False

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection
        self.naming = Sqlite(lambda: connection, sqlite3)
        self.naming.namespace = f"sqlite://{connection.execute('PRAGMA database_list').fetchone()[2]}"

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        listed = self._connection.execute(_RELATIONS).fetchall()
        return [self._relation(*row) for row in track(listed, "Reading columns")]

    def _relation(self, name: str, kind: str, sql: str) -> Relation:
        try:
            rows = self._connection.execute(_COLUMNS, [name]).fetchall()
        except sqlite3.OperationalError as error:
            if not str(error).startswith("no such"):  # a view of what is gone, or a table of an extension
                raise
            rows = []
        columns = [Column(column, column_type or None) for column, column_type, mark in rows if mark != HIDDEN]
        if kind == "view":
            return relation(("main", name), columns, view_kind="VIEW", query=sql)
        if any(mark in GENERATED for _, _, mark in rows):
            return relation(("main", name), columns, generated=contrail.sql.generated_columns(sql, "sqlite"))
        return relation(("main", name), columns)
