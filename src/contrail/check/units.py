"""What the SQL of one task, or of one file, does to tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Final, NamedTuple

from contrail.check.names import key_of, known_ending
from contrail.check.needs import Needs, names
from contrail.code.places import Place
from contrail.code.scripts import Script, analyse, has_stand_in, net_effect, readable
from contrail.code.source import Work
from contrail.code.unknowns import UNKNOWN_PART, has_unknown, shown
from contrail.model.lineage import Step
from contrail.sql import Catalog, ColumnChange, Problem, ResultColumn, Statement, TableName
from contrail.sql.types import SqlNode

_HIDES_COLUMNS: Final = frozenset(
    {
        Problem.UNEXPANDED_STAR,
        Problem.UNKNOWN_POSITIONS,
        Problem.UNNAMED_COLUMN,
        Problem.UNTRACED_VALUE,
        Problem.UNTRACED_ROWS,
    }
)
"""After these, a statement may write columns that are not listed."""


class Edge(NamedTuple):
    source: str
    source_column: str
    target: str
    target_column: str


@dataclass(slots=True)
class Output:
    place: Place
    columns: dict[str, None] = field(default_factory=dict)
    """In order, and in lower case."""
    is_defined: bool = False
    is_filled: bool = False
    """It gets rows, or is a view."""
    has_unknown_columns: bool = False

    @property
    def is_whole_definition(self) -> bool:
        return self.is_defined and not self.has_unknown_columns


class Unit:
    """The SQL of one task, or of one file that no task runs. `statements` has a list for each of its scripts."""

    def __init__(self, path: Path, work: Work, statements: list[list[Statement]]) -> None:
        self.path = path
        self.work = work
        self.statements: list[tuple[Script, Statement]] = [
            (script, each) for script, group in zip(work.scripts, statements, strict=True) for each in group
        ]
        self.task_id = _settled(work.task_id)
        self.dag_id = _settled(work.task.dag.get("dag_id")) if work.task else None
        self.identity = (self.dag_id or str(path), work.task_id or work.label)
        self.text = "\n".join(script.text for script in work.scripts)

    @property
    def is_known_task(self) -> bool:
        return bool(self.dag_id and self.task_id)

    @property
    def is_built_unseen(self) -> bool:
        """Whether a part of its SQL is settled before any run, by code that could not be followed."""
        return any(not found["per_run"] for found in UNKNOWN_PART.finditer(self.text))

    def with_catalog(self, catalog: Catalog) -> "Unit":
        return Unit(self.path, self.work, analyse(self.work.scripts, catalog))

    @property
    def paths(self) -> set[Path]:
        return {self.path, *(script.place.path for script in self.work.scripts)}

    @property
    def connections(self) -> list[object]:
        return self.work.task.connections if self.work.task else []

    @cached_property
    def needs(self) -> Needs:
        return Needs(self.work.scripts)

    @cached_property
    def effect(self) -> Step[SqlNode]:
        return net_effect(statement for _, statement in self.statements)

    @cached_property
    def reads(self) -> set[str]:
        return {key_of(node) for _, each in self.statements for node in _sources(each.step)}

    @cached_property
    def affected(self) -> set[str]:
        return {key_of(node) for node in (*self.effect.writes, *self.effect.renames)}

    @cached_property
    def outputs(self) -> dict[str, Output]:
        """The tables and files that are there after it has run, and that it made or filled."""
        found: dict[SqlNode, Output] = {}
        for script, statement in self.statements:
            step = statement.step
            found |= {new: found.pop(old) for old, new in step.renames.items() if old in found}
            for node in step.writes - {*step.renames, *step.renames.values()}:
                if step.lifecycle.get(node) in ("DROP", "TRUNCATE"):
                    continue
                is_defined = node in statement.defines
                is_filled = statement.kind == "data" or (is_defined and bool(step.reads))
                if is_filled or is_defined:
                    output = found.setdefault(node, Output(script.place_of(statement.line)))
                    _add_write(output, statement, node, is_filled=is_filled)
            for change in statement.column_changes:
                if change.table in found:
                    _alter(found[change.table].columns, change)
        lasting = {node for node in self.effect.writes if self.effect.lifecycle.get(node) != "DROP"}
        return {key_of(node): output for node, output in found.items() if node in lasting}

    @cached_property
    def edges(self) -> set[Edge]:
        """Where values go unmasked."""
        return {
            Edge(key_of(edge.source), edge.source_column.lower(), key_of(edge.target), edge.target_column.lower())
            for edge in self.effect.columns
            if edge.type == "DIRECT" and edge.target_column and not edge.masking
        }

    def results(self) -> Iterator[tuple[ResultColumn, Place]]:
        """The columns that its queries hand to Python, to an XCom or to a transfer."""
        for script, statement in self.statements:
            for column in statement.result:
                yield column, script.place_of(statement.line)

    def place_of(self, node: SqlNode) -> Place:
        """Where it last writes or renames a table."""
        for script, statement in reversed(self.statements):
            if node in statement.step.writes or node in statement.step.renames:
                return script.place_of(statement.line)
        return self.work.place

    def gaps(self) -> Iterator[tuple[Place, str]]:
        """Where it may touch tables that are not known."""
        for script in self.work.scripts:
            if script.is_unseen:
                yield script.place, f"the SQL in {shown(script.text.strip())} cannot be read from here"
        for script, statement in self.statements:
            for gap in statement.unresolved:
                # Every branch of a Jinja statement is read, so it hides no table.
                if not gap.columns_only and gap.kind is not Problem.JINJA_STATEMENT:
                    yield script.place_of(gap.line), readable(gap.reason)
            for node in statement.step.writes - statement.step.temporary:
                if isinstance(node, TableName) and not known_ending(key_of(node)):
                    yield script.place_of(statement.line), f"the name of {readable(str(node))} is not in the code"

    def may_read(self, name: str) -> bool:
        """Whether it may read a table of this name, although its SQL is not seen to."""
        tables = (node for _, each in self.statements for node in each.step.reads if isinstance(node, TableName))
        if not all(known_ending(key_of(node)) for node in tables) or any(each.is_unseen for each in self.work.scripts):
            return True
        return not self.needs.is_whole and names(self.text, name)


def _sources(step: Step[SqlNode]) -> set[SqlNode]:
    return step.reads - step.temporary - step.renames.keys()


def _add_write(output: Output, statement: Statement, node: SqlNode, *, is_filled: bool) -> None:
    names = [name.lower() for name in statement.written_columns.get(node, ())]
    output.columns |= dict.fromkeys(name for name in names if not has_stand_in(name))
    output.is_defined |= node in statement.defines
    output.is_filled |= is_filled
    is_hidden = any(gap.kind in _HIDES_COLUMNS for gap in statement.unresolved)
    lists_none = node in statement.defines and not names
    output.has_unknown_columns |= is_hidden or lists_none or any(map(has_stand_in, names))


def _alter(columns: dict[str, None], change: ColumnChange) -> None:
    if change.action in ("drop", "rename"):
        columns.pop(change.column.lower(), None)
    if change.action in ("add", "rename"):
        columns[(change.new_name or change.column).lower()] = None


def _settled(name: object) -> str | None:
    """An id that the code spells out in full."""
    if isinstance(name, str) and not has_unknown(name):
        return name
    return None
