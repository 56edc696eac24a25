"""SQL that reaches past the tables that it names, where neither analysis nor the database's locks can follow.

Texts are searched, not parsed, so that a call inside the dynamic SQL of a routine is found too.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from contrail.capture import recorder
from contrail.capture.databases.base import Database
from contrail.model.gaps import ANYWHERE, LOCAL_FILES, Gap
from contrail.sql.types import Statement

SERVERS_FILES = (LOCAL_FILES, "file://")
OTHER_SERVER = "used tables on another server that could not be named"


class _Reach(NamedTuple):
    pattern: str
    reason: str
    scope: tuple[str, ...] = ()
    """What it may reach beside its own database."""


def _calls(functions: str) -> str:
    return rf"\b(?:{functions})[\"`]?\s*\("


_POSTGRES = [
    _Reach(_calls(r"dblink(?:_exec|_open|_send_query)?"), "used dblink", ("postgres://", "redshift://")),
    _Reach(_calls(r"lo_(?:get|put|open|from_bytea|unlink|import|export)"), "used a large object", SERVERS_FILES),
    _Reach(_calls(r"pg_read_(?:binary_)?file|pg_file_write"), "used a file on the database server", SERVERS_FILES),
    _Reach(_calls(r"pg_logical_slot_(?:get|peek)_\w+"), "read a replication stream"),
    _Reach(
        _calls(r"(?:query|table|cursor|schema|database)_to_xml\w*|crosstab\d?|connectby|ts_stat"),
        "gave a query to a function as text",
    ),
    _Reach(
        _calls(r"http_(?:get|post|put|patch|delete)|aws_(?:s3|lambda)\.\w+"),
        "called another service from SQL",
        (ANYWHERE,),
    ),
    _Reach(r"\b(?:FROM|TO)\s+PROGRAM\s+(?:E?'|\$|%)", "ran a program on the database server", (ANYWHERE,)),
    _Reach(
        r"\bLANGUAGE\s+'?pl(?:python\d?u|perlu|tclu|sh|r|javau?)\b",
        "ran a routine in a language that can reach other systems",
        (ANYWHERE,),
    ),
]
_BY_DIALECT = {
    "postgres": _POSTGRES,
    "mysql": [_Reach(_calls("load_file"), "used a file on the database server", SERVERS_FILES)],
    "redshift": [_Reach(r"\bCOPY\b[^;]*\bMANIFEST\b(?![\w.]*')", "loaded the files of a manifest", ("s3://",))],
    "tsql": [
        _Reach(
            _calls("openquery|openrowset|opendatasource") + r"|\b(?:xp_cmdshell|sp_start_job|sp_invoke_external\w*)\b",
            "reached another system from SQL",
            (ANYWHERE,),
        )
    ],
    "oracle": [_Reach(r"\b(?:utl_(?:file|http|tcp)|dbms_cloud)\s*\.", "reached another system from SQL", (ANYWHERE,))],
    "clickhouse": [
        _Reach(_calls(r"dict(?:Get|Has|IsIn)\w*|joinGet\w*"), "looked values up in a dictionary"),
        _Reach(
            _calls(r"remote(?:Secure)?|mysql|postgresql|mongodb|redis|jdbc|odbc|executable"),
            "reached another system from SQL",
            (ANYWHERE,),
        ),
    ],
    "snowflake": [
        _Reach(r"\bCREATE\s+(?:\w+\s+){0,3}(?:SCHEMA|DATABASE)\s[^;]{0,500}?\bCLONE\b", "cloned a whole schema"),
        _Reach(r"\bALTER\s+(?:SCHEMA|DATABASE)\s[^;]{0,500}?\bSWAP\s+WITH\b", "swapped two schemas"),
        _Reach(r"\bUNDROP\s+(?:TABLE|SCHEMA|DATABASE)\b", "restored what was dropped"),
        _Reach(r"\bALTER\s+(?:PIPE|DYNAMIC\s+TABLE)\s[^;]{0,500}?\bREFRESH\b", "started a refresh"),
    ],
    "sqlite": [_Reach(_calls("load_extension"), "loaded a SQLite extension", (ANYWHERE,))],
    "duckdb": [
        _Reach(
            _calls(r"parquet_(?:\w*metadata|schema|bloom_probe)|sniff_csv"),
            "read a file's metadata",
            ("s3://", "gs://", "abfss://", "http://", "https://"),
        )
    ],
}


def note_reach(sql: str, database: Database) -> None:
    """For a text of the task's, and for each routine and view that it uses."""
    if recorder.current:
        for gap in gaps_in(sql, database):
            recorder.current.add(gap)


def gaps_in(sql: str, database: Database) -> Iterator[Gap]:
    for reach in _BY_DIALECT.get(database.dialect, ()):
        if re.search(reach.pattern, sql, re.IGNORECASE):
            yield database.gap(reach.reason, also_reaches=reach.scope)


def gaps_on_other_servers(statements: Iterable[Statement], database: Database) -> list[Gap]:
    kinds = sorted({system for statement in statements for system in statement.other_systems})
    return [database.gap(OTHER_SERVER, also_reaches=[f"{kind}://" if kind else ANYWHERE]) for kind in kinds]
