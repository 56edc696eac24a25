"""BigQuery's catalog, read with `tables.get`, which runs no job and is not billed."""

import re
from collections.abc import Callable, Iterator, Sequence

from contrail.capture.databases.base import Table, ViewKind
from contrail.capture.databases.warehouse import Name, Warehouse
from contrail.model import systems
from contrail.model.facets import Json
from contrail.model.gaps import ANYWHERE
from contrail.model.lineage import Column, DatasetId
from contrail.model.names import is_query_result
from contrail.sql.types import Statement

BUILT_IN_PREFIXES = frozenset(
    {"safe", "net", "keys", "aead", "hll_count", "kll_quantiles", "ml", "ai", "obj", "deterministic"}
)
_LEGACY_NAME = re.compile(r"\[((?:[\w.:-]+:)?\w+\.[\w$-]+)\]")
_VIEW_KINDS: dict[str, ViewKind] = {"view": "VIEW", "materializedView": "MATERIALIZED_VIEW"}

GetTable = Callable[[Name], Json | None]
"""Gives a table's resource, or None if it does not exist or may not be seen."""


class BigQuery(Warehouse):
    def __init__(self, project: str | None, dataset: str | None, get_table: GetTable) -> None:
        super().__init__(systems.of_scheme("bigquery"), "bigquery", project, dataset)
        self._get_table = get_table
        self.given_text: str | None = None
        """The task's own query, where analysis gets it as a part of the statement that fills its destination."""

    def describe(self, names: Sequence[Name]) -> Iterator[Table]:
        for name in names:
            resource = None if is_query_result(".".join(name)) else self._get_table(name)
            if resource:
                yield self.table_of(name, resource)

    def table_of(self, name: Name, resource: Json) -> Table:
        fields = resource.get("schema", {}).get("fields", ())
        table = Table(name, tuple(Column(field["name"], field.get("type")) for field in fields))
        for key, kind in _VIEW_KINDS.items():
            if key in resource:
                return table._replace(view_kind=kind, query=without_legacy_names(resource[key].get("query", "")))
        if external := resource.get("externalDataConfiguration"):
            return table._replace(
                gap=self.gap("used a table whose rows lie elsewhere", also_reaches=scope_of(external))
            )
        return table

    def columns(self, name: Name) -> list[str]:
        table = self.find_table(name)
        return [column.name for column in table.columns] if table else []

    def changed(self, name: Name) -> None:
        """A job or a call may have made this table, or changed its columns."""
        self.answers().tables.pop(name, None)
        self.forget()

    def table_dataset(self, parts: Name) -> DatasetId | None:
        return None if is_query_result(".".join(parts)) else super().table_dataset(parts)

    def is_built_in(self, function: str) -> bool:
        """A user's lasting function is always named with its dataset."""
        prefix, dot, _ = function.rpartition(".")
        return not dot or prefix.lower() in BUILT_IN_PREFIXES

    def text_to_send(self, sql: str, statements: list[Statement]) -> str:
        return self.given_text or sql


def scope_of(external: Json) -> list[str]:
    """Where an external table's rows lie."""
    uris = external.get("sourceUris", ())
    return sorted({"/".join(uri.split("/")[:3]) if uri.startswith("gs://") else ANYWHERE for uri in uris})


def without_legacy_names(sql: str) -> str:
    """
    >>> without_legacy_names("SELECT id FROM [shop:raw.users] WHERE tags[t.n] = 1")
    'SELECT id FROM `shop:raw.users` WHERE tags[t.n] = 1'
    """
    return re.sub(rf"(?i)(\b(?:FROM|JOIN)\s+|\]\s*,\s*){_LEGACY_NAME.pattern}", r"\1`\2`", sql)
