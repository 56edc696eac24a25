"""What a probe can tell a recording: `recording.add(reports.Read(file))`.

A report is plain data, so it means the same from a thread, a child process or a container. `journal.py` has its form
between processes. Raise `VERSION` when a released report changes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from contrail.model.facets import Json
from contrail.model.flow import Derivation
from contrail.model.gaps import Gap as Gap
from contrail.model.lineage import Column, DatasetId, FileId, Side, Step, TableKind

VERSION = 2

FileState = tuple[int, int]
"""A local file's time of change, in nanoseconds, and its size."""
Origin = tuple[DatasetId, str | None, Derivation]
"""A column that was loaded, or None for the rows, and how a value derives from it. See `frames/loads.py`."""
Origins = frozenset[Origin]


class Lineage(NamedTuple):
    """Of what the program has written."""

    columns: dict[str, Origins]
    rows: Origins


class Heading(NamedTuple):
    """The labels that some data came with."""

    labels: tuple[str, ...]
    names: frozenset[str] = frozenset()
    """Those that are known to be names, with the names of nested fields."""
    may_be_header: bool = False
    """Nothing in the cells speaks for a header or against one, so it depends on how familiar the labels are."""


# Tables, and datasets of any kind


class Work(NamedTuple):
    """A statement that took effect, or any other work on several datasets at once."""

    step: Step[DatasetId]
    is_followed: bool = False
    """For a query: whether `Loaded` and `Escaped` tell what becomes of its result. If not, all that it read escapes."""


class Consulted(NamedTuple):
    """A statement read these inside the database, for a write that may yet be rolled back."""

    tables: set[DatasetId]


class Ensured(NamedTuple):
    """A statement with IF NOT EXISTS, which may have done nothing. A table that is then only read is no output."""

    table: DatasetId


class DroppedIfThere(NamedTuple):
    """A DROP with IF EXISTS. It counts only for a table that the run is known to have used."""

    table: DatasetId


class ColumnRenamed(NamedTuple):
    table: DatasetId
    old: str
    new: str | None
    """None where the column was dropped."""


class Described(NamedTuple):
    dataset: DatasetId
    columns: Sequence[Column]
    facets: Json | None = None
    kind: TableKind | None = None
    """Where a database's catalog has told it."""


class Defined(NamedTuple):
    """What a catalog says a dataset is made of. It is no work of the task's."""

    dataset: DatasetId
    kind: TableKind
    step: Step[DatasetId]
    seen_at: float
    """In seconds since the epoch."""
    is_traced: bool = True
    """Whether the step has all its column edges."""


class RowsAdded(NamedTuple):
    dataset: DatasetId
    rows: int | None
    """None stands for an unknown number, which makes the total unknown."""


class Sent(NamedTuple):
    """A producer has messages for a topic that are not known to have failed (1), or has none any more (-1)."""

    topic: DatasetId
    change: int


class Emptied(NamedTuple):
    """A table that is kept as a folder has lost all its earlier rows."""

    table: FileId


class Query(NamedTuple):
    sql: str
    dialect: str


class GeneratedQuery(NamedTuple):
    """SQL that a tool made of the code in a `RanCode`. It may differ between two runs of the same code."""

    sql: str
    dialect: str


# Files and objects


class Read(NamedTuple):
    file: DatasetId
    size: int | None = None
    changed: int = 0
    """When a local file was last changed."""
    is_followed: bool = False
    """A frame's reader has opened it, and not the program itself. The recording fills this in."""


class Wrote(NamedTuple):
    file: DatasetId
    size: int | None = None
    unless_still: FileState | None = None
    """The state of a local file that was opened for writing, but may stay as it is."""
    replaces: bool = False
    """Whether nothing is left of what the file held."""
    is_followed: bool = False


class Suspected(NamedTuple):
    """A command is about to touch a local file. A write counts only if the file's state changes."""

    side: Side
    file: FileId
    state: FileState | None


class Attempted(NamedTuple):
    """Work on files or tables that may have failed. It is inferred, and is not said to have emptied or dropped any."""

    step: Step[DatasetId]


class Copied(NamedTuple):
    """An end that is None is no dataset, as a buffer is not."""

    source: DatasetId | None
    target: DatasetId | None


class Saved(NamedTuple):
    """A local file has the very bytes of a download. If the program wrote it, it is a copy."""

    source: DatasetId
    target: DatasetId


class Moved(NamedTuple):
    source: FileId
    target: FileId
    changed: int = 0
    is_folder: bool = False


class Removed(NamedTuple):
    file: DatasetId


class MadeFolder(NamedTuple):
    path: str


class Linked(NamedTuple):
    """A symbolic link was made."""

    link: str
    target: str | None
    """None where it was removed."""


class UsedCode(NamedTuple):
    """A script or a module of the user's was run or imported."""

    path: str


class CodeFolder(NamedTuple):
    """A folder of the user's code. The SQL and settings in it and around it are not data."""

    path: str


class UsedClient(NamedTuple):
    """An installed package made an HTTP request. Its files may spell out the endpoint."""

    files: tuple[str, ...]


class Root(NamedTuple):
    """A reader or writer was given this location, so the `key=value` folders below it are partitions."""

    location: FileId
    is_whole: bool = False
    """Whether it is a table's folder, all of whose files are that table."""


# Frames


class FrameRead(NamedTuple):
    source: DatasetId | None
    """None for a buffer whose source is not known."""
    columns: Sequence[Column]
    rows: int | None
    whole: bool
    """Whether these are all the source's columns, and not a choice of them."""
    heading: Heading | None = None
    """Which labels are known to be names. Without it, a schema gave them all."""
    is_followed: bool = False
    """Whether the frames that come of it are traced. If not, the whole source escapes."""
    was_open: bool = False
    """Whether the reader was given a file that the program had opened."""


class FrameWritten(NamedTuple):
    target: DatasetId | None
    columns: Sequence[Column]
    rows: int | None
    append: bool
    lineage: Lineage | None = None
    """Without it, every column is unknown."""
    was_open: bool = False


class UsedFrames(NamedTuple):
    """A frame went into a database or came out of one."""


class Steered(NamedTuple):
    """The program has put values in a query. From now on, traces may name `loads.EARLIER_VALUES`."""


class Loaded(NamedTuple):
    """From now on, traces may name these columns of the `load`, which stands for what the source holds now."""

    source: DatasetId
    load: DatasetId
    names: Sequence[str]


class Escaped(NamedTuple):
    """Traced values have reached code that is not followed."""

    origins: Origins


class Filled(NamedTuple):
    """The program wrote these columns from its memory."""

    dataset: DatasetId
    names: Sequence[str]
    lineage: Lineage | None = None


# What tells names from data values


class Pivoted(NamedTuple):
    """These column labels were made from cells. None stands for unknown ones."""

    labels: Sequence[str] | None


class LabelsFromLiterals(NamedTuple):
    """A view has named these columns after the literals in its query."""

    labels: Sequence[str]


class RecordKeys(NamedTuple):
    """A frame was made from records that share these keys."""

    keys: Heading


class LabelsRenamed(NamedTuple):
    old_names: dict[str, str]
    """By the new ones."""


class LabelsFromSql(NamedTuple):
    labels: Sequence[str]


class LabelsToSql(NamedTuple):
    labels: Sequence[str]


class OpenedCode(NamedTuple):
    """A file of the user's code or settings, which may spell out names."""

    path: str


class Settings(NamedTuple):
    """Texts that the user wrote, in any nesting of lists and dicts."""

    texts: object


class Names(NamedTuple):
    """Texts that may stand in a path, such as a Variable or the name of an archive's member. In any nesting."""

    texts: object


class Listed(NamedTuple):
    """The task has listed a local folder, so it was given the names of the files there."""

    folder: str


class WroteRows(NamedTuple):
    """The program's own code chose this file's first row."""

    file: FileId


class WroteValue(NamedTuple):
    """An XCom that is no frame has these keys, or this first row."""

    dataset: DatasetId
    labels: Sequence[str]


class Entered(NamedTuple):
    """The task begins with this function or class."""

    file: str
    name: str


class Concealed(NamedTuple):
    """Values that the task gave to a database or a shell, to be masked wherever they turn up."""

    values: Sequence[str]


# Tools that run a project of the user's


class RanCode(NamedTuple):
    """One piece of the project, such as a dbt model."""

    name: str
    hash: str
    file: str | None
    outputs: set[DatasetId]
    is_sql_alone: bool
    """Whether its statements alone decided its outputs, whatever else the task has loaded."""


class WorkedBeside(NamedTuple):
    """A tool reported its own datasets. If the task has some too, data may have passed between them: a gap."""

    gap: Gap


class Checked(NamedTuple):
    dataset: DatasetId
    name: str
    kind: str
    column: str | None
    passed: bool


# What was stated, and what was not seen


class Stated(NamedTuple):
    side: Side
    item: object
    """Whatever `contrail.track` takes."""


class PythonStarted(NamedTuple):
    """Unless a `PythonJoined` follows, it is a gap."""


class PythonJoined(NamedTuple):
    pass


class Connected(NamedTuple):
    """A connection or a use of native code. It is a gap, unless one of its callers is `Explained`."""

    gap: Gap
    calling_modules: frozenset[str]


class Reachable(NamedTuple):
    """The task has a connection's settings for these, so each open gap may have reached them."""

    systems: Sequence[str]


class Explained(NamedTuple):
    """What this module sends over the network is reported in another way."""

    module: str


DatasetReport = (
    Work
    | Consulted
    | Ensured
    | DroppedIfThere
    | ColumnRenamed
    | Described
    | Defined
    | RowsAdded
    | Sent
    | Emptied
    | Query
    | GeneratedQuery
)
FileReport = (
    Read
    | Wrote
    | Suspected
    | Attempted
    | Copied
    | Saved
    | Moved
    | Removed
    | MadeFolder
    | Linked
    | UsedCode
    | CodeFolder
    | UsedClient
    | Root
)
FrameReport = FrameRead | FrameWritten | UsedFrames | Steered | Loaded | Escaped | Filled
LabelReport = (
    Pivoted
    | LabelsFromLiterals
    | RecordKeys
    | LabelsRenamed
    | LabelsFromSql
    | LabelsToSql
    | WroteRows
    | WroteValue
    | Entered
    | OpenedCode
    | Settings
    | Names
    | Listed
    | Concealed
)
ToolReport = RanCode | WorkedBeside | Checked
CoverageReport = Stated | Gap | PythonStarted | PythonJoined | Connected | Reachable | Explained
Report = DatasetReport | FileReport | FrameReport | LabelReport | ToolReport | CoverageReport
