"""Who is on the other side of a dataset. A view is only a way to its tables, so its definition is passed through."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from contrail.answers.nodes import Nodes
from contrail.store.read.definitions import is_definition
from contrail.store.read.graph import READ, WRITE, Graph


class FarSide(NamedTuple):
    job_ids: set[int]
    ends: set[int]
    """The datasets at which the way ends with no job."""


class Handovers:
    """With the role `WRITE` it finds the writers of datasets, and with `READ` their readers."""

    def __init__(self, nodes: Nodes, graph: Graph, role: str) -> None:
        self._nodes = nodes
        self._graph = graph
        self._role = role
        self._jobs: dict[int, set[int]] = {}
        self._beyond: dict[int, set[int]] = defaultdict(set)
        """For a dataset, those on the other side of the definitions that it meets."""

    def load(self, dataset_ids: Collection[int]) -> None:
        new = set(dataset_ids) - self._jobs.keys()
        while new:
            new = self._load_step(new) - self._jobs.keys()

    def of(self, dataset_id: int) -> FarSide:
        found = FarSide(set(), set())
        met, waiting = {dataset_id}, [dataset_id]
        while waiting:
            key = waiting.pop()
            beyond = self._beyond.get(key, set())
            found.job_ids.update(self._jobs[key])
            if not self._jobs[key] and not beyond:
                found.ends.add(key)
            waiting += beyond - met
            met |= beyond
        return found

    def _load_step(self, dataset_ids: set[int]) -> set[int]:
        self._jobs |= {key: set() for key in dataset_ids}
        edges = self._graph.of_datasets(self._role, dataset_ids)
        jobs = self._nodes.load(jobs={edge.job_id for edge in edges}).jobs
        by_flow = defaultdict(set)
        for edge in edges:
            if is_definition(jobs[edge.job_id]):
                by_flow[edge.flow_id].add(edge.dataset_id)
            else:
                self._jobs[edge.dataset_id].add(edge.job_id)
        far_edges = self._graph.of_flows(READ if self._role == WRITE else WRITE, by_flow)
        for edge in far_edges:
            for key in by_flow[edge.flow_id]:
                self._beyond[key].add(edge.dataset_id)
        return {edge.dataset_id for edge in far_edges}
