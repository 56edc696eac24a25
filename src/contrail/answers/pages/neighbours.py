"""The first few nodes next to one, without reading all its edges."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

from contrail.answers.nodes import STRENGTH, Nodes
from contrail.answers.replies import Dataset, Job
from contrail.model.facets import Evidence
from contrail.model.times import format_time
from contrail.store.database.db import Db
from contrail.store.read.graph import Edge, Graph
from contrail.store.read.rows import DatasetRow, JobRow

_MOST_LISTED = 50
_EDGES_PER_NEIGHBOUR = 8
"""A job and a dataset are joined once for each shape of run, so this many are read at first."""


class Link(TypedDict):
    evidence: Evidence
    at: str


class LinkedJob(Job, Link):
    pass


class LinkedDataset(Dataset, Link):
    pass


class LinkedJobs(TypedDict):
    items: list[LinkedJob]
    more: bool


class LinkedDatasets(TypedDict):
    items: list[LinkedDataset]
    more: bool


class Neighbour(NamedTuple):
    evidence: Evidence
    last_at: int
    flow_ids: set[int]


def linked_jobs(db: Db, dataset: DatasetRow, role: str) -> LinkedJobs:
    links, more = _links(db, "datasets", role, dataset.id)
    nodes = Nodes(db).load(jobs=links)
    items: list[LinkedJob] = [{**nodes.job(key), **link} for key, link in links.items()]
    return {"items": sorted(items, key=lambda item: item["name"]), "more": more}


def linked_datasets(db: Db, job: JobRow, role: str) -> LinkedDatasets:
    links, more = _links(db, "jobs", role, job.id)
    nodes = Nodes(db).load(datasets=links)
    items: list[LinkedDataset] = [{**nodes.dataset(key), **link} for key, link in links.items()]
    return {"items": sorted(items, key=lambda item: item["name"]), "more": more}


def _links(db: Db, of: Literal["datasets", "jobs"], role: str, key: int) -> tuple[dict[int, Link], bool]:
    """The first few, and whether there are more."""
    found = list(neighbours(Graph(db), of, role, [key], _MOST_LISTED + 1).items())
    links = {other: Link(evidence=each.evidence, at=format_time(each.last_at)) for other, each in found[:_MOST_LISTED]}
    return links, len(found) > _MOST_LISTED


def neighbours(
    graph: Graph, of: Literal["datasets", "jobs", "flows"], role: str, keys: Sequence[int], limit: int
) -> dict[int, Neighbour]:
    """The first jobs of some datasets, or the first datasets of some jobs or flows."""
    read = {"datasets": graph.of_datasets, "jobs": graph.of_jobs, "flows": graph.of_flows}[of]
    most_edges = limit + _EDGES_PER_NEIGHBOUR
    while True:
        edges = read(role, keys, most_edges)
        grouped: dict[int, list[Edge]] = {}
        for edge in edges:
            other = edge.job_id if of == "datasets" else edge.dataset_id
            grouped.setdefault(other, []).append(edge)
        if len(edges) < most_edges or len(grouped) > limit:
            return {key: _neighbour(group) for key, group in list(grouped.items())[:limit]}
        most_edges *= _EDGES_PER_NEIGHBOUR


def _neighbour(edges: Sequence[Edge]) -> Neighbour:
    evidence = max((edge.evidence for edge in edges), key=STRENGTH.__getitem__)
    return Neighbour(evidence, max(edge.last_at for edge in edges), {edge.flow_id for edge in edges})
