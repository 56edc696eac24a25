"""The settings that one connection has been given. Under equal settings, a statement has the same plan."""

import re
from collections.abc import Hashable

MAX_CHARACTERS = 1_000
MAX_SETTINGS = 50

_VALUES = r"""(?:[\w\s,.+-]|'[^'\\]*'|"[^"]*"|`[^`]*`|%s)*"""
_SET = rf"(?:SET|RESET|USE|PRAGMA)\s{_VALUES}(?:={_VALUES})?"
_SET_CONFIG = rf"SELECT\s+(?:pg_catalog\.)?set_config\({_VALUES}\)"
_BY_A_POOL = r"CLOSE ALL|UNLISTEN \*|SELECT pg_advisory_unlock_all\(\)"
_ONLY_SETTINGS = re.compile(rf"(?i)(?:\s*(?:{_SET}|{_SET_CONFIG}|{_BY_A_POOL})(?:;|\Z))+\s*")
_ONE_SETTING = re.compile(r"(?i)\s*(SET\s+(?:LOCAL\s+|SESSION\s+)?\w+)\s*(?:=|TO\b)[^;=]*;?\s*")
_FOR_ONE_TRANSACTION = re.compile(r"(?i)\bLOCAL\b|set_config")
_WITHOUT_BEARING = re.compile(
    rf"(?i)(?:\s*SET\s+(?!(?:LOCAL\s+|SESSION\s+)?[\"']?(?:search_path|schema|role|session_|authorization|row_security"
    rf"|session\s+authorization|constraints|standard_))\w{_VALUES}(?:={_VALUES})?(?:;|\Z))+\s*"
)
_END_OF_TRANSACTION = "end"


def is_only_settings(sql: str) -> bool:
    """Whether running it twice leaves the same as running it once. A driver may put another value in a `%s`."""
    return len(sql) <= MAX_CHARACTERS and "%" not in sql and bool(_ONLY_SETTINGS.fullmatch(sql))


def has_no_bearing(sql: str, dialect: str) -> bool:
    """For those of PostgreSQL's settings that change neither what a name means nor what a statement sets off.

    >>> [has_no_bearing(f"SET LOCAL {name} = 'a'", "postgres") for name in ("app.tenant", "search_path")]
    [True, False]
    """
    is_short = len(sql) <= MAX_CHARACTERS
    return is_short and dialect in ("postgres", "redshift") and bool(_WITHOUT_BEARING.fullmatch(sql))


class Settings:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        """The latest text for each setting, in the order that they ran."""
        self.key: Hashable = ()
        self._is_for_one_transaction = False
        self.unread: dict[str, None] = {}
        """The texts that analysis has yet to hear of, since they had a plan already."""

    def add(self, sql: str) -> bool:
        """Returns whether anything may have changed."""
        one = _ONE_SETTING.fullmatch(sql)
        self._is_for_one_transaction |= bool(_FOR_ONE_TRANSACTION.search(sql))
        return self._put(one[1].lower() if one else sql, sql)

    def add_unread(self, sql: str) -> bool:
        self.unread.pop(sql, None)
        self.unread[sql] = None
        return self.add(sql)

    def end_transaction(self) -> bool:
        """Returns whether a setting may have ended with it."""
        had_own, self._is_for_one_transaction = self._is_for_one_transaction, False
        return had_own and self._put(_END_OF_TRANSACTION, _END_OF_TRANSACTION)

    def _put(self, setting: str, text: str) -> bool:
        self._texts.pop(setting, None)
        if len(self._texts) >= MAX_SETTINGS:  # a key that no other connection has stands for the earlier ones
            self._texts = {"": f"{id(self)} {hash(self.key)}"}
        self._texts[setting] = text
        earlier, self.key = self.key, tuple(self._texts.values())
        return self.key != earlier
