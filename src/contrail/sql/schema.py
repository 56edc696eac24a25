"""Answer for a database from the columns that a user has listed."""

from collections.abc import Iterable, Mapping

from contrail.sql.dialects import Dialect
from contrail.sql.types import FileRef, TableInfo, TableName
from contrail.support.errors import ContrailError

Schema = Mapping[str, Iterable[str]]


class SchemaCatalog:
    """A user's schema, whose names may differ from the SQL's in letter case and in how far they are qualified."""

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._tables: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._by_ending: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        if not isinstance(schema, Mapping):
            raise ContrailError('A schema must map each table to its columns, as in {"raw.orders": ["id", "amount"]}.')
        for name, columns in schema.items():
            is_list = isinstance(columns, Iterable) and not isinstance(columns, str)
            names = list(columns) if is_list else []
            if not is_list or not all(isinstance(item, str) for item in (name, *names)):
                raise ContrailError(f"In the schema, {name!r} must be a table's name with a list of column names.")
            parts = tuple(part.strip('"`[]') for part in name.split("."))
            self._tables[parts] = tuple(_fold_column(column, dialect) for column in names)
            for start in range(len(parts)):
                self._by_ending.setdefault(_lower(parts[start:]), []).append(parts)

    def table(self, name: TableName) -> TableInfo | None:
        parts = name.parts
        for start in range(len(parts)):
            ending = parts[start:]
            fitting = self._by_ending.get(_lower(ending), [])
            whole = [known for known in fitting if len(known) == len(ending)]
            fitting = [ending] if ending in self._tables else whole if whole or start else fitting
            if len(fitting) == 1:
                return TableInfo(name, self._tables[fitting[0]])
        return None

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return self._tables.get(tuple(ref.location.split(".")))

    def routine(self, name: TableName) -> str | None:
        return None


def _lower(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.lower() for part in parts)


def _fold_column(name: str, dialect: Dialect) -> str:
    """A name in mixed case is spelt as the table has it. One in a single case is taken as unquoted."""
    return dialect.alias(name) if name.islower() or name.isupper() else name
