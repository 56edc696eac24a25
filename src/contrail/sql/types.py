"""The values that go in and out of a SQL session."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from contrail.model.lineage import EdgeSubtype, EdgeType, Step

StatementKind = Literal[
    "data",
    "ddl",
    "begin",
    "commit",
    "rollback",
    "savepoint",
    "rollback_to",
    "release",
    "call",
    "set",
    "other",
    "unknown",
]


@dataclass(frozen=True, slots=True)
class TableName:
    """A table, view or routine, with its parts case-folded as its dialect folds them."""

    parts: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(self.parts)


@dataclass(frozen=True, slots=True)
class FileRef:
    """A path, a URL or a stage such as `@landing/orders`."""

    location: str

    def __str__(self) -> str:
        return self.location


SqlNode = TableName | FileRef


@dataclass(frozen=True, slots=True)
class TableInfo:
    name: TableName
    """The name as the database resolves it."""
    columns: tuple[str, ...]
    """Empty where they are not known."""
    temporary: bool = False


class Catalog(Protocol):
    """What a database knows. Each method answers None for something that it does not know."""

    def table(self, name: TableName) -> TableInfo | None: ...

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        """The columns of a file."""

    def routine(self, name: TableName) -> str | None:
        """The CREATE PROCEDURE or CREATE FUNCTION statement."""


class Unresolved(NamedTuple):
    line: int
    reason: str
    """May name tables and columns, and never quotes a literal."""
    columns_only: bool = False
    """Every table is known, and only some column lineage is missing."""


class ResultSource(NamedTuple):
    node: SqlNode
    column: str
    type: EdgeType
    subtype: EdgeSubtype
    masking: bool


class ResultColumn(NamedTuple):
    name: str
    """Empty for an expression whose name the database makes up."""
    sources: frozenset[ResultSource]


class ColumnChange(NamedTuple):
    table: TableName
    action: Literal["add", "drop", "rename", "retype"]
    column: str
    new_name: str | None = None


@dataclass(slots=True)
class Statement:
    """What one statement does. The statements of a called procedure or a block follow the call, as `nested` ones."""

    line: int
    kind: StatementKind = "other"
    step: Step[SqlNode] = field(default_factory=Step)
    unresolved: list[Unresolved] = field(default_factory=list)
    savepoint: str | None = None
    functions: set[str] = field(default_factory=set)
    """Called functions that are not known to be built in, and so may hide reads and writes."""
    result: list[ResultColumn] = field(default_factory=list)
    written_columns: dict[SqlNode, list[str]] = field(default_factory=dict)
    nested: bool = False
    """Inside a procedure, a block or a branch, so it may not have run."""
    defines: set[TableName] = field(default_factory=set)
    """The tables and views of a CREATE in any form, OR REPLACE and IF NOT EXISTS too."""
    column_changes: list[ColumnChange] = field(default_factory=list)
    unknown_names: set[str] = field(default_factory=set)
    """Those that no table has, in lower case. SQLite reads one in double quotes as a string."""
    cte_depth: int = 0
    """The length of the longest chain of CTEs that read one another."""


class Unreadable(Exception):
    """A statement that cannot be analysed. The message becomes its `unresolved` reason."""
