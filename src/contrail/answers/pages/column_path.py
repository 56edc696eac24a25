"""Where one column comes from and where it goes, by the edges that name it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from contrail.answers.column_index import EVERY_COLUMN
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import Nodes
from contrail.model.facets import Evidence
from contrail.store.read.graph import Graph

MOST_DATASETS = 40
_MOST_STEPS = 20 * MOST_DATASETS

Place = tuple[int, str]
"""The id of a dataset, and one of its columns."""


@dataclass
class ColumnPath:
    columns: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By dataset, in lower case. None of them where the column only decides which rows a dataset gets."""
    steps: list[JobStep] = field(default_factory=list)
    truncated: bool = False

    @property
    def edges(self) -> dict[tuple[int, int], Evidence]:
        reads = {(step.source_id, step.job_id): step.read_evidence for step in self.steps}
        writes = {(step.job_id, step.target_id): step.write_evidence for step in self.steps if step.target_id}
        return reads | writes

    def add(self, step: JobStep, dataset_id: int | None, column: str | None) -> Place | None:
        """Add a step if there is room, and return the place from which to go on."""
        has_no_room = dataset_id not in self.columns and len(self.columns) >= MOST_DATASETS
        if has_no_room or len(self.steps) >= _MOST_STEPS:
            self.truncated = True
            return None
        self.steps.append(step)
        if dataset_id is None:
            return None
        columns = self.columns[dataset_id]  # the dataset is on the path also without a column
        if not column:
            return None
        columns.add(column.casefold())
        return dataset_id, column.casefold()


def column_path(graph: Graph, nodes: Nodes, start: Place) -> ColumnPath:
    path = ColumnPath()
    steps = JobSteps(graph, nodes, most_edges=_MOST_STEPS)
    path.columns[start[0]].add(start[1].casefold())
    for read_steps, follow in ((steps.reaching, _up), (steps.leaving, _down)):
        seen = {start}
        frontier = {start}
        while frontier:
            around = read_steps({dataset_id for dataset_id, _ in frontier})
            reached = [
                path.add(step, *other_side)
                for dataset_id, column in sorted(frontier)
                for step in around[dataset_id]
                for other_side in follow(step, column)
            ]
            frontier = {place for place in reached if place} - seen
            seen |= frontier
    path.truncated |= steps.truncated
    return path


def _up(step: JobStep, column: str) -> Iterator[tuple[int | None, str | None]]:
    for edge in step.edges_into(column):
        yield step.source_id, column if edge.source_column == EVERY_COLUMN else edge.source_column


def _down(step: JobStep, column: str) -> Iterator[tuple[int | None, str | None]]:
    if step.uses(column):
        yield None, None
    for edge in (*step.edges_from(column), *step.edges_maybe_from(column)):
        yield step.target_id, edge.target_column
