"""What a finished recording saw."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from contrail.capture.origins import Origins
from contrail.capture.reports import RanCode
from contrail.model.facets import WITHHELD, Evidence, Json
from contrail.model.gaps import Gap, reasons_of
from contrail.model.lineage import Column, ColumnEdge, DatasetId, Lifecycle, Side, TableKind
from contrail.privacy.decisions import Decisions
from contrail.privacy.user_code import UserCode

MAX_COLUMNS = 2_000


def within_limit(columns: Sequence[Column]) -> tuple[Column, ...]:
    """The columns past the limit become the one that stands for any column that is not named."""
    if len(columns) <= MAX_COLUMNS:
        return tuple(columns)
    return (*columns[: MAX_COLUMNS - 1], Column(WITHHELD))


@dataclass(slots=True)
class Access:
    """How a run touched one dataset."""

    evidence: Evidence = "observed"
    columns: tuple[Column, ...] = ()
    rows: int | None = None
    size: int | None = None
    files: int = 0
    partitions: set[str] = field(default_factory=set)
    is_root: bool = False
    lifecycle: Lifecycle | None = None
    previous_name: DatasetId | None = None
    sources: set[DatasetId] | None = None
    """The inputs that feed this output, where it is certain that the others do not."""
    origins: Origins = field(default_factory=Origins)
    facets: Json = field(default_factory=dict)
    """Further input or output facets."""
    kind: TableKind | None = None


@dataclass(slots=True)
class Definition:
    """What a database's catalog says a dataset is made of. A partition has its table among its outputs too."""

    dataset: DatasetId
    kind: TableKind
    seen_at: float
    inputs: dict[DatasetId, Access] = field(default_factory=dict)
    outputs: dict[DatasetId, Access] = field(default_factory=dict)
    columns: set[ColumnEdge[DatasetId]] = field(default_factory=set)


@dataclass(slots=True)
class Observation:
    inputs: dict[DatasetId, Access] = field(default_factory=dict)
    outputs: dict[DatasetId, Access] = field(default_factory=dict)
    columns: set[ColumnEdge[DatasetId]] = field(default_factory=set)
    definitions: list[Definition] = field(default_factory=list)
    queries: list[tuple[str, str]] = field(default_factory=list)
    """Each distinct SQL text, unmasked, with its dialect."""
    is_sql_generated: bool = False
    """Whether a tool made all the queries, of its `tool_code`."""
    tool_code: list[RanCode] = field(default_factory=list)
    used_code: set[str] = field(default_factory=set, compare=False)
    """The paths of the user's scripts and modules that were run or imported."""
    code_elsewhere: dict[str, str] = field(default_factory=dict, compare=False)
    """The same for those in a container, each with a hash of its text."""
    gaps: list[Gap] = field(default_factory=list)
    """Why this may not be everything."""
    loads_data: bool = False
    """Whether data reached the program itself, from where it may have gone into any output."""
    uses_frames: bool = False
    declared: list[tuple[Side, object]] = field(default_factory=list)
    passed_through: set[DatasetId] = field(default_factory=set)
    """Files that were made and removed again."""
    roots: set[DatasetId] = field(default_factory=set)
    concealed: set[str] = field(default_factory=set)
    """Values that the task gave to a database or a shell, to be masked wherever they turn up."""
    code: UserCode = field(default_factory=UserCode, compare=False)
    decisions: Decisions = field(default_factory=Decisions, compare=False)

    @property
    def reasons(self) -> list[str]:
        return reasons_of(self.gaps)
