"""The nodes next to one: the first few without reading all its edges, or all of them to choose from."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, TypedDict

from msgspec import Meta

from contrail.answers.nodes import MOST_NODES, STRENGTH, Nodes
from contrail.answers.pages.past import job_then
from contrail.answers.pages.subjects import by_id
from contrail.answers.replies import Dataset, Job, Side
from contrail.model.facets import Evidence
from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db
from contrail.store.read.graph import READ, WRITE, Edge, Graph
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


class NeighboursReply(TypedDict):
    """`total` counts all on that side, and `matching` those that have the words. One of the two lists is empty."""

    datasets: list[LinkedDataset]
    jobs: list[LinkedJob]
    total: int
    matching: int


class Neighbour(NamedTuple):
    evidence: Evidence
    last_at: int
    flow_ids: set[int]


def list_neighbours(
    db: Db,
    *,
    id: str,
    side: Side,
    text: Annotated[str, Meta(max_length=4096)] = "",
    limit: Annotated[int, Meta(ge=0, le=MOST_NODES)] = _MOST_LISTED,
    at: str | None = None,
) -> NeighboursReply:
    """The jobs on one side of a dataset, or the datasets on one side of a job, whose names have the words of `text`."""
    row = by_id(db, id)
    graph = Graph(db, None if at is None else parse_time(at))
    found = neighbours_of(graph, row.id, side, None, is_job=isinstance(row, JobRow))
    reply: NeighboursReply = {"datasets": [], "jobs": [], "total": len(found), "matching": len(found)}
    words = text.casefold().split()
    if not limit and not words:
        return reply

    nodes = Nodes(db).load_either(found)
    rows: list[DatasetRow | JobRow] = [*nodes.datasets.values(), *nodes.jobs.values()]
    matching = [each for each in rows if all(word in each.name.casefold() for word in words)]
    reply["matching"] = len(matching)
    for each in sorted(matching, key=lambda each: (each.name, each.namespace))[:limit]:
        link = _link(found[each.id])
        if isinstance(each, JobRow):
            reply["jobs"].append({**job_then(db, each, graph.at), **link})
        else:
            reply["datasets"].append({**nodes.dataset(each.id), **link})
    return reply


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
    links = {other: _link(each) for other, each in found[:_MOST_LISTED]}
    return links, len(found) > _MOST_LISTED


def _link(neighbour: Neighbour) -> Link:
    return {"evidence": neighbour.evidence, "at": format_time(neighbour.last_at)}


def neighbours_of(graph: Graph, key: int, side: Side, limit: int | None, *, is_job: bool) -> dict[int, Neighbour]:
    if is_job:
        return neighbours(graph, "jobs", READ if side == "up" else WRITE, [key], limit)
    return neighbours(graph, "datasets", WRITE if side == "up" else READ, [key], limit)


def neighbours(
    graph: Graph, of: Literal["datasets", "jobs", "flows"], role: str, keys: Sequence[int], limit: int | None
) -> dict[int, Neighbour]:
    """The first jobs of some datasets, or the first datasets of some jobs or flows. Without a limit, all."""
    read = {"datasets": graph.of_datasets, "jobs": graph.of_jobs, "flows": graph.of_flows}[of]
    most_edges = None if limit is None else limit + _EDGES_PER_NEIGHBOUR
    while True:
        edges = read(role, keys, most_edges)
        grouped: dict[int, list[Edge]] = {}
        for edge in edges:
            other = edge.job_id if of == "datasets" else edge.dataset_id
            grouped.setdefault(other, []).append(edge)
        if most_edges is None or len(edges) < most_edges or len(grouped) > (limit or 0):
            return {key: _neighbour(group) for key, group in list(grouped.items())[:limit]}
        most_edges *= _EDGES_PER_NEIGHBOUR


def _neighbour(edges: Sequence[Edge]) -> Neighbour:
    evidence = max((edge.evidence for edge in edges), key=STRENGTH.__getitem__)
    return Neighbour(evidence, max(edge.last_at for edge in edges), {edge.flow_id for edge in edges})
