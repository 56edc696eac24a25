"""The databases, tables and fields that Metabase's queries name by their ids."""

from collections.abc import Iterator

from contrail.capture.databases.base import Database
from contrail.capture.databases.remote import Remote
from contrail.model import systems
from contrail.scan.sources.bi.api import Api
from contrail.scan.sources.bi.connections import Connection, Stated
from contrail.scan.sources.bi.uses import NO_USE, Rows, Use, merged
from contrail.scan.sources.metabase import client

GONE = "uses a table, a field or a saved question that is gone"

_CLIENTS = {"bigquery-cloud-sdk": "bigquery", "presto-jdbc": "presto", "starburst": "trino", "sparksql": "hive"}
"""The engines that `model/systems.py` knows by another name."""
_WITH_HIDDEN = "include_sensitive_fields=true&include_hidden_fields=true"


class Tables:
    def __init__(self, api: Api, stated: Stated) -> None:
        self._api = api
        self._stated = stated
        self._connections: dict[int, Connection] = {}
        self._fields: dict[int, client.Field] = {}
        self._loaded: dict[int, tuple[Rows, list[client.Field]]] = {}

    def connection(self, key: int) -> Connection | None:
        if key not in self._connections:
            database = self._api.item(f"/api/database/{key}", client.Database)
            if database is None:
                return None
            self._connections[key] = self._stated.get(database.name) or _connection(database)
        return self._connections[key]

    def rows(self, key: int) -> Rows:
        return self._load(key)[0]

    def fields(self, key: int) -> list[client.Field]:
        return self._load(key)[1]

    def field(self, key: int) -> Use:
        field = self._field(key)
        if field is None or field.table_id is None:
            return Rows.unknown(GONE).use
        rows = self.rows(field.table_id)
        return rows.use | rows.column(column_of(field))

    def join_through(self, key: int) -> Use:
        """Both ends of a foreign key."""
        field = self._field(key)
        if field and field.fk_target_field_id:
            return self.field(key) | self.field(field.fk_target_field_id)
        return self.field(key)

    def shown(self, key: int) -> Use:
        """In place of a foreign key, Metabase may show a field of the table that it refers to."""
        field = self._field(key)
        labels = list(_labels(field)) if field else []
        return merged([self.join_through(key), *map(self.field, labels)]) if labels else NO_USE

    def _field(self, key: int) -> client.Field | None:
        return self._fields.get(key) or self._api.item(f"/api/field/{key}", client.Field)

    def _load(self, key: int) -> tuple[Rows, list[client.Field]]:
        if key not in self._loaded:
            table = self._api.item(f"/api/table/{key}/query_metadata?{_WITH_HIDDEN}", client.Table)
            connection = table and self.connection(table.db_id)
            if not table or not connection:
                return Rows.unknown(GONE), []
            for field in table.fields:
                field.table_id = key
                self._fields[field.id] = field
            self._loaded[key] = Rows.of_table(connection.within(None, table.schema), table.name), table.fields
        return self._loaded[key]


def column_of(field: client.Field) -> str:
    return str(field.nfc_path[0]) if field.nfc_path else field.name


def _labels(field: client.Field) -> Iterator[int]:
    displays = field.dimensions if isinstance(field.dimensions, list) else [field.dimensions]
    return (display.human_readable_field_id for display in displays if display and display.human_readable_field_id)


def _connection(database: client.Database) -> Connection:
    scheme = systems.of_client(_CLIENTS.get(database.engine, database.engine)).scheme
    address = _address(scheme, database.details or {})
    return Connection.to(database.name, address) if address else Connection(database.name, scheme)


def _address(scheme: str, details: client.Json) -> Database | None:
    def first(*keys: str) -> str | None:
        return next((str(details[key]).strip() for key in keys if details.get(key)), None)

    name = first("dbname", "db", "database_file")
    if systems.of_scheme(scheme).address == "path":
        return Remote.at(scheme, None, None, name, None) if name and name.startswith("/") else None
    host = first("host")
    if scheme == "bigquery":
        host, name = first("project-id", "project-id-from-credentials"), None
    elif scheme == "snowflake" and details.get("account") and not details.get("use-hostname"):
        host = ".".join(filter(None, [first("account"), first("regionid")]))
    elif scheme == "awsathena" and details.get("region"):
        host = f"athena.{first('region')}.amazonaws.com"
    if not host:
        return None
    port = first("port") or ""
    options = {"catalog": first("catalog"), "service_name": first("service-name"), "sid": first("sid")}
    host = host.rpartition("://")[2].rpartition("@")[2].partition("/")[0]
    return Remote.at(scheme, host, int(port) if port.isdecimal() else None, name, first("schema"), options)
