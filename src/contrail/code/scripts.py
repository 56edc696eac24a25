"""A piece of SQL, with where it stands and what its statements do."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Final

from contrail.code.places import Place
from contrail.code.unknowns import UNKNOWN_PART, has_unknown, is_unknown
from contrail.model.flow import Flow
from contrail.model.lineage import Step
from contrail.sql import Catalog, Problem, Session, Statement
from contrail.sql.types import SqlNode

_STAND_IN: Final = re.compile(r"hole_(?:run|fix)_\w*?_hole", re.IGNORECASE)
_ONLY_BIGQUERY: Final = re.compile(r'\bexecute\s+immediate\s+"', re.IGNORECASE)
"""Other dialects would take the quoted SQL for a variable's name."""
_OTHER_DIALECTS: Final = ("tsql", "oracle", "bigquery", "snowflake", "hive", "mysql")


@dataclass(eq=False)
class Script:
    text: str
    """With a mark for each part that is not known."""
    dialect: str | None
    place: Place
    """Of its first line."""
    keeps_lines: bool = False
    """Its lines are those of the file."""
    is_file: bool = False
    included: set[Path] = field(default_factory=set)
    statements: list[Statement] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.dialect is None and _ONLY_BIGQUERY.search(self.text):
            self.dialect = "bigquery"

    @property
    def is_unseen(self) -> bool:
        return is_unknown(self.text.strip(" \n\t;"))

    @cached_property
    def is_complete(self) -> bool:
        return not has_unknown(self.text) and "{%" not in self.text

    @property
    def sql(self) -> str:
        """With a name in the place of each unknown part, so that `{schema}.orders` is still some `orders`."""
        return UNKNOWN_PART.sub(_stand_in, self.text)

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _varying(self) -> dict[str, str]:
        return {_stand_in(each): each["source"] for each in UNKNOWN_PART.finditer(self.text) if each["per_run"]}

    def varying_parts_of(self, name: str) -> list[str]:
        """The code behind the parts of a table's name that vary by run."""
        return [self._varying[each] for each in _STAND_IN.findall(name.lower()) if each in self._varying]

    def place_of(self, line: int) -> Place:
        """A comment silences a statement from anywhere between the semicolons around it, or from its task."""
        lines = self._lines
        first = last = min(line, len(lines)) - 1
        while first and ";" not in lines[first - 1]:
            first -= 1
        while last < len(lines) - 1 and ";" not in lines[last].partition("--")[0]:
            last += 1
        around = "\n".join([self.place.around, *lines[first : last + 1]])
        return Place(self.place.path, self.place.line + (line - 1) * self.keeps_lines, around)


def is_partly_traced(statement: Statement) -> bool:
    """Edges that only wait for a schema do not count, since the store completes them."""
    problems = {problem.kind for problem in statement.unresolved}
    if statement.unplaced:
        problems -= {Problem.UNEXPANDED_STAR, Problem.UNKNOWN_POSITIONS}
    return bool(problems)


def has_stand_in(name: str) -> bool:
    return _STAND_IN.search(name) is not None


def readable(name: str) -> str:
    return _STAND_IN.sub("{...}", name)


def analyse(scripts: Sequence[Script], catalog: Catalog | None = None) -> list[list[Statement]]:
    """The statements of each script. Those of one dialect share a session, and so their temporary tables."""
    sessions: dict[str | None, Session] = {}
    results = []
    for script in scripts:
        if script.dialect not in sessions:
            sessions[script.dialect] = Session(script.dialect, catalog)
        best = [] if script.is_unseen else sessions[script.dialect].read(script.sql)
        for dialect, sql in _other_readings(script):
            if not _failures(best):
                break
            best = min(best, Session(dialect, catalog).read(sql), key=_failures)
        results.append(best)
    return results


def net_effect(statements: Iterable[Statement]) -> Step[SqlNode]:
    """Without the tables that the statements make and then drop."""
    flow: Flow[SqlNode] = Flow()
    for each in statements:
        flow.add(replace(each.step, lifecycle={**each.step.lifecycle, **dict.fromkeys(each.defines, "CREATE")}))
    return flow.result()


def _other_readings(script: Script) -> Iterator[tuple[str | None, str]]:
    if has_unknown(script.text):
        # A name fits only some places. The SQL reader can take a template for a clause too.
        yield (
            script.dialect,
            UNKNOWN_PART.sub(lambda each: "{{ run }}" if each["per_run"] else _stand_in(each), script.text),
        )
    if script.dialect is None:
        yield from ((dialect, script.sql) for dialect in _OTHER_DIALECTS)


def _failures(statements: list[Statement]) -> int:
    """Outside T-SQL and Oracle, `EXEC name` reads as a prepared statement that was never prepared."""
    problems = [gap.kind for statement in statements for gap in statement.unresolved]
    unreadable = [statement for statement in statements if statement.kind == "unknown"]
    return len(unreadable) + problems.count(Problem.UNKNOWN_PREPARED)


def _stand_in(found: re.Match[str]) -> str:
    words = re.sub(r"[^a-z0-9]+", "_", found["source"].lower()).replace("_hole", "")
    return f"hole_{'run' if found['per_run'] else 'fix'}_{words}_hole"
