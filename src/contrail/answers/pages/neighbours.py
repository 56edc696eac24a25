"""The first few nodes next to one, without reading all its edges."""

from collections.abc import Sequence
from typing import NamedTuple

from contrail.answers.nodes import STRENGTH
from contrail.model.facets import Evidence
from contrail.store.read.graph import Edge, Graph

_EDGES_PER_NEIGHBOUR = 8
"""A job and a dataset are joined once for each shape of run, so this many are read at first."""


class Neighbour(NamedTuple):
    evidence: Evidence
    last_at: int
    flow_ids: set[int]


def neighbours(graph: Graph, by: str, role: str, keys: Sequence[int], limit: int) -> dict[int, Neighbour]:
    """The first jobs of a dataset (`by` is "datasets"), or the first datasets of "jobs" or "flows"."""
    read = {"datasets": graph.of_datasets, "jobs": graph.of_jobs, "flows": graph.of_flows}[by]
    most_edges = limit + _EDGES_PER_NEIGHBOUR
    while True:
        edges = read(role, keys, most_edges)
        grouped: dict[int, list[Edge]] = {}
        for edge in edges:
            grouped.setdefault(edge.job_id if by == "datasets" else edge.dataset_id, []).append(edge)
        if len(edges) < most_edges or len(grouped) > limit:
            return {key: _neighbour(group) for key, group in list(grouped.items())[:limit]}
        most_edges *= _EDGES_PER_NEIGHBOUR


def _neighbour(edges: Sequence[Edge]) -> Neighbour:
    evidence = max((edge.evidence for edge in edges), key=STRENGTH.__getitem__)
    return Neighbour(evidence, max(edge.last_at for edge in edges), {edge.flow_id for edge in edges})
