"""Tell a query's SQL dialect from the names of its operator, hook, driver or connection."""

import re
from typing import Any, Final

from msgspec import Struct

from contrail.model.systems import SYSTEMS

_DIALECT_HINTS: Final = {
    **{name: system.dialect for system in SYSTEMS if system.dialect for name in system.names},
    # Libraries and short forms, which no URL or connection has as its type.
    "spark": "spark",
    "psycopg": "postgres",
    "asyncpg": "postgres",
    "maria": "mysql",
}
_NAMES_A_DIALECT: Final = re.compile(rf"(?:(?<![a-zA-Z])(?:py|aio)?|(?=[A-Z]))((?i:{'|'.join(_DIALECT_HINTS)}))")
"""At the start of a word, so that `archive` is no Hive."""
_DATABASE_LIBRARIES: Final = (*_DIALECT_HINTS, "sqlalchemy", "pyodbc", "dbapi", "jdbc", "odbc", "vertica")


class DialectSettings(Struct, frozen=True):
    dialect: str | None = None
    """For SQL whose operator, hook and connection name none."""
    dialects: dict[str, str] = {}
    """By connection id."""


def dialect_of(names: list[str], connections: list[Any], settings: DialectSettings) -> str | None:
    ids = [each for each in connections if isinstance(each, str)]
    for connection_id in ids:
        if settings.dialects.get(connection_id):
            return settings.dialects[connection_id]
    hints = [_telling_part(name) for name in names if "." in name or "Operator" in name]
    hints += [each.partition(":")[0] for each in ids]  # Only the scheme of a URL names the database.
    for hint in hints:
        found = _NAMES_A_DIALECT.search(hint)
        if found:
            return _DIALECT_HINTS[found[1].lower()]
    return settings.dialect


def _telling_part(name: str) -> str:
    """Only the source of a transfer runs the query, and a provider's package also holds classes for other systems."""
    name = re.split(r"To[A-Z]", name)[0]
    return name.rpartition(".")[2] if name.startswith("airflow.") else name


def names_a_database_library(name: str) -> bool:
    return any(library in name.lower() for library in _DATABASE_LIBRARIES)
