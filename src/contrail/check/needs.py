"""What some SQL does with a table or a column that goes away."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Final, Literal, NamedTuple

from contrail.check.names import key_of
from contrail.code.scripts import Script, has_stand_in
from contrail.model.slots import Slot
from contrail.sql import Problem, Session, Statement, mask
from contrail.sql.column_uses import ColumnUses

STAR: Final = re.compile(r"(?:\bselect|\bdistinct|\ball|,|\.)\s*\*|\bnatural\b|\bcolumns\s*\(", re.IGNORECASE)
_SET_OPERATION: Final = re.compile(r"\b(?:union|intersect|minus|except(?!\s*\(\s*(?!select)))\b", re.IGNORECASE)
_DIALECTS: Final = (None, "snowflake", "bigquery", "postgres", "duckdb", "databricks", "tsql", "oracle", "mysql")
"""Tried in turn on SQL that names none."""
_SETTING: Final = re.compile(r"hole_(?:fix_(?:target|env_var|run_started_at|invocation_id)|run)_")
"""An unknown part that gives a value, and names no column."""
_BEFORE_A_NAME: Final = re.compile(r"_hole(?=\w*[\"`]?\.)")

Spot = tuple[str, str | None]
"""A table and its column. None stands for the whole table."""


class Use(NamedTuple):
    how: Literal["needs", "passes", "maybe"]
    """With "passes", a star hands the column on. The SQL still runs without it, and its outputs lose it too."""
    reaches: Sequence[Spot] = ()


def names(text: str, word: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE) is not None


class Needs:
    """It reads the SQL without any table's columns, so that it sees each name that the SQL spells out."""

    def __init__(self, scripts: Sequence[Script]) -> None:
        self._text = "\n".join(script.sql for script in scripts)
        self._dialect = scripts[0].dialect if scripts else None
        self._uses = ColumnUses()
        self.statements: list[Statement] = []
        for script in scripts:
            statements, uses = _read(script)
            self.statements += statements
            self._uses.named |= uses.named
            self._uses.passed |= uses.passed
        self._named = [(name.lower(), set(map(key_of, tables))) for name, tables in self._uses.named]
        steps = [each.step for each in self.statements]
        self._reads = {key_of(node) for step in steps for node in step.reads - step.renames.keys()}
        self._temporary = {key_of(node) for step in steps for node in step.temporary}
        self._outputs = sorted({key_of(node) for step in steps for node in step.writes} - self._temporary)
        self.is_whole = not any(script.is_unseen for script in scripts) and not _failures(self.statements)

    def has_unknown_code(self) -> bool:
        """Whether it has a part that may be any SQL. One in a string, or before a table's name, is not."""
        code = _BEFORE_A_NAME.sub("", _SETTING.sub("", self._text))
        return has_stand_in(code) and has_stand_in(mask(code, self._dialect))

    def named_of(self, table: str) -> set[str]:
        """The columns that only this table can give."""
        return {name for name, tables in self._named if tables == {table} and not has_stand_in(name)}

    def stars(self) -> Iterator[tuple[str, str, Slot]]:
        """The source and the target of each star that is written somewhere."""
        for statement in self.statements:
            for edge in statement.unplaced:
                slot = Slot.of(edge.target_column)
                if slot and slot.position in slot.layout.stars:
                    yield key_of(edge.source), key_of(edge.target), slot

    def use(self, tables: Collection[str], column: str | None, has_it: Callable[[str], bool]) -> Use | None:
        """`tables` are this SQL's names for one table. `has_it` tells whether another is known to have the column."""
        everything = [(table, None) for table in self._outputs]
        if column is None:
            if not self._reads.isdisjoint(tables):
                return Use("needs", everything)
            return None if self.is_whole else Use("maybe", everything)

        carriers = self._carriers(tables, column)
        passed = [(table, column) for table in self._outputs if table in carriers and table not in tables]
        for name, candidates in self._named:
            is_ours = not carriers.isdisjoint(candidates) and not any(map(has_it, candidates - carriers))
            if name == column and is_ours:
                return Use("needs", [*self._derived(carriers, column), *passed] or everything)
        if self._may_use(carriers, column):
            return Use("maybe", everything)
        return Use("passes", passed) if passed else None

    def _carriers(self, tables: Collection[str], column: str) -> set[str]:
        """These tables, and those that get the column from them by a star."""
        carriers = set(tables)
        for source, target, slot in self.stars():
            if source in carriers and slot.layout.by_name and column not in map(str.lower, slot.left_out):
                carriers.add(target)
        return carriers

    def _derived(self, carriers: set[str], column: str) -> list[Spot]:
        spots: dict[Spot, None] = {}
        for statement in self.statements:
            for edge in sorted(statement.step.columns, key=repr):
                table, name = key_of(edge.source), edge.source_column.lower()
                if (table in carriers and name == column) or (table, name) in spots or (table, None) in spots:
                    spots[key_of(edge.target), edge.target_column and edge.target_column.lower()] = None
        return [spot for spot in spots if spot[0] not in self._temporary]

    def _may_use(self, carriers: set[str], column: str) -> bool:
        has_unknown_code = has_stand_in(_SETTING.sub("", self._text))
        if not self.is_whole and (has_unknown_code or names(self._text, column) or STAR.search(self._text)):
            return True
        if not carriers.isdisjoint(map(key_of, self._uses.passed)):  # The rows go to code that is not read.
            return True
        # A column that leaves a star moves the others, where they are matched by position.
        starred = [slot for source, _, slot in self.stars() if source in carriers]
        if any(not slot.layout.by_name for slot in starred) or (starred and _SET_OPERATION.search(self._text)):
            return True
        problems = {problem.kind for statement in self.statements for problem in statement.unresolved}
        if Problem.UNKNOWN_JOIN_KEYS in problems or (Problem.UNEXPANDED_STAR in problems and not any(self.stars())):
            return not self._reads.isdisjoint(carriers)
        unknown_names = (tables for name, tables in self._named if has_stand_in(_SETTING.sub("", name)))
        return any(not carriers.isdisjoint(tables) for tables in unknown_names)


def _read(script: Script) -> tuple[list[Statement], ColumnUses]:
    readings = []
    for dialect in [script.dialect] if script.dialect else _DIALECTS:
        session = Session(dialect)
        uses = session.note_uses()
        readings.append((session.read("" if script.is_unseen else script.sql), uses))
        if not any(statement.kind == "unknown" for statement in readings[-1][0]):
            break
    return min(readings, key=lambda reading: _failures(reading[0]))


def _failures(statements: list[Statement]) -> int:
    """Every branch of a Jinja statement is read, so it hides nothing. Nor does a file's name hide a table."""
    problems = (problem for statement in statements for problem in statement.unresolved)
    return sum(
        not each.columns_only and each.kind not in (Problem.JINJA_STATEMENT, Problem.DYNAMIC_FILE) for each in problems
    )
