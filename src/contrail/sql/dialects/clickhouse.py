"""ClickHouse."""

import re
from functools import partial
from typing import Final

from contrail.model.gaps import LOOPBACK
from contrail.sql import references
from contrail.sql.dialect import Dialect, Grammar, words
from contrail.sql.dialects import common
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server, server_at, server_in
from contrail.sql.text.cursor import Cursor, contains, split
from contrail.sql.text.lexer import Tokens, keywords, with_commas
from contrail.sql.text.rewrites import rewrite, rewrite_at

_AFTER_KEYS: Final = words(") WITH HAVING WINDOW QUALIFY ORDER LIMIT SETTINGS FORMAT UNION EXCEPT INTERSECT")


@rewrite_at("GROUP")
def _aliases_of_keys(cursor: Cursor) -> Tokens | None:
    """`GROUP BY toDate(at) AS day` parses only with brackets around the key."""
    if not cursor.take("GROUP", "BY"):
        return None
    start = cursor.position
    while cursor and cursor.key not in _AFTER_KEYS:
        cursor.skip()
    keys = split(cursor.since(start))
    if not any(contains(key, "AS") for key in keys):
        return None
    bracketed = ([*keywords("("), *rewrite(key, cursor.dialect), *keywords(")")] for key in keys)
    return [*keywords("GROUP BY"), *with_commas(bracketed)]


def _table_from(position: int, server: Server | None, arguments: Arguments) -> Reference:
    """`db.table` or `db, table`, each with or without quotes."""
    database = arguments.name("database", "db", position)
    if database and "." in database:
        return references.table(server, *database.split(".", 1))
    return references.table(server, database, arguments.name("table", "collection", position + 1))


def _on_server(client: str, arguments: Arguments) -> Reference:
    """`mysql('host:port', 'db', 'table', ...)`. A bare word in the address's place is a collection of settings."""
    address = arguments.text("host", "addresses_expr", 0)
    if address and "://" in address:  # `mongodb(url, collection, ...)`
        server = server_in(address)
        return references.table(server, server.database, arguments.name(1))
    server = server_at(client, address, arguments.name("port"), arguments.name("database", "db", 1))
    if arguments.has("query"):
        return Reference(server, sql=arguments.text("query"))
    if arguments.sql(2).startswith("("):
        return Reference(server, sql=arguments.sql(2))
    if server.record.depth < 3:
        return _table_from(1, server, arguments)
    schema = arguments.text("schema", 5)
    return references.table(
        server._replace(prefix=server.database), server.database, schema, arguments.name("table", 2)
    )


def _on_cluster(arguments: Arguments) -> Reference:
    """A cluster's name does not say which servers it has. A macro, or the one in ON CLUSTER, means this server's."""
    cluster = arguments.name(0)
    is_own = cluster and (cluster == "{cluster}" or cluster == arguments.name("cluster"))
    return _table_from(1, None if is_own else Server("clickhouse"), arguments)


def _dictionary_source(arguments: Arguments) -> Reference:
    is_own = arguments.name("host") in ("", *LOOPBACK) and arguments.name("port") in ("", "9000", "9440")
    if not is_own or arguments.has("name"):
        return _on_server("clickhouse", arguments)
    if arguments.has("query"):
        return Reference(sql=arguments.text("query"))
    return _table_from(0, None, arguments)


def _through_driver(arguments: Arguments) -> Reference:
    """`jdbc(connection, schema, table)` or `jdbc(connection, table)`, where the table may be a query."""
    server = server_in(arguments.text("connection_string", "datasource", 0))
    last = arguments.name("query", "table", 2, 1)
    if last and " " in last:
        return Reference(server, sql=last)
    return references.table(server, arguments.name(1) if arguments.has(2) else arguments.name("db"), last)


def _sqlite(arguments: Arguments) -> Reference:
    """Its file is on the database's own machine."""
    return references.table(Server("sqlite"), arguments.name(1))


def _merge(arguments: Arguments) -> Reference:
    """Its tables are those that a pattern fits, which is certain only for one such as `^(orders|refunds)$`."""
    found = re.fullmatch(r"\^(?:\(([\w|]+)\)|(\w+))\$", arguments.text(1, 0) or "")
    database = arguments.name(0) if arguments.has(1) else ""
    if not found or database is None:
        return Reference()
    return Reference(tables=tuple(tuple(filter(None, (database, name))) for name in (found[1] or found[2]).split("|")))


def _kafka(arguments: Arguments) -> Reference:
    return references.topics(arguments.text("kafka_broker_list", 0), arguments.text("kafka_topic_list", 1))


def _files(position: int, arguments: Arguments) -> Reference:
    return Reference(files=(arguments.text("url", "path", position) or None,))


def _file_engine(arguments: Arguments) -> Reference | None:
    """`File(CSV)` keeps its own rows. A dictionary's source and the function of that name have a path."""
    has_path = arguments.has("path") or "." in (arguments.text(0) or "")
    return _files(0, arguments) if has_path else None


def _dictionary(arguments: Arguments) -> Reference:
    return references.rows_of(None, arguments.name(0))


_SHARED: Final[dict[str, references.Referrer]] = {
    **{client: partial(_on_server, client) for client in ("MYSQL", "POSTGRESQL", "MONGODB")},
    **dict.fromkeys(("REMOTE", "REMOTESECURE"), partial(_on_server, "clickhouse")),
    **dict.fromkeys(("CLUSTER", "CLUSTERALLREPLICAS"), _on_cluster),
    **dict.fromkeys(("JDBC", "ODBC"), _through_driver),
    **dict.fromkeys(("REDIS", "EXECUTABLE"), references.unknown_server),
    **dict.fromkeys(("S3CLUSTER", "URLCLUSTER", "HDFSCLUSTER", "FILECLUSTER"), partial(_files, 1)),
    **dict.fromkeys(words("ICEBERGS3 HUDI COSN OSS"), partial(_files, 0)),
    "SQLITE": _sqlite,
    "MERGE": _merge,
    "DICTIONARY": _dictionary,
}
"""These are both table functions and engines."""
_ENGINES: Final[dict[str, references.Referrer]] = {
    **_SHARED,
    **dict.fromkeys(words("S3 S3QUEUE GCS URL HTTP HDFS DELTALAKE ICEBERG"), partial(_files, 0)),
    **dict.fromkeys(words("RABBITMQ NATS HIVE CASSANDRA AZUREBLOBSTORAGE AZUREQUEUE"), references.unknown_server),
    "MATERIALIZEDPOSTGRESQL": partial(_on_server, "postgres"),
    "DISTRIBUTED": _on_cluster,
    "BUFFER": partial(_table_from, 0, None),
    "CLICKHOUSE": _dictionary_source,
    "KAFKA": _kafka,
    "FILE": _file_engine,
}

CLICKHOUSE: Final = Dialect(
    name="clickhouse",
    grammars=(Grammar("clickhouse"),),
    phrases=(
        ("WITH TOTALS", ""),
        ("VIEW ( SELECT|WITH^", "("),
        ("ON CLUSTER _", ""),
        ("FROM|JOIN LOOP ( _ )", "$1 $4"),
        ("LIMIT _ , _ BY", "LIMIT $2 BY"),
    ),
    rewrites=(common.table_after_in, _aliases_of_keys),
    backslash_escapes=True,
    dollar_quotes=True,
    line_comments=("--", "# ", "#!"),
    question_mark=r"\?(?![^;]{0,200}?\s:\s)",  # `a ? b : c` is a conditional.
    placeholders=(r"\{\w+\s*:\s*[A-Z][\w(), ']*\}",),  # {day: Date}
    identifier_quotes='"`',
    fold_table=str,
    fold_column=str,
    system_schemas=words("system"),
    naming_calls=_SHARED,
    engines=_ENGINES,
    lookup_functions=("dictget", "dicthas", "dictisin", "joinget"),
    computed_column_words=("MATERIALIZED", "ALIAS", "EPHEMERAL"),
    index_words=words("INDEX PROJECTION"),
    index_words_may_be_columns=True,
    declared_columns="by name",
    views_write_to_tables=True,
    create_as_takes_table=True,
    create_takes_empty=True,
    attach_takes_from=True,
    renames_into_current_schema=True,
    partitions_have_names=True,
    rows_may_follow_insert=True,
    closing_clauses=("SETTINGS",),
    reuses_aliases=True,
    aliases_are_global=True,
    first_table_wins=True,
    using_keeps_column_order=True,
    semi_joins_keep_right_columns=True,
)
