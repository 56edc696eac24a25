"""The statements that a write sets off through triggers and cascading keys, where the database does not tell."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from contrail.capture import recorder
from contrail.capture.databases.base import Database, Table, backticked, quoted
from contrail.sql.types import Problem, Statement, TableName, Unresolved

MAX_SEARCHED_CHARACTERS = 20_000
HIDDEN_TRIGGERS = "wrote to a table whose triggers could not be read"

VERB = re.compile(r"\b(insert|update|delete|merge|copy|truncate)\b", re.IGNORECASE)
_INSERTS_TOO = re.compile(r"\s*(?:REPLACE|LOAD\s+DATA)\b", re.IGNORECASE)
_REPLACES = re.compile(r"^\s*REPLACE\b|\bREPLACE\s+INTO\b", re.IGNORECASE)
_CHANGED_ROW = re.compile(r"(?<!RETURN )\b(?:NEW|OLD)\b", re.IGNORECASE)
_FROM_CHANGED_ROW = Unresolved(0, "a trigger's values come from the changed row", Problem.UNTRACED_VALUE)
_ASSIGNED = re.compile(r"(?:\bSET\b|\bUPDATE\b|,)\s*(\([^()=']*\)|[\w.`\"\[\]]+)\s*=", re.IGNORECASE)


def verbs_of(sql: str) -> set[str]:
    verbs = {verb.lower() for verb in VERB.findall(sql)}
    return verbs | {"insert"} if _INSERTS_TOO.match(sql) else verbs


def read_changed_row(source: str, statements: list[Statement], table: TableName) -> None:
    """Where a trigger uses NEW or OLD, what it writes elsewhere may come from any column of its table."""
    if not _CHANGED_ROW.search(source):
        return
    for statement in statements:
        if statement.step.writes - {table}:
            statement.step.reads.add(table)
            statement.unresolved.append(_FROM_CHANGED_ROW)


class _Text:
    """Each fact is searched for once, since a script may write many tables."""

    def __init__(self, sql: str) -> None:
        self._sql = sql

    @cached_property
    def verbs(self) -> set[str]:
        return verbs_of(self._sql)

    @cached_property
    def replaces(self) -> bool:
        return bool(_REPLACES.search(self._sql))

    @cached_property
    def assigned(self) -> set[str]:
        return set(re.findall(r"\w+", " ".join(_ASSIGNED.findall(self._sql)).lower()))


class Triggers:
    """Follows one text. Each body runs once, however often it is set off."""

    def __init__(self, database: Database, read: Callable[[str], list[Statement]]) -> None:
        self._database = database
        self._read = read
        self._fired: set[str] = set()

    def set_off_by(self, sql: str, statements: list[Statement], *, fires_triggers: bool = True) -> list[Statement]:
        found = []
        own_text = _Text(sql)
        # A nested statement's text is somewhere in a routine's.
        with_routines = _Text("; ".join([sql, *self._database.routine_sources]))
        writes = self._writes(statements)
        kinds = [(table, each.nested, bool(each.written_columns.get(table))) for each, table in writes]
        for table, is_nested, has_values in dict.fromkeys(kinds):
            verbs = {"insert", "update", "delete"} if is_nested else own_text.verbs
            described = self._database.tables[table]
            if fires_triggers and recorder.current and self._database.may_hide_triggers(described, verbs):
                recorder.current.add(self._database.gap(HIDDEN_TRIGGERS))
            for verb, body in described.trigger_bodies:
                if fires_triggers and verb in verbs:
                    found += self._follow(body, table, fires_triggers=True)
            for body in self._cascades(with_routines if is_nested else own_text, table, is_nested, has_values):
                found += self._follow(body, table, fires_triggers=self._database.cascades_fire_triggers)
        return found

    def _writes(self, statements: list[Statement]) -> Iterator[tuple[Statement, TableName]]:
        for statement in statements:
            for table in statement.step.writes:
                if statement.kind == "data" and isinstance(table, TableName) and table in self._database.tables:
                    yield statement, table

    def _follow(self, body: str, table: TableName, *, fires_triggers: bool) -> list[Statement]:
        if body in self._fired:
            return []
        self._fired.add(body)
        inner = [each for each in self._read(body) if each.kind == "data" or each.unresolved]
        read_changed_row(body, inner, table)
        further = self.set_off_by(body, inner, fires_triggers=fires_triggers)
        return [replace(each, nested=True) for each in inner + further]

    def _cascades(self, text: _Text, table: TableName, is_nested: bool, has_values: bool) -> Iterator[str]:
        """What the keys that refer to a table do, as SQL."""
        deletes = text.replaces if has_values else is_nested or "delete" in text.verbs
        assigned = text.assigned if has_values and "update" in text.verbs else set()
        if not deletes and not assigned:
            return
        for key in self._database.keys_to(table):
            if key.table == table.parts:  # the table is written anyway, and its count stays the driver's
                continue
            if deletes and key.on_delete == "CASCADE":
                yield f"DELETE FROM {self._written(*key.table)}"
            follows_update = key.refers_to.lower() in assigned and key.on_update.startswith(("CASCADE", "SET"))
            if follows_update or (deletes and key.on_delete.startswith("SET")):
                yield f"UPDATE {self._written(*key.table)} SET {self._written(key.column)} = NULL"

    def _written(self, *parts: str) -> str:
        if self._database.dialect == "postgres":
            return ".".join(map(quoted, parts))
        return backticked(*parts)

    def written_tables(self, statements: list[Statement]) -> list[Table]:
        return [self._database.tables[table] for _, table in self._writes(statements)]
