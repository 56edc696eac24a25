"""Run a frequent query on SQLite's own connection.

SQLAlchemy's work for one call takes several times as long as a look-up by an index. A walk or a commit of one event
is mostly such look-ups.
"""

import sqlite3
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy.engine import Dialect
from sqlalchemy.sql.compiler import SQLCompiler

CAN_PREPARE = hasattr(SQLCompiler, "construct_expanded_state")
"""Not on SQLAlchemy 1.4, which Airflow 2 pins."""

_Conversion = tuple[int, Callable[[Any], Any]]
"""A position among the parameters or in a row, and what the value there goes through."""


class PreparedQuery:
    def __init__(
        self, statement: Any, dialect: Dialect, parameters: Mapping[str, Any], column_names: Sequence[str]
    ) -> None:
        """Each call must give values for the same `parameters`."""
        compiled = statement.compile(dialect=dialect)
        expanded = compiled.construct_expanded_state(parameters)
        self._sql = expanded.statement
        self._names = expanded.positiontup
        self._constants = {name: value for name, value in expanded.parameters.items() if name not in parameters}
        self._inward: list[_Conversion] = []
        for position, name in enumerate(self._names):
            convert = expanded.processors.get(name)  # for the members of a constant list
            if name in compiled.binds:
                convert = compiled.binds[name].type.dialect_impl(dialect).bind_processor(dialect)
            if convert:
                self._inward.append((position, convert))
        self._outward: list[_Conversion] = []
        for position, column in enumerate(statement.selected_columns):
            convert = column.type.dialect_impl(dialect).result_processor(dialect, None)
            if convert:
                self._outward.append((position, convert))
        self._row = namedtuple("Row", column_names, rename=True)  # type: ignore[misc]

    def rows(self, connection: sqlite3.Connection, parameters: Mapping[str, Any]) -> list[Any]:
        given = {**self._constants, **parameters}
        values = [given[name] for name in self._names]
        rows = connection.execute(self._sql, _converted(values, self._inward)).fetchall()
        if self._outward:
            rows = [_converted(list(row), self._outward) for row in rows]
        return [tuple.__new__(self._row, row) for row in rows]


def _converted(values: list[Any], conversions: Sequence[_Conversion]) -> list[Any]:
    for position, convert in conversions:
        values[position] = convert(values[position])
    return values
