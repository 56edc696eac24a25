"""One transaction, and the few bulk statements that SQLite and PostgreSQL spell differently."""

import contextlib
import functools
import sqlite3
from collections.abc import Collection, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from sqlalchemy import BigInteger, Boolean, LargeBinary, Table, Text, bindparam
from sqlalchemy.engine import Connection, Dialect
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType, TypeDecorator

from contrail.store.database.prepared import CAN_PREPARE, PreparedQuery
from contrail.support.errors import ContrailError

Row = Any
Values = Sequence[Any]

_USES_BEFORE_PREPARING = 20
"""Preparing a query costs about as much as it saves in so many uses."""
_uses: "WeakKeyDictionary[Any, int]" = WeakKeyDictionary()
_prepared: "WeakKeyDictionary[Any, PreparedQuery]" = WeakKeyDictionary()
_limited: "WeakKeyDictionary[Any, Any]" = WeakKeyDictionary()


class Db:
    """A transaction. Where `dags` is a set, the reader may see only the jobs of those DAGs."""

    def __init__(self, connection: Connection, dags: Collection[str] | None = None) -> None:
        self.connection = connection
        self.dags = None if dags is None else frozenset(dags)
        self.is_sqlite = connection.dialect.name == "sqlite"

    def require_every_dag(self) -> None:
        if self.dags is not None:
            raise ContrailError("only a user who may see every DAG may ask this")

    def execute(self, statement: Any, **parameters: Any) -> int:
        """Run a statement, and return how many rows it changed."""
        return self.connection.execute(statement, parameters).rowcount

    def rows(self, statement: Any, **parameters: Any) -> Sequence[Row]:
        if not self.is_sqlite or not CAN_PREPARE:
            return self.connection.execute(statement, parameters).all()
        prepared = _prepared.get(statement)
        if prepared:
            # A query that fails is run again below, for SQLAlchemy's kind of error.
            with contextlib.suppress(sqlite3.Error):
                return prepared.rows(self._sqlite, parameters)
        result = self.connection.execute(statement, parameters)
        _uses[statement] = uses = _uses.get(statement, 0) + 1
        if uses >= _USES_BEFORE_PREPARING:
            _prepared[statement] = PreparedQuery(statement, self.connection.dialect, parameters, list(result.keys()))
        return result.all()

    def first(self, statement: Any, **parameters: Any) -> Row | None:
        if statement not in _limited:
            _limited[statement] = statement.limit(1)
        rows = self.rows(_limited[statement], **parameters)
        return rows[0] if rows else None

    def values(self, statement: Any, **parameters: Any) -> list[Any]:
        """The first column of each row."""
        return [row[0] for row in self.rows(statement, **parameters)]

    def lookup(self, statement: Any, keys: Collection[Any], **parameters: Any) -> Sequence[Row]:
        """The rows of a statement that was built once, with `among(column)`."""
        return self.rows(statement, keys=keys, **parameters) if keys else ()

    def insert(self, table: Table, rows: Iterable[Values], *, replace: bool = False) -> None:
        """Add whole rows. A row whose key is taken is left out, or else replaces the old one."""
        self._write(_insert(table, replace, self.is_sqlite), rows)

    def update(self, table: Table, columns: tuple[str, ...], rows: Iterable[Values]) -> None:
        """Set `columns`. Each row holds their values, followed by its primary key."""
        self._write(_update(table, columns, self.is_sqlite), rows)

    def remove(self, table: Table, keys: Iterable[Values]) -> None:
        """Remove rows by their whole primary key."""
        self._write(_remove(table, self.is_sqlite), keys)

    def delete(self, column: Any, keys: Collection[Any]) -> int:
        """Remove the rows of a column's table that have one of these values, and return how many they were."""
        return self.execute(_delete(column), keys=keys) if keys else 0

    @functools.cached_property
    def _sqlite(self) -> Any:
        return self.connection.connection.dbapi_connection

    def _write(self, sql: str, rows: Iterable[Values]) -> None:
        # These go straight to the driver: SQLAlchemy's work per row would cost more than the database's.
        parameters: Any = list(rows)
        if not parameters:
            return
        if not self.is_sqlite:
            parameters = _arrays(parameters)
        self.connection.exec_driver_sql(sql, parameters)


def among(column: Any, values: Collection[Any] | None = None, *, name: str = "keys") -> Any:
    """`column IN values`, for any number of integers or texts. Without values, they are the parameter `name`."""
    if values is None:
        return _Among(column, bindparam(name, type_=_Keys())).as_comparison(1, 2)
    return _Among(column, bindparam(None, list(values), type_=_Keys())).as_comparison(1, 2)


def unindexed(column: Any) -> Any:
    """An integer column as a mere filter. Given two lists, a planner would probe the index for every pair of values."""
    return column + 0


def storable(text: str) -> str:
    """PostgreSQL's text holds no NUL, and neither database's a lone surrogate. The log keeps the original."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


class _Keys(TypeDecorator[Any]):
    impl = NullType
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        if dialect.name == "sqlite":
            return msgspec.json.encode(list(value)).decode()
        return _array(list(value))


class _Among(FunctionElement[Any]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: Any, **options: Any) -> str:
    column, keys = element.clauses
    left, right = compiler.process(column, **options), compiler.process(keys, **options)
    if compiler.dialect.name == "sqlite":
        return f"{left} IN (SELECT value FROM json_each({right}))"
    return f"{left} = ANY(CAST({right} AS {_postgres_type(column)}[]))"


@functools.cache
def _delete(column: Any) -> Any:
    return column.table.delete().where(among(column))


@functools.cache
def _insert(table: Table, replace: bool, is_sqlite: bool) -> str:
    names = [column.name for column in table.columns]
    keys = [column.name for column in table.primary_key]
    if is_sqlite:
        source = f"VALUES ({', '.join('?' * len(names))})"
    else:
        source = f"SELECT * FROM {_unnest(table, names)}"
    action = "NOTHING"
    if replace:
        changes = ", ".join(f"{name} = excluded.{name}" for name in names if name not in keys)
        action = f"UPDATE SET {changes}"
    return f"INSERT INTO {table.name} ({', '.join(names)}) {source} ON CONFLICT ({', '.join(keys)}) DO {action}"


@functools.cache
def _update(table: Table, columns: tuple[str, ...], is_sqlite: bool) -> str:
    if is_sqlite:
        changes = ", ".join(f"{name} = ?" for name in columns)
    else:
        changes = ", ".join(f"{name} = given.{name}" for name in columns)
    return f"UPDATE {table.name} SET {changes} {_by_key(table, columns, 'FROM', is_sqlite)}"


@functools.cache
def _remove(table: Table, is_sqlite: bool) -> str:
    return f"DELETE FROM {table.name} {_by_key(table, (), 'USING', is_sqlite)}"


def _by_key(table: Table, columns: tuple[str, ...], joining: str, is_sqlite: bool) -> str:
    """The end of a statement, which finds each given row by its primary key."""
    keys = [column.name for column in table.primary_key]
    if is_sqlite:
        return "WHERE " + " AND ".join(f"{name} = ?" for name in keys)
    names = [*columns, *keys]
    given = f"{_unnest(table, names)} AS given ({', '.join(names)})"
    condition = " AND ".join(f"{table.name}.{name} = given.{name}" for name in keys)
    return f"{joining} {given} WHERE {condition}"


def _unnest(table: Table, names: list[str]) -> str:
    arrays = (f"CAST(%(c{position})s AS {_postgres_type(table.c[name])}[])" for position, name in enumerate(names))
    return f"unnest({', '.join(arrays)})"


def _arrays(rows: list[Values]) -> dict[str, Any]:
    """The parameters of `_unnest`: one array for each column, so that any number of rows is one statement."""
    return {f"c{position}": _array(column) for position, column in enumerate(zip(*rows, strict=True))}


def _array(values: Values) -> str | list[Any]:
    """As PostgreSQL spells an array. psycopg would take several times as long over a list, under the writers' lock."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, bool}:
        members = msgspec.json.encode(values)[1:-1].decode()
    elif kinds == {bytes}:
        members = ",".join(["NULL" if each is None else f"\\\\x{each.hex()}" for each in values])
    elif kinds == {str}:
        members = ",".join(["NULL" if each is None else _quoted(each) for each in values])
    else:
        return list(values)
    return "{" + members + "}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _postgres_type(column: Any) -> str:
    kinds = {Text: "text", LargeBinary: "bytea", Boolean: "boolean", BigInteger: "bigint"}
    return kinds.get(type(column.type), "bigint")
