"""Databricks."""

from dataclasses import replace
from typing import Final

from contrail.sql import references
from contrail.sql.connectors import data_source
from contrail.sql.dialect import Grammar, words
from contrail.sql.dialects.spark import SPARK
from contrail.sql.references import Arguments, Reference
from contrail.sql.servers import Server
from contrail.sql.text.cursor import Cursor
from contrail.sql.text.lexer import Kind, Tokens
from contrail.sql.text.rewrites import rewrite_at


@rewrite_at("STREAM")
def _stream(cursor: Cursor) -> Tokens | None:
    """`FROM STREAM orders` has the lineage of `FROM orders`."""
    if cursor.peek(-1).key not in ("FROM", "JOIN") or cursor.peek(1).kind is Kind.SYMBOL:
        return None
    cursor.next()
    if cursor.key in ("WHERE", "AS", "GROUP", "ORDER", "JOIN", "ON", "LEFT", "INNER"):
        return None  # The table is called `stream`.
    return []


@rewrite_at("WATERMARK")
def _watermark(cursor: Cursor) -> Tokens | None:
    """`WATERMARK at DELAY OF INTERVAL 10 SECONDS` only says how long a stream waits."""
    if not cursor.take("WATERMARK") or cursor.peek(1).key != "DELAY":
        return None
    cursor.position += 6
    return []


def _remote_query(arguments: Arguments) -> Reference:
    return data_source("", arguments) or Reference(Server())


def _read_kafka(arguments: Arguments) -> Reference:
    return references.topics(arguments.text("bootstrapservers"), arguments.text("subscribe"))


DATABRICKS: Final = replace(
    SPARK,
    name="databricks",
    grammars=(Grammar("databricks", "`"), Grammar("snowflake")),
    phrases=(*SPARK.phrases, ("? ::", "::")),
    rewrites=(*SPARK.rewrites, _stream, _watermark),
    dollar_quotes=True,
    question_mark=r"(?<![\w)\]`'])\?|\?(?!::)",  # `amount?::int` is a cast.
    pipeline_schema="live",
    system_database="system",
    naming_calls={
        "REMOTE_QUERY": _remote_query,
        "READ_KAFKA": _read_kafka,
        **dict.fromkeys(("READ_KINESIS", "READ_PUBSUB", "READ_PULSAR"), references.unknown_server),
    },
    copy_selects_from_path=True,
    pseudo_columns=words("_metadata"),
)
