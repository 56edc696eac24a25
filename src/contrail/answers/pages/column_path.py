"""Where one column comes from and where it goes. Where lineage is incomplete, the path goes on as possible."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from contrail.answers.column_index import EVERY_COLUMN
from contrail.answers.downstream import Effect, Path
from contrail.answers.job_steps import JobStep, JobSteps
from contrail.answers.nodes import Nodes
from contrail.answers.questions import impact
from contrail.model.facets import Evidence
from contrail.store.read.graph import Graph

MOST_DATASETS = 40
_MOST_STEPS = 20 * MOST_DATASETS

Ends = tuple[int, int]


class Place(NamedTuple):
    dataset_id: int | None
    """None where the path ends in a job that writes nothing."""
    column: str | None
    """In lower case. None where it is not known which columns, or where the path only decides a dataset's rows."""
    is_certain: bool


@dataclass
class ColumnPath:
    """Each of its parts comes with whether it is certain."""

    nodes: dict[int, bool] = field(default_factory=dict)
    columns: dict[int, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    """For each dataset on the path, also one without a known column."""
    certain_edges: set[Ends] = field(default_factory=set)
    edges: dict[Ends, Evidence] = field(default_factory=dict)
    truncated: bool = False

    def add_place(self, place: Place) -> None:
        if place.dataset_id is None:
            return
        _note(self.nodes, place.dataset_id, place.is_certain)
        columns = self.columns[place.dataset_id]
        if place.column:
            columns[place.column] = columns.get(place.column, False) or place.is_certain

    def add(self, step: JobStep, place: Place) -> bool:
        """Add a step with the place that it leads to, and return whether there was room."""
        is_new = place.dataset_id is not None and place.dataset_id not in self.columns
        if (is_new and len(self.columns) >= MOST_DATASETS) or len(self.edges) >= _MOST_STEPS:
            self.truncated = True
            return False
        self.add_place(place)
        _note(self.nodes, step.job_id, place.is_certain)
        edges = {(step.source_id, step.job_id): step.read_evidence}
        if step.target_id:
            edges[step.job_id, step.target_id] = step.write_evidence
        self.edges |= edges
        if place.is_certain:
            self.certain_edges.update(edges)
        return True


def _note(certainties: dict[int, bool], key: int, is_certain: bool) -> None:
    certainties[key] = certainties.get(key, False) or is_certain


def column_path(graph: Graph, nodes: Nodes, dataset_id: int, column: str) -> ColumnPath:
    path = ColumnPath()
    steps = JobSteps(graph, nodes, most_edges=_MOST_STEPS)
    start = Place(dataset_id, column.casefold(), is_certain=True)
    path.add_place(start)
    # What is certain goes first, since there may not be room for all.
    for only_certain in (True, False):
        _walk(path, start, steps.reaching, _up, only_certain=only_certain)
        _walk(path, start, steps.leaving, _down, only_certain=only_certain)
    path.truncated |= steps.truncated
    return path


def _walk(
    path: ColumnPath,
    start: Place,
    read_steps: Callable[[Collection[int]], dict[int, list[JobStep]]],
    follow: Callable[[JobStep, Place], Iterator[Place]],
    *,
    only_certain: bool,
) -> None:
    seen = {start}
    frontier = [start]
    while frontier:
        around = read_steps({place.dataset_id for place in frontier if place.dataset_id})
        ways = [(step, place) for place in frontier if place.dataset_id for step in around[place.dataset_id]]
        frontier = []
        for step, place in ways:
            for reached in follow(step, place):
                is_wanted = reached.is_certain or not only_certain
                if is_wanted and path.add(step, reached) and reached not in seen:
                    seen.add(reached)
                    frontier.append(reached)


def _up(step: JobStep, place: Place) -> Iterator[Place]:
    column = place.column
    edges = step.edges_into(column) if column else ()
    for edge in edges:
        source = column if edge.source_column == EVERY_COLUMN else edge.source_column.casefold()
        yield Place(step.source_id, source, place.is_certain and not edge.inferred)
    if not edges and not step.is_unrelated and _is_unexplained(step, column):
        yield Place(step.source_id, None, is_certain=False)


def _is_unexplained(step: JobStep, column: str | None) -> bool:
    """Whether a column of the target may come from anything that the job read."""
    if column is None or not step.is_mapped:
        return True
    return any(name is None or name.casefold() == column for name in (*step.unknown, *(step.unmapped or ())))


def _down(step: JobStep, place: Place) -> Iterator[Place]:
    """By the rule of `impact`, so that the graph and that answer agree."""
    strength = impact.CERTAIN if place.is_certain else impact.POSSIBLE
    arrived = Path(place.dataset_id, Effect(place.column, strength, "changed"))
    for effect in impact.effects(arrived, step, by_column=True):
        for each in effect.by_column(step):
            # A change of rows reaches every column, and to light them all would hide the path.
            column = each.column.casefold() if each.column and place.column else None
            yield Place(step.target_id, column, each.strength == impact.CERTAIN)
