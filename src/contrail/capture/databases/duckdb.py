"""DuckDB's catalog, read through a second cursor: a query on the user's own would discard their unfetched result."""

import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import contrail.sql
from contrail.capture import file_names, locations, recorder, reports
from contrail.capture.databases.base import BLANKS, Database, Table, quoted
from contrail.capture.databases.duckdb_frames import Frame, frame_of
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column, DatasetId
from contrail.sql.types import FileRef, TableName

_PYTHON = "python"
"""Stands for the database of the frames and relations that SQL names by their variable."""
_OWN_COLUMN_NAMES = re.compile(r"\b(?:names|columns|skip|header)\s*:?=", re.IGNORECASE)
_HARMLESS_ERRORS = ("ParserException", "BinderException", "CatalogException")
_COLUMNS = """
SELECT database_name, schema_name, table_name, column_name, data_type, column_default, column_index
FROM duckdb_columns() WHERE lower(table_name) = lower($1) AND NOT internal
UNION ALL
SELECT database_name, schema_name, view_name, NULL, NULL, sql, 0
FROM duckdb_views() WHERE lower(view_name) = lower($1) AND NOT internal
"""
_MACROS = """
SELECT lower(function_name), function_type = 'table_macro', parameters, macro_definition
FROM duckdb_functions() WHERE NOT internal AND macro_definition IS NOT NULL
"""
_CREATE_TABLE = "SELECT sql FROM duckdb_tables() WHERE database_name = ? AND schema_name = ? AND table_name = ?"
_MAY_BE_GENERATED = re.compile(r"CAST\((?!'[^']*' AS )")
"""A generated column has its expression for a default, cast to its type."""
_BUILT_IN_FUNCTIONS = "SELECT lower(function_name) FROM duckdb_functions() GROUP BY ALL HAVING bool_and(internal)"
_USE = re.compile(rf"(?:\A|;){BLANKS}(?:USE\s+|SET\s+(?:schema|search_path)\s*(?:=|TO\b))([^;]+)", re.IGNORECASE)

_built_in_functions: set[str] = set()
"""Listing the functions is slow, so a process learns DuckDB's own once."""


@dataclass(eq=False)
class Instance:
    """What a connection has in common with its cursors."""

    name: str = ""
    """Tells one database in memory from another, unless it is shared by name."""
    first_database: str | None = None


class DuckDb(Database):
    asks_each_time = True
    views_search_their_schema = True

    def __init__(
        self, connection: Any, cursor: Callable[..., Any], execute: Callable[..., Any], instance: Instance
    ) -> None:
        self._instance = instance.name
        self._connection = weakref.ref(connection)
        self._cursor, self._execute = cursor, execute
        self._files: dict[str, tuple[str, str | None]] = {}
        self._registered: dict[str, Frame] = {}
        self._named: dict[str, tuple[Column, ...]] = {}
        """The frames that analysis has met, with the columns that they had."""
        self._frame_named: Callable[[str], Frame | None] = _no_frame
        self._sql = ""
        self._macros: list[Any] | None = None
        self._search_path: list[tuple[str, str]] = []
        if instance.first_database is None:
            instance.first_database = self._ask("SELECT current_database()")[0][0]
        super().__init__("duckdb", "duckdb", (instance.first_database, "main"))
        self.login = instance

    @contextmanager
    def seen_from(self, frame_named: Callable[[str], Frame | None], sql: str) -> Iterator[None]:
        """`frame_named` finds the program's frames by their names in lower case."""
        self._frame_named, self._sql = frame_named, sql
        try:
            yield
        finally:
            self._frame_named = _no_frame

    def names_another_frame(self) -> bool:
        """Whether a variable in the text now holds other columns than analysis has met."""
        text = self._sql.lower() if self._named else ""
        frames = ((self._frame(name), columns) for name, columns in self._named.items() if name in text)
        return any(frame and frame.columns != columns for frame, columns in frames)

    def _frame(self, name: str) -> Frame | None:
        return self._frame_named(name) or self._registered.get(name)

    def lineage_of_frame(self, frame: DatasetId) -> reports.Lineage | None:
        found = self._frame(frame.name.removeprefix(f"{_PYTHON}.main."))
        return found and found.lineage

    def registered(self, name: str) -> Frame | None:
        return self._registered.get(name)

    def register(self, name: str, source: Any) -> None:
        """A source of None takes the name back."""
        if source is None:
            self._registered.pop(name.lower(), None)
        else:
            self._registered[name.lower()] = frame_of(source)

    def ran(self, sql: str) -> None:
        """Our cursor does not follow the task's USE."""
        chosen = _USE.findall(sql)
        if chosen:
            self.forget()
            entries = re.sub(r"""['"]""", "", chosen[-1]).split(",")
            self._search_path = [self._schema_named(entry.strip()) for entry in entries]
            self.defaults = self._search_path[0]
            self._search_path.append((self._search_path[0][0], "main"))

    def _schema_named(self, name: str) -> tuple[str, str]:
        database, _, schema = name.rpartition(".")
        if database:
            return (database, schema)
        if self._attached(name)[1] and not self._is_schema(name):
            return (name, "main")
        return (str(self.defaults[0]), name or "main")

    def is_aborted(self, error: BaseException | None = None) -> bool:
        return type(error).__name__ not in _HARMLESS_ERRORS

    def forget(self) -> None:
        super().forget()
        self._files.clear()
        self._named.clear()
        self._macros = None

    def find_table(self, parts: tuple[str, ...]) -> Table | None:
        if len(parts) == 1 and parts[0].lower() in self._registered:  # a temporary view, which hides a table
            return self._variable(parts[0])
        tables: dict[tuple[str, ...], list[Any]] = {}
        for row in sorted(self._ask(_COLUMNS, [parts[-1]]), key=itemgetter(6)):  # ORDER BY takes a millisecond
            tables.setdefault(row[:3], []).append(row[3:6])
        by_name = {tuple(part.lower() for part in name): name for name in tables}
        on_path = [(*schema, *parts) for schema in self._search_path if len(parts) == 1]
        for candidate in (self.complete(parts), *on_path, (*parts[:-1], "main", parts[-1])):
            if found := by_name.get(tuple(part.lower() for part in candidate)):
                return self._described(found, tables[found])
        return self._variable(parts[0]) if len(parts) == 1 else None

    def _described(self, name: tuple[str, ...], rows: list[Any]) -> Table:
        """A row is a column with its type and default. A view has one more, with its SQL in the place of a default."""
        columns = tuple(Column(column, type_name) for column, type_name, _ in rows if column is not None)
        table = Table(name, columns, temporary=not self._file(name[0]))
        for column, _, sql in rows:
            if column is None:
                return table._replace(view_kind="VIEW", query=sql)
        if any(_MAY_BE_GENERATED.match(default or "") for _, _, default in rows):
            created = self._ask(_CREATE_TABLE, list(name))[0][0]
            return table._replace(generated=contrail.sql.generated_columns(created, self.dialect))
        return table

    def routine(self, name: TableName) -> str | None:
        """Macros of one name count as one, which does what any of them does."""
        if not _built_in_functions:
            _built_in_functions.update(row[0] for row in self._ask(_BUILT_IN_FUNCTIONS))
        if name.parts[-1].lower() in _built_in_functions:
            return None
        if self._macros is None:
            self._macros = self._ask(_MACROS)
        overloads = [row[1:] for row in self._macros if row[0] == name.parts[-1].lower()]
        if not overloads:
            return None
        gives_table, parameters, _ = max(overloads, key=lambda overload: len(overload[1]))
        bodies = [body for _, _, body in overloads]
        body = f"TABLE {' UNION ALL BY NAME '.join(bodies)}" if gives_table else " || ".join(bodies)
        return f"CREATE MACRO {quoted(name.parts[-1])}({', '.join(map(quoted, parameters))}) AS {body}"

    def _variable(self, name: str) -> Table | None:
        frame = self._frame(name.lower())
        if frame is None and not name.startswith(("__duckdb_source", "df_", "arrow_object_")):  # a relation's frame
            return None
        columns = self._named[name.lower()] = frame.columns if frame else ()
        return Table((_PYTHON, "main", name), columns, temporary=True, in_memory=True)

    def complete(self, parts: tuple[str, ...]) -> tuple[str, ...]:
        if len(parts) == 2 and parts[0].lower() != "main" and self._file(parts[0]) and not self._is_schema(parts[0]):
            return (parts[0], "main", parts[1])
        return super().complete(parts)

    def is_temporary(self, name: TableName) -> bool:
        return not self._file(self.complete(name.parts)[0])

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        """Only a local file's, and a CSV file's only where the statement reads it with the defaults."""
        file = locations.locate(ref.location)
        is_parquet = ref.location.endswith(".parquet")
        is_plain_csv = ref.location.endswith((".csv", ".csv.gz")) and not _OWN_COLUMN_NAMES.search(self._sql)
        is_pipe = file and os.path.exists(file.name) and not os.path.isfile(file.name)  # reading it would drain it
        if file and file.is_local and not is_pipe and (is_parquet or is_plain_csv):
            with suppress(Exception):
                columns = [Column(*row[:2]) for row in self._ask(f"DESCRIBE FROM {literal(file.name)}")]
                if recorder.current:
                    recorder.current.add(reports.Described(file, columns))
                return tuple(column.name for column in columns)
        return None

    def table_dataset(self, parts: tuple[str, ...]) -> DatasetId | None:
        if parts[-1].startswith(("duckdb_", "sqlite_")):
            return None
        file, kind = self._attached(parts[0])
        if file and kind == "sqlite":
            return DatasetId(f"sqlite://{file}", parts[-1])
        if not file:
            scope = f"{os.getpid()}-{id(self)}" if parts[0] == "temp" else self._instance
            return DatasetId(f"duckdb://:{parts[0]}:{scope}", ".".join(parts).lower())
        return locations.duckdb_table(file, *parts[1:])

    def file_dataset(self, location: str) -> DatasetId | None:
        if file_names.is_table_metadata(location):  # `iceberg_scan` takes that, or the table's folder
            location = location.rpartition("/metadata/")[0]
        file = locations.locate(location)
        if file and recorder.current:
            recorder.current.add(reports.Root(file))
        return file

    def _is_schema(self, name: str) -> bool:
        query = "SELECT 1 FROM duckdb_schemas() WHERE database_name = current_database() AND lower(schema_name) = ?"
        return bool(self._ask(query, [name.lower()]))

    def _file(self, database: str) -> str:
        return self._attached(database)[0]

    def _attached(self, database: str) -> tuple[str, str | None]:
        """A database's file and kind. One in memory has no file, and a server's path is a connection string."""
        if not self._files:
            for name, path, kind in self._ask("SELECT database_name, path, type FROM duckdb_databases()"):
                is_file = path and kind in ("duckdb", "sqlite")
                if path and not is_file and recorder.current:
                    scope = f"{kind}://" if kind in ("postgres", "mysql") else ANYWHERE
                    recorder.current.gap(f"attached a {kind} database to DuckDB", "connection", "duckdb", [scope])
                file = locations.locate(path) if is_file else None
                self._files[name.lower()] = ((file.name if file.is_local else "/".join(file)) if file else "", kind)
        return self._files.get(database.lower(), ("", None))

    def _ask(self, sql: str, parameters: list[str] | None = None) -> list[Any]:
        with closing(self._cursor(self._connection())) as cursor:
            return list(self._execute(cursor, sql, parameters).fetchall())


def _no_frame(name: str) -> None:
    return None


def literal(value: object) -> str | None:
    """A path, or a list of paths, as SQL."""
    if isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value):
        return f"[{', '.join(str(literal(item)) for item in value)}]"
    return "'" + os.fsdecode(value).replace("'", "''") + "'" if isinstance(value, str | os.PathLike) else None
