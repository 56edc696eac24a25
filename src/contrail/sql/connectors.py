"""The options of Spark's data sources, Hive's storage handlers and their relatives."""

from typing import Final

from contrail.model import systems
from contrail.sql import references
from contrail.sql.dialect import words
from contrail.sql.references import Reference
from contrail.sql.servers import Server, server_at, server_in
from contrail.sql.text.cursor import is_templated

_TABLE_KEYS: Final = ("dbtable", "table", "table-name", "hive.sql.table", "hive.sql.table.name", "tabname")
_QUERY_KEYS: Final = ("query", "hive.sql.query", "srcdef")
_EXACT_KEYS: Final = ("collection", "hbase.table.name", "es.resource", "dynamodb.table.name", "kudu.table_name")
_TOPIC_KEYS: Final = ("subscribe", "topic", "kafka.topic")
_FILE_FORMATS: Final = words("parquet csv json orc avro text delta iceberg hudi binaryfile xml hive")
_URL_KEYS: Final = ("url", "hive.sql.jdbc.url", "connection.uri", "uri")


def data_source(provider: str, values: references.Arguments) -> Reference | None:
    """What the options of a connector name, as in `USING jdbc OPTIONS (url '...', dbtable 'riders')`."""
    if provider in _FILE_FORMATS:
        return None
    if values.has(*_TOPIC_KEYS):
        return references.topics(
            values.text("kafka.bootstrap.servers", "properties.bootstrap.servers"), values.text(*_TOPIC_KEYS)
        )
    server = _server_of(provider, values)
    if values.has(*_QUERY_KEYS):
        return Reference(server, sql=values.text(*_QUERY_KEYS))
    if values.has(*_EXACT_KEYS):
        return references.table(server, server.database, values.text(*_EXACT_KEYS))
    if not values.has(*_TABLE_KEYS):
        is_elsewhere = server.system or values.has(*_URL_KEYS) or "jdbc" in provider
        return Reference(server) if is_elsewhere else None
    name = values.text(*_TABLE_KEYS)
    if name and server.record.address == "none":
        return references.table(server, *name.replace(":", ".").split("."))
    if values.has("keyspace"):
        return references.table(server, values.text("keyspace"), name)
    return references.rows_of(server, name)


def _server_of(provider: str, values: references.Arguments) -> Server:
    provider = provider.removeprefix("com.databricks")  # Its maker, and not its server.
    client = next(filter(_is_server, provider.split(".")), "")
    if values.has(*_URL_KEYS):
        server = server_in(values.text(*_URL_KEYS), client)._replace(link="")
    else:
        address = (values.text("host", "sfurl") or "").removeprefix("https://").rstrip("/")
        server = server_at(client, address, values.name("port"))
    database = values.text("database", "sfdatabase", "dbname", "project")
    schema = values.text("schema", "sfschema", "dataset")
    if database is None or schema is None or is_templated(database + schema):
        return Server(server.system)
    return server._replace(database=database or server.database, schema=schema or server.schema)


def _is_server(word: str) -> bool:
    system = systems.of_client(word)
    return system in systems.SYSTEMS and system.kind in ("database", "broker") and word not in _FILE_FORMATS
