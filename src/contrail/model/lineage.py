"""What one piece of work read and wrote. The node type varies: SQL speaks of tables, and capture of datasets."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeVar

Node = TypeVar("Node", bound=Hashable)

EdgeType = Literal["DIRECT", "INDIRECT"]
EdgeSubtype = Literal[
    "IDENTITY", "TRANSFORMATION", "AGGREGATION", "FILTER", "JOIN", "GROUP_BY", "SORT", "WINDOW", "CONDITIONAL"
]
Side = Literal["inputs", "outputs"]
Lifecycle = Literal["CREATE", "ALTER", "OVERWRITE", "TRUNCATE", "RENAME", "DROP"]
TableKind = Literal["TABLE", "VIEW", "MATERIALIZED_VIEW", "PARTITION", "GENERATED_COLUMNS"]
"""All but a plain `TABLE` have a definition in their database's catalog. An inheritance child is a `PARTITION`."""


class DatasetId(NamedTuple):
    """A dataset as OpenLineage names it, such as `("s3://lake", "orders")`."""

    namespace: str
    name: str


class FileId(DatasetId):
    """A file, an object or a folder of them, as opposed to a table."""

    __slots__ = ()

    @property
    def is_local(self) -> bool:
        return self.namespace == "file"


class Column(NamedTuple):
    name: str
    type: str | None = None


@dataclass(frozen=True, slots=True)
class ColumnEdge(Generic[Node]):
    source: Node
    source_column: str
    target: Node
    target_column: str | None
    """None where the source column decides which rows the whole target gets, as a filter or a join key does."""
    type: EdgeType = "DIRECT"
    subtype: EdgeSubtype = "IDENTITY"
    masking: bool = False
    inferred: bool = False
    """Matched by name, where the computation itself was not seen."""


@dataclass(slots=True)
class Step(Generic[Node]):
    """One statement or file operation. Its writes derive from its reads."""

    reads: set[Node] = field(default_factory=set)
    writes: set[Node] = field(default_factory=set)
    columns: set[ColumnEdge[Node]] = field(default_factory=set)
    lifecycle: dict[Node, Lifecycle] = field(default_factory=dict)
    """What became of a written node, beyond a change to its rows."""
    temporary: set[Node] = field(default_factory=set)
    """The nodes here that end with their session."""
    renames: dict[Node, Node] = field(default_factory=dict)
    """Old name to new name, all at once, so that a swap is two entries."""
