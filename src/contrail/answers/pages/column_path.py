"""Where one column comes from and where it goes, by the edges that name it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from contrail.answers.job_steps import EVERY_COLUMN, Hop, Hops, overlap
from contrail.answers.nodes import Nodes
from contrail.model.facets import Evidence
from contrail.store.read.graph import Graph

MOST_DATASETS = 40
_MOST_HOPS = 20 * MOST_DATASETS

Place = tuple[int, str]


@dataclass
class ColumnPath:
    columns: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By dataset, in lower case. None of them where the column only decides which rows a dataset gets."""
    hops: list[Hop] = field(default_factory=list)
    truncated: bool = False

    @property
    def edges(self) -> dict[tuple[int, int], Evidence]:
        reads = {(hop.source_id, hop.job_id): hop.read_evidence for hop in self.hops}
        return reads | {(hop.job_id, hop.target_id): hop.write_evidence for hop in self.hops if hop.target_id}


def column_path(graph: Graph, nodes: Nodes, start: Place) -> ColumnPath:
    path, hops = ColumnPath(), Hops(graph, nodes, most_edges=_MOST_HOPS)
    path.columns[start[0]].add(start[1].casefold())
    for read, follow in ((hops.reaching, _up), (hops.leaving, _down)):
        seen, frontier = {start}, {start}
        while frontier:
            around, reached = read({key for key, _ in frontier}), set()
            near = ((each, name) for at, name in sorted(frontier) for each in around[at])
            for hop, (key, column) in ((each, place) for each, name in near for place in follow(each, name)):
                if len(path.hops) >= _MOST_HOPS or (key not in path.columns and len(path.columns) >= MOST_DATASETS):
                    path.truncated = True
                    continue
                path.hops.append(hop)
                if key is not None:
                    path.columns[key].update([column.casefold()] if column else [])
                    reached.update([(key, column.casefold())] if column else [])
            frontier = reached - seen
            seen |= reached
    path.truncated |= hops.truncated
    return path


def _up(hop: Hop, column: str) -> Iterator[tuple[int | None, str | None]]:
    for edge in hop.edges:
        if edge.target_column and overlap(edge.target_column, column):
            yield hop.source_id, column if edge.source_column == EVERY_COLUMN else edge.source_column


def _down(hop: Hop, column: str) -> Iterator[tuple[int | None, str | None]]:
    if hop.used and any(overlap(column, used) for used in hop.used):
        yield None, None
    yield from ((hop.target_id, edge.target_column) for edge in hop.edges_from(column))
