"""What Superset's datasets need: their tables or SQL, their calculated columns and their metrics."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import msgspec

from contrail.model import systems
from contrail.scan.sources.bi.api import Api
from contrail.scan.sources.bi.connections import Connection, Stated, database_at
from contrail.scan.sources.bi.queries import Query
from contrail.scan.sources.bi.templates import UNKNOWN, VALUE, Variant, variants
from contrail.scan.sources.bi.uses import Rows, UnreadError, Use, merged
from contrail.scan.sources.superset import client
from contrail.scan.sources.superset.client import V1, Result
from contrail.support.errors import ContrailError

_MOST_METRIC_CALLS = 100
"""In one text. Metrics may call each other in a circle."""
_TEXT = r"""(?:'([^']*)'|"([^"]*)")"""
_DATASET_MACRO = re.compile(r"dataset\(\s*(?:dataset_id\s*=\s*)?(\d{1,18})\b")
_METRIC_MACRO = re.compile(rf"metric\(\s*(?:metric_key\s*=\s*)?{_TEXT}\s*(?:,\s*(?:dataset_id\s*=\s*)?(\d{{1,18}}))?")
_ASSIGNMENT = re.compile(rf"(\w+)\s*=\s*(?:{_TEXT}$)?")
_GIVES_VALUES = re.compile(r"""\|\s*where_in\b|^["']'["']|^(?:current_user|from_dttm|to_dttm|row_limit|row_offset)""")


def json_object(text: object) -> dict[str, Any] | None:
    """Superset keeps much JSON inside texts."""
    try:
        return msgspec.json.decode(str(text or "{}"), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError):
        return None


class Datasets:
    def __init__(self, api: Api, stated: Stated, rules: Iterable[client.RowRule], *, sees_all: bool) -> None:
        self._sees_all = sees_all
        self._api = api
        self._stated = stated
        self._connections: dict[int, Connection] = {}
        self._datasets: dict[int, Dataset] = {}
        self._being_read: set[int] = set()
        self._rules: dict[int, list[str]] = defaultdict(list)
        for rule in rules:
            for table in rule.tables:
                self._rules[table.id].append(rule.clause or "")

    def get(self, key: object) -> "Dataset | None":
        """None if it does not exist, or is made of itself."""
        if not re.fullmatch("[0-9]{1,18}", str(key)):
            return None
        number = int(str(key))
        if number not in self._datasets and number not in self._being_read:
            reply = self._api.item(f"{V1}/dataset/{number}", Result[client.Dataset])
            if reply is None and not self._sees_all:
                raise UnreadError("this user may not see one of its datasets")
            if reply is None:
                return None
            connection = self._connection(reply.result.database)
            self._being_read.add(number)
            try:
                self._datasets[number] = Dataset(self, reply.result, connection, self._rules[number])
            finally:
                self._being_read.remove(number)
        return self._datasets.get(number)

    def _connection(self, database: client.Database) -> Connection:
        if database.id not in self._connections:
            name = database.database_name
            self._connections[database.id] = self._stated.get(name) or self._own_connection(database)
        return self._connections[database.id]

    def _own_connection(self, database: client.Database) -> Connection:
        scheme = systems.of_client(database.backend).scheme if database.backend else None
        without_address = Connection(database.database_name, scheme)
        reply = self._api.item(
            f"{V1}/database/{database.id}/connection", Result[client.Database], may_be_forbidden=True
        )
        if reply is None or not reply.result.sqlalchemy_uri:
            return without_address
        try:
            return Connection.to(database.database_name, database_at(reply.result.sqlalchemy_uri))
        except ContrailError:
            return without_address


class Dataset:
    def __init__(self, datasets: Datasets, content: client.Dataset, connection: Connection, rules: Sequence[str]):
        self.content = content
        self.columns = {column.column_name: column for column in content.columns}
        self.metrics = {metric.metric_name: metric for metric in content.metrics}
        self._datasets = datasets
        self._connection = connection.within(content.catalog, content.schema)
        self._parameters = json_object(content.template_params) or {}
        self._expressions: dict[str, Use] = {}

        if content.sql and content.sql.strip():
            self._alias = "virtual_table"
            query = Query(self._connection)
            self.rows = query.rows(self._variants(content.sql, query))
        else:
            self._alias = content.table_name
            self.rows = Rows.of_table(self._connection, content.table_name)
        self.rows = self.rows._replace(use=self.rows.use.union(*map(self.expression, rules)))

    def column(self, name: str) -> Use:
        column = self.columns.get(name)
        if column and column.expression:
            return self.expression(column.expression)
        return self.rows.column(name)

    def metric(self, name: str) -> Use:
        if name not in self.metrics:
            return self.rows.any_column()
        return self.expression(self.metrics[name].expression or "")

    def expression(self, sql: str) -> Use:
        if sql not in self._expressions:
            query = Query(self._connection)
            self._expressions[sql] = query.value(self._variants(sql, query), {self._alias: self.rows})
        return self._expressions[sql]

    def _variants(self, template: str, query: Query) -> list[Variant]:
        names = {name: [value] for name, value in self._parameters.items() if isinstance(value, str)}
        calls = count()

        def spell(word: str, code: str) -> list[str]:
            if word == "set" and (assignment := _ASSIGNMENT.match(code)):
                name, single, double = assignment.groups()
                names.setdefault(name, []).append(single or double or UNKNOWN)
            if word:
                return [""]
            if macro := _DATASET_MACRO.match(code):
                return [f"{query.placeholder(self._whole(macro[1], code))} AS dataset_{macro[1]}"]
            if (macro := _METRIC_MACRO.match(code)) and next(calls) < _MOST_METRIC_CALLS:
                text = self._metric_text(macro[1] or macro[2], macro[3])
                return [variant.sql for variant in variants(text, spell)] or [UNKNOWN]
            if code in names:
                return list(names[code])
            return [VALUE if _GIVES_VALUES.search(code) else UNKNOWN]

        return variants(template, spell)

    def _whole(self, key: str, call: str) -> Rows:
        """The macro `dataset` selects each of a dataset's columns, or those that it lists."""
        other = self._datasets.get(key)
        if other is None:
            return Rows.unknown("has a virtual dataset whose source is gone", self._connection)
        listed = [single or double for single, double in re.findall(_TEXT, call)]
        columns = listed if listed and other.columns.keys() >= set(listed) else list(other.columns)
        uses = [other.rows.use, *map(other.column, columns)]
        if "true" in call.lower():  # for `include_metrics`
            uses += map(other.metric, other.metrics)
        return Rows(merged(uses), frozenset(name.lower() for name in (*other.columns, *other.metrics)))

    def _metric_text(self, name: str, key: str | None) -> str:
        owner = self._datasets.get(key) if key else self
        if owner is None or name not in owner.metrics:
            return UNKNOWN
        return owner.metrics[name].expression or ""
