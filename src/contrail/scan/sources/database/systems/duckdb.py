"""A DuckDB file, opened read-only and without access to any other file."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager

import duckdb

import contrail.sql
from contrail.capture.databases.duckdb import DuckDb, Instance
from contrail.scan.sources.database.server import Name, Relation, Server, Track, relations_from, rows_of
from contrail.scan.sources.database.target import Target
from contrail.sql.types import TableName

_OF_THE_FILE = "database_name = current_database() AND NOT internal"
_TABLES = f"""
SELECT database_name, schema_name, table_name, 'TABLE', comment, sql FROM duckdb_tables() WHERE {_OF_THE_FILE}
UNION ALL SELECT database_name, schema_name, view_name, 'VIEW', comment, sql FROM duckdb_views() WHERE {_OF_THE_FILE}"""
_COLUMNS = f"""
SELECT database_name, schema_name, table_name, column_name, data_type, comment, NULL
FROM duckdb_columns() WHERE {_OF_THE_FILE} ORDER BY column_index"""
_MACROS = f"SELECT DISTINCT function_name FROM duckdb_functions() WHERE {_OF_THE_FILE} AND macro_definition IS NOT NULL"


@contextmanager
def opened(target: Target) -> Iterator[Server]:
    file = str(target.file())
    with closing(duckdb.connect(file, read_only=True, config={"enable_external_access": False})) as connection:
        yield DuckDbFile(connection)


class DuckDbFile(Server):
    names_columns_by_expression = True
    hides_tables = False

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__()
        self._connection = connection
        self.naming = DuckDb(connection, type(connection).cursor, type(connection).execute, Instance())
        any_table = self.naming.dataset(TableName(("any",)))
        assert any_table
        self.naming.namespace = any_table.namespace

    def relations(self, schemas: Collection[str], track: Track) -> list[Relation]:
        relations = relations_from(rows_of(self._connection, _TABLES), rows_of(self._connection, _COLUMNS))
        return [each if each.table.view_kind else _with_generated_columns(each) for each in relations]

    def routines(self) -> Iterable[tuple[Name, str | None]]:
        return [((name,), self.naming.routine(TableName((name,)))) for (name,) in rows_of(self._connection, _MACROS)]


def _with_generated_columns(relation: Relation) -> Relation:
    """Only a table's CREATE statement tells them from defaults."""
    created = relation.table.query or ""
    generated = contrail.sql.generated_columns(created, "duckdb") if "GENERATED ALWAYS" in created else ()
    return relation._replace(table=relation.table._replace(query=None, generated=generated))
