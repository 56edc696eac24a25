"""Mark the written columns that no edge accounts for: constants, and columns of unknown origin.

A mark is an edge from a node that is no dataset, so it follows its column through scratch tables and renames.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from contrail.model.lineage import ColumnEdge, DatasetId, EdgeType, Step

Mark = Literal["constant", "program", "untraced"]
"""`program` is a value out of the task's memory, and `untraced` one that its SQL could not be followed to."""

MARKS = DatasetId("", "")


class Escape(NamedTuple):
    """A column whose values reached the program's own code. An empty name stands for the number of rows."""

    source: DatasetId
    column: str
    type: EdgeType
    masking: bool


@dataclass(slots=True)
class Origins:
    """Of one output."""

    unknown: set[str | None] = field(default_factory=set)
    """None stands for the choice of its rows."""
    constant: set[str] = field(default_factory=set)
    has_untraced_sql: bool = False
    followed: set[DatasetId] = field(default_factory=set)
    """The inputs that can reach it only by their edges, and by what has `escaped`."""
    escaped: set[Escape] = field(default_factory=set)


def marks(target: DatasetId, columns: Iterable[str], mark: Mark) -> set[ColumnEdge[DatasetId]]:
    return {ColumnEdge(MARKS, mark, target, column) for column in columns}


def take_marks(net: Step[DatasetId], *, has_loaded: bool) -> dict[DatasetId, Origins]:
    """Remove the marks from a run's result. A program that has loaded nothing can only write values of its own."""
    found: dict[DatasetId, Origins] = defaultdict(Origins)
    taken = {edge for edge in net.columns if edge.source == MARKS}
    for edge in taken:
        is_unknown = edge.source_column == "untraced" or (edge.source_column == "program" and has_loaded)
        found[edge.target].has_untraced_sql |= edge.source_column == "untraced"
        if is_unknown:
            found[edge.target].unknown.add(edge.target_column)
        elif edge.target_column is not None:
            found[edge.target].constant.add(edge.target_column)
    net.columns -= taken
    net.reads.discard(MARKS)
    for edge in net.columns:
        if edge.target in found and edge.target_column is not None:
            found[edge.target].constant.discard(edge.target_column)
    return found
