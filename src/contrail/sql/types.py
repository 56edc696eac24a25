"""The values that go in and out of a SQL session."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Final, Literal, NamedTuple, Protocol

from contrail.model.lineage import ColumnEdge, EdgeSubtype, EdgeType, Step
from contrail.sql.servers import Server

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


@dataclass(frozen=True, slots=True)
class RemoteTable:
    """A table or a topic on another server. It is no `TableName`, so that nothing takes it for a local one."""

    parts: tuple[str, ...]
    """As the statement writes them."""
    server: Server

    def __str__(self) -> str:
        return ".".join(self.parts)


SqlNode = TableName | FileRef | RemoteTable


@dataclass(frozen=True, slots=True)
class TableInfo:
    name: TableName
    """The name as the database resolves it."""
    columns: tuple[str, ...]
    """Empty where they are not known."""
    temporary: bool = False
    generated: frozenset[str] = frozenset()
    """The columns that the database computes from the others."""


class Catalog(Protocol):
    """What a database knows. Each method answers None for something that it does not know."""

    def table(self, name: TableName) -> TableInfo | None: ...

    def file(self, ref: FileRef) -> tuple[str, ...] | None:
        """The columns of a file."""

    def routine(self, name: TableName) -> str | None:
        """The CREATE PROCEDURE or CREATE FUNCTION statement."""


class Problem(Enum):
    """Why some lineage is missing. Programs go by this, since the wording of a reason may change."""

    # After these, tables may be missing.
    SYNTAX = auto()
    """The statement does not parse, or has a form that is not understood."""
    OVER_LIMIT = auto()
    """It is past one of the sizes in `limits.py`."""
    JINJA_STATEMENT = auto()
    """`{% if full %}` is not run, so every branch is read."""
    DYNAMIC_SQL = auto()
    """`EXECUTE IMMEDIATE text`, where the text is not constant."""
    DYNAMIC_TABLE = auto()
    """`SELECT id FROM {{ table }}`"""
    DYNAMIC_FILE = auto()
    """`COPY orders FROM '{{ path }}'`"""
    UNKNOWN_PROCEDURE = auto()
    """`CALL load_orders()`, where its body is not known."""
    UNKNOWN_PREPARED = auto()
    """`EXECUTE load_orders`, with no PREPARE before it."""
    OTHER_LANGUAGE = auto()
    """A procedure or a block in a language such as JavaScript."""
    UNKNOWN_TABLES = auto()
    """The statement uses tables or files that it does not name, as `COPY orders FROM PROGRAM ...` does."""
    UNKNOWN_SERVER = auto()
    """A table such as `orders@crm` has no name in events, since the SQL does not give its server's address."""
    UNTRACED_ROWS = auto()
    """Rows that come from a procedure or go through a rule, as in `INSERT INTO orders EXEC list_orders`."""

    # After these, every table is known.
    UNEXPANDED_STAR = auto()
    """`SELECT *` from a table whose columns are not known."""
    UNKNOWN_POSITIONS = auto()
    """An INSERT with no column list, into a table whose columns are not known."""
    UNNAMED_COLUMN = auto()
    """`CREATE TABLE totals AS SELECT a + b FROM orders`, where the database makes up the column's name."""
    UNTRACED_VALUE = auto()
    """The result of a user's function that reads tables, and is more than one query."""
    AMBIGUOUS_COLUMN = auto()
    """A column that may come from more than one place."""
    UNKNOWN_COLUMN = auto()
    """A column that no table is known to have."""
    UNKNOWN_JOIN_KEYS = auto()
    """A NATURAL join of a table whose columns are not known."""


_COLUMN_PROBLEMS: Final = frozenset(
    {
        Problem.UNEXPANDED_STAR,
        Problem.UNKNOWN_POSITIONS,
        Problem.UNNAMED_COLUMN,
        Problem.UNTRACED_VALUE,
        Problem.AMBIGUOUS_COLUMN,
        Problem.UNKNOWN_COLUMN,
        Problem.UNKNOWN_JOIN_KEYS,
    }
)


class Unresolved(NamedTuple):
    line: int
    reason: str
    """For people. It may name tables and columns, and never quotes a literal."""
    kind: Problem
    procedure: str = ""
    """The name that was called, for `Problem.UNKNOWN_PROCEDURE`."""

    @property
    def columns_only(self) -> bool:
        """Every table is known, and only some column lineage is missing."""
        return self.kind in _COLUMN_PROBLEMS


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


class SchemaChange(NamedTuple):
    """A schema or a database is dropped, or else gets a `new_name`."""

    parts: tuple[str, ...]
    is_database: bool
    new_name: str | None = None


@dataclass(slots=True)
class Statement:
    """What one statement does. The statements of a called procedure or a block follow the call, as `nested` ones."""

    line: int
    kind: StatementKind = "other"
    step: Step[SqlNode] = field(default_factory=Step)
    unresolved: list[Unresolved] = field(default_factory=list)
    unplaced: set[ColumnEdge[SqlNode]] = field(default_factory=set)
    """The edges that wait for a schema: those into slots (`model/slots.py`), and `inferred` ones that match names."""
    savepoint: str | None = None
    functions: set[str] = field(default_factory=set)
    """Called functions that are not known to be built in, and so may hide reads and writes."""
    result: list[ResultColumn] = field(default_factory=list)
    result_rows: frozenset[ResultSource] = frozenset()
    """The columns that decide which rows the result has, and their order."""
    written_columns: dict[SqlNode, list[str]] = field(default_factory=dict)
    takes_values: bool = False
    """Whether it both reads and writes, and has a placeholder or a VALUES list that may hold a program's data."""
    nested: bool = False
    """Inside a procedure, a block or a branch, so it may not have run."""
    defines: set[TableName] = field(default_factory=set)
    """The tables and views of a CREATE in any form, OR REPLACE and IF NOT EXISTS too."""
    column_changes: list[ColumnChange] = field(default_factory=list)
    schema_changes: list[SchemaChange] = field(default_factory=list)
    unknown_names: set[str] = field(default_factory=set)
    """Those that no table has, in lower case. SQLite reads one in double quotes as a string."""
    other_systems: set[str] = field(default_factory=set)
    """The kinds of server on which it uses tables that have no name in events. "" stands for any kind."""
    has_names_in_strings: bool = False
    """Whether the same statement with other strings may have other lineage."""
    cte_depth: int = 0
    """The length of the longest chain of CTEs that read one another."""


class Unreadable(Exception):
    """A statement that cannot be analysed. The message becomes its `unresolved` reason."""

    def __init__(self, reason: str, kind: Problem = Problem.SYNTAX) -> None:
        super().__init__(reason)
        self.kind = kind
