"""What capture reads from a Snowflake statement itself, beside the analysis of its tables."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from contrail.capture.databases.base import BLANKS

_PART = r'"(?:[^"]|"")*"|[\w$%~]+'
NAME = rf"(?:{_PART})(?:\.(?:{_PART})?)*"
_QUOTED_OR_COMMENT = r"""'(?:[^'\\]|\\.)*'|"[^"]*"|\$\$.*?\$\$|(?:--|(?<![:/])//)[^\n]*|/\*.*?\*/"""
_ARGUMENT = r"'(?:[^'\\]|\\.)*'|[^\s;]+"
_FLAGS = re.IGNORECASE | re.DOTALL

TRANSFER = re.compile(rf"{BLANKS}(PUT|GET)\s+({_ARGUMENT})\s+({_ARGUMENT})", _FLAGS)
REMOVE = re.compile(rf"{BLANKS}(?:REMOVE|RM)\s+({_ARGUMENT})", _FLAGS)
COPY = re.compile(rf"{BLANKS}COPY\s+INTO\s+({NAME})?", _FLAGS)
STAGE_DDL = re.compile(
    rf"{BLANKS}(CREATE|ALTER|DROP)\s+((?:\w+\s+){{0,4}}?)STAGE\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?"
    rf"(?:IDENTIFIER\s*\(\s*')?({NAME})",
    _FLAGS,
)
AUTOCOMMIT = re.compile(rf"{BLANKS}ALTER\s+SESSION\s+(?:UN)?SET\b.*?\bAUTOCOMMIT\b\s*=?\s*'?(\w*)", _FLAGS)
EARLIER_QUERY = re.compile(r"\b(?:LAST_QUERY_ID\s*\(|RESULT_SCAN\s*\(\s*[-\d])", _FLAGS)

_TAKES_NAMES = re.compile(rf"\b(?:IDENTIFIER|TABLE)\s*\(\s*[?%:]|\A{BLANKS}(?:PUT|GET|COPY)\b", _FLAGS)
_PLACEHOLDER = re.compile(
    rf"{_QUOTED_OR_COMMENT}|%%|@[^\s,;()]+|(?P<mark>\?|%s|%\((?P<key>\w+)\)s|(?<![\w:]):(?P<number>\d+))", _FLAGS
)
_BEFORE_A_NAME = re.compile(r"(?:\b(?:IDENTIFIER|TABLE)\s*\(|\b(?:FROM|INTO)|\b(?:PUT|GET)\s+\S*)\s*\Z", _FLAGS)
_NUMBERED_QUERY = re.compile(
    rf"{_QUOTED_OR_COMMENT}|\b(?P<call>(?:LAST_QUERY_ID|RESULT_SCAN)\s*\(\s*)(?P<number>-?\d+)", _FLAGS
)


def name_parts(name: str) -> tuple[str, ...]:
    """
    >>> name_parts('shop."Raw".users')
    ('SHOP', 'Raw', 'USERS')
    """
    parts = re.findall(_PART, name.replace("..", ".public."))
    return tuple(part[1:-1].replace('""', '"') if part.startswith('"') else part.upper() for part in parts)


def string(value: str) -> str:
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def unquoted(argument: str) -> str:
    if argument.startswith("'"):
        return re.sub(r"\\(.)", r"\1", argument[1:-1])
    return argument


def with_bound_names(sql: str, parameters: object) -> str:
    """Fill in the parameters that name a table, a stage or a file. Values stay placeholders.

    >>> with_bound_names("DELETE FROM IDENTIFIER(?) WHERE id = ?", ["users", "7"])
    "DELETE FROM IDENTIFIER('users') WHERE id = ?"
    """
    if not parameters or not _TAKES_NAMES.search(sql):
        return sql
    positions = count()

    def fill(match: re.Match[str]) -> str:
        if not match["mark"]:
            return match[0]
        position = int(match["number"]) - 1 if match["number"] else next(positions)
        value = None
        if isinstance(parameters, Mapping):
            value = parameters.get(match["key"])
        elif isinstance(parameters, Sequence) and position < len(parameters):
            value = parameters[position]
        is_name = _BEFORE_A_NAME.search(sql, max(match.start() - 500, 0), match.start())
        return string(value) if is_name and isinstance(value, str) else match[0]

    return _PLACEHOLDER.sub(fill, sql)


def renumbered(sql: str, renumber: Callable[[int], int]) -> str:
    """
    >>> renumbered("SELECT LAST_QUERY_ID(-2), 'LAST_QUERY_ID(-2)'", lambda number: number - 3)
    "SELECT LAST_QUERY_ID(-5), 'LAST_QUERY_ID(-2)'"
    """

    def change(match: re.Match[str]) -> str:
        if not match["call"]:
            return match[0]
        return f"{match['call']}{renumber(int(match['number']))}"

    return _NUMBERED_QUERY.sub(change, sql)


def with_table_stage(sql: str) -> str:
    """A COPY with no FROM loads its table's own stage.

    >>> with_table_stage("COPY INTO raw.users PURGE = TRUE")
    'COPY INTO raw.users FROM @raw.%users PURGE = TRUE'
    """
    copy = COPY.match(sql)
    if not copy or not copy[1] or re.search(r"\bFROM\b", sql, re.IGNORECASE):
        return sql
    schema, dot, table = copy[1].rpartition(".")
    return f"{copy[0]} FROM @{schema}{dot}%{table}{sql[copy.end() :]}"


def as_insert(sql: str) -> str:
    """The COPY of `write_pandas`, as the INSERT of the program's own rows that it amounts to."""
    copy = re.match(r"\s*COPY\s+(INTO\s.*?)\s*FROM\s*\(\s*SELECT\s", sql, _FLAGS)
    if not copy:
        return sql
    placeholders = ", ".join("?" * sql.count("$1:"))
    return f"INSERT {copy[1]} VALUES ({placeholders})"
