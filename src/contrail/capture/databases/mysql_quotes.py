"""Under MySQL's ANSI_QUOTES mode, double quotes hold a name and not a string."""

import re
from collections.abc import Callable

from contrail.capture.databases.base import BLANKS, backticked
from contrail.capture.databases.triggers import MAX_SEARCHED_CHARACTERS

_MODES_WITH_ANSI_QUOTES = re.compile(r"\b(?:ANSI|ANSI_QUOTES|DB2|MAXDB|MSSQL|ORACLE|POSTGRESQL)\b", re.IGNORECASE)
_SETS_MODE = re.compile(
    rf"(?:\A|;){BLANKS}(?:/\*!\d*\s*)?SET\s+(?:[^;]*?,\s*)??(?:SESSION\s+|LOCAL\s+|@@(?:SESSION\.|LOCAL\.)?)?"
    r"sql_mode\s*:?=\s*([^;]*)",
    re.IGNORECASE,
)
_CONSTANT_MODE = re.compile(r"""('[\w, ]*'|"[\w, ]*"|(?!DEFAULT\b)[A-Z_]+)\s*(?:,|\*/|\Z)""", re.IGNORECASE)
_ADDED_MODE = re.compile(r"CONCAT\(\s*@@(?:SESSION\.)?sql_mode\s*,\s*('[\w, ]*')\s*\)", re.IGNORECASE)
_QUOTED = re.compile(r"""--\s[^\n]*|\#[^\n]*|/\*[\s\S]*?\*/|'(?:[^'\\]|\\[\s\S])*'|`[^`]*`|"([^"]*(?:""[^"]*)*)["]""")


class Quotes:
    """For one connection. Where the mode is not certain, a text stays as it is, so that no string is sent as a name."""

    def __init__(self) -> None:
        self._is_settled = False
        self._hold_names: bool | None = None

    def respelled(self, sql: str, servers_mode: Callable[[], str | None]) -> str | None:
        """With its names in backticks. None where it has double quotes, and their meaning is not known."""
        settings = list(_SETS_MODE.finditer(sql, 0, MAX_SEARCHED_CHARACTERS))
        if settings:
            return self._with_new_mode(sql, settings)
        if '"' not in sql:
            return sql
        if not self._is_settled:
            mode = servers_mode()
            self._hold_names = None if mode is None else has_ansi_quotes(mode)
            self._is_settled = True
        if self._hold_names is None:
            return None if _has_double_quotes(sql) else sql
        return with_backticks(sql) if self._hold_names else sql

    def _with_new_mode(self, sql: str, settings: list[re.Match[str]]) -> str | None:
        for setting in settings:
            constant, added = _CONSTANT_MODE.match(setting[1]), _ADDED_MODE.match(setting[1])
            if added and not has_ansi_quotes(added[1]):
                continue
            value = constant or added
            self._hold_names = has_ansi_quotes(value[1]) if value else None
            self._is_settled = True
        # The mode changes in the midst of this text.
        return None if _has_double_quotes(_SETS_MODE.sub("", sql)) else sql


def has_ansi_quotes(mode: str) -> bool:
    return bool(_MODES_WITH_ANSI_QUOTES.search(mode))


def with_backticks(sql: str) -> str:
    """
    >>> with_backticks('''SELECT "id", 'a "b"' FROM t''')
    'SELECT `id`, \\'a "b"\\' FROM t'
    """
    return _QUOTED.sub(lambda found: found[0] if found[1] is None else backticked(found[1].replace('""', '"')), sql)


def _has_double_quotes(sql: str) -> bool:
    return any(found[1] is not None for found in _QUOTED.finditer(sql))
