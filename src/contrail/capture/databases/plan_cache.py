"""Keep plans, so that a statement which differs only in its literals is not analysed again."""

import re
import time
from collections.abc import Hashable

from contrail.capture.databases.effects import Plan, nodes_of
from contrail.capture.databases.transaction import Entry
from contrail.sql.types import FileRef, Statement

MAX_CACHED_PLANS = 2_000
MAX_CACHED_CHARACTERS = 20_000
MAX_KINDS_OF_SETTINGS = 200
CONNECTIONS_BEFORE_SHARING = 10
SHARING_SECONDS = 1
"""Another program may change a table, so only a quick succession of connections shares its plans."""

_BULK_INSERT = re.compile(r"\s*(?:INSERT|REPLACE)\b[^;]{0,5000}?\bVALUES\s*\(", re.IGNORECASE)
_MORE_THAN_VALUES = re.compile(r"select|;\s*\S", re.IGNORECASE)
_LITERAL = re.compile(r"""("[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/)|'[^']*(?:''[^']*)*'|(?<![\w$.:?])\d[\w.]*""", re.DOTALL)
_BY_POSITION = re.compile(r"\bBY\s+(?:[^,;]{1,200},\s*){0,20}?\?", re.IGNORECASE)
_LITERAL_LIST = re.compile(r"\?(?:\s*,\s*\?)+")


class PlanCache:
    def __init__(self) -> None:
        self._plans: dict[str, Plan] = {}

    def get(self, sql: str) -> Plan | None:
        if not self._plans:
            return None
        return self._plans.get(sql) or self._plans.get(_without_literals(sql))

    def add(self, sql: str, plan: Plan, statements: list[Statement]) -> None:
        if len(self._plans) >= MAX_CACHED_PLANS:
            self.clear()
        if len(sql) <= MAX_CACHED_CHARACTERS:
            self._plans[sql] = plan
        # The literals of any other kind of statement may hold code.
        is_plain = not plan.gaps and all(each.kind == "data" and not each.nested for each in statements)
        pattern = _without_literals(sql)
        if not is_plain or len(pattern) > MAX_CACHED_CHARACTERS or _BY_POSITION.search(pattern):
            return
        if not _has_name_in_literal(sql, pattern, statements):
            self._plans[pattern] = plan

    def clear(self) -> None:
        self._plans.clear()


class PlansBySettings(dict[Hashable, PlanCache]):
    def __init__(self) -> None:
        self.repeats: dict[str, Entry] = {}
        """The statements that a new connection needs only to count."""

    def __missing__(self, settings: Hashable) -> PlanCache:
        if len(self) >= MAX_KINDS_OF_SETTINGS:
            self.clear()
        return self.setdefault(settings, PlanCache())


class SharedPlans:
    """For the connections of one login."""

    def __init__(self) -> None:
        self._connections = 0
        self._plans = PlansBySettings()
        self._since = time.monotonic()

    def for_new_connection(self) -> PlansBySettings:
        self._connections += 1
        now = time.monotonic()
        if self._connections <= CONNECTIONS_BEFORE_SHARING or now - self._since > SHARING_SECONDS:
            self._plans, self._since = PlansBySettings(), now
        return self._plans


def _without_literals(sql: str) -> str:
    """`SELECT * FROM t WHERE id IN (1, 2)` becomes `SELECT * FROM t WHERE id IN (?)`."""
    head = _BULK_INSERT.match(sql)
    if head and not _MORE_THAN_VALUES.search(sql, head.end()):
        return head[0]
    return _LITERAL_LIST.sub("?", _LITERAL.sub(lambda match: match[1] or "?", sql))


def _has_name_in_literal(sql: str, pattern: str, statements: list[Statement]) -> bool:
    """As `read_csv('a.csv')` has."""
    if any(statement.has_names_in_strings for statement in statements):
        return True
    names: set[str] = set()
    for statement in statements:
        for node in nodes_of(statement):
            names.update([node.location] if isinstance(node, FileRef) else node.parts)
    sql, pattern = sql.lower(), pattern.lower()
    return any(name.lower() in sql and name.lower() not in pattern for name in names)
