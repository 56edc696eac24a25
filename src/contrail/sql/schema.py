"""Answer for a database from the columns that a user has listed."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Final

from contrail.sql.dialect import Dialect, words
from contrail.sql.types import FileRef, TableInfo, TableName
from contrail.support.errors import ContrailError

Schema = Mapping[str, Iterable[str] | Mapping[str, Any]]

_FORM: Final = 'A schema must map each table to its columns, as in {"raw.orders": ["id", "amount"]}.'
_MOST_LEVELS: Final = 4
_UNSPLIT_ENTRY: Final = re.compile(r"\w+:")
"""YAML takes `id:int` for one string, which makes its table look like a column of that type."""
_PROPERTIES: Final = words("type data_type description comment nullable mode")


class SchemaCatalog:
    """A user's schema, whose names may differ from the SQL's in letter case and in how far they are qualified."""

    def __init__(self, schema: Schema, dialect: Dialect) -> None:
        self._tables: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._by_ending: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        if not isinstance(schema, Mapping):
            raise ContrailError(_FORM)
        for name, columns in _tables_in(schema):
            names = _checked_columns(name, columns)
            parts = tuple(part.strip().strip('"`[]') for part in name.split("."))
            self._tables[parts] = tuple(_fold_column(column, dialect) for column in names)
            for start in range(len(parts)):
                self._by_ending.setdefault(_lower(parts[start:]), []).append(parts)

    def table(self, name: TableName) -> TableInfo | None:
        """For `shop.raw.orders`, that name is tried, then `raw.orders`, then `orders`."""
        for start in range(len(name.parts)):
            fitting = self._fitting(name.parts[start:], is_whole_name=start == 0)
            if len(fitting) == 1:
                return TableInfo(name, self._tables[fitting[0]])
        return None

    def _fitting(self, ending: tuple[str, ...], is_whole_name: bool) -> list[tuple[str, ...]]:
        if ending in self._tables:
            return [ending]
        ending_alike = self._by_ending.get(_lower(ending), [])
        equally_long = [known for known in ending_alike if len(known) == len(ending)]
        # `raw.orders` may be the schema's `shop.raw.orders`, but it is not `mart.orders`.
        if is_whole_name and not equally_long:
            return ending_alike
        return equally_long

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        return self._tables.get(tuple(ref.location.split(".")))

    def routine(self, name: TableName) -> str | None:
        return None


def _tables_in(schema: Mapping[str, Any], outer: tuple[str, ...] = ()) -> Iterator[tuple[str, object]]:
    """Each table by its full name. They may be nested, as in `{"raw": {"orders": {"id": "int"}}}`."""
    if len(outer) >= _MOST_LEVELS:
        raise ContrailError(f"The schema is nested more than {_MOST_LEVELS} deep. {_FORM}")
    for key, value in schema.items():
        path = (*outer, key)
        name = ".".join(map(str, path)) if outer else key
        if not _holds_tables(value):
            yield name, value
        elif _may_describe_columns(value):
            raise ContrailError(f"In the schema, {name!r} could be a table or a group of tables. {_FORM}")
        else:
            yield from _tables_in(value, path)


def _holds_tables(value: object) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    return all(isinstance(each, Mapping | list | tuple) for each in value.values())


def _may_describe_columns(value: Mapping[str, Any]) -> bool:
    """As `{"columns": ["id"]}` and `{"id": {"type": "int"}}` do."""
    if set(value) == {"columns"}:
        return True
    return all(isinstance(each, Mapping) and each and set(each) <= _PROPERTIES for each in value.values())


def _checked_columns(table: object, columns: object) -> list[str]:
    if isinstance(columns, Mapping) and any(_UNSPLIT_ENTRY.match(str(value)) for value in columns.values()):
        raise ContrailError(f"In the schema, an entry under {table!r} needs a plain space after its colon.")
    if isinstance(table, str) and isinstance(columns, Iterable) and not isinstance(columns, str):
        names = list(columns)
        if all(isinstance(name, str) for name in names):
            return names
    raise ContrailError(f"In the schema, {table!r} must be a table's name with a list of column names.")


def _lower(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.lower() for part in parts)


def _fold_column(name: str, dialect: Dialect) -> str:
    """A name in mixed case is spelt as the table has it. One in a single case is taken as unquoted."""
    if name.islower() or name.isupper():
        return dialect.alias(name)
    return name
