"""Where a dataset's data comes from, and where it goes."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Annotated

from msgspec import Meta
from sqlalchemy import select

from contrail.answers.lookup import dataset_or_job_named
from contrail.answers.nodes import DEFAULT_MAX_NODES, STRENGTH, MaxNodes, dataset_json, job_json, visible_jobs
from contrail.model.facets import Json
from contrail.model.times import format_time, parse_time
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive.shapes import SUCCEEDED
from contrail.store.read.graph import READ, WRITE, Edge, Graph

EdgeQuery = Callable[[str, Collection[int], int], list[Edge]]

_EDGES_PER_NODE = 20
"""What one step reads at most, so that a small answer costs little also next to a hub."""
_MOST_GENERATIONS = 4
_DATASETS = select(t.datasets).where(among(t.datasets.c.id))
_JOBS = select(*(column for column in t.jobs.c if column.name not in ("facets", "ending"))).where(among(t.jobs.c.id))


def lineage(
    db: Db,
    *,
    name: str,
    job: bool = False,
    up: bool = False,
    down: bool = False,
    depth: Annotated[int, Meta(ge=0)] | None = None,
    at: str | None = None,
    max_nodes: MaxNodes = DEFAULT_MAX_NODES,
) -> Json:
    """The graph around a dataset or a job. `depth` counts jobs. With neither `up` nor `down`, it goes both ways."""
    kind, start = dataset_or_job_named(db, name, is_job=job)
    graph = Graph(db, None if at is None else parse_time(at))
    walk = Walk(graph, max_nodes)
    directions = [side for side, wanted in (("up", up), ("down", down)) if wanted or not (up or down)]
    jobs = _with_descendants(db, start.id, max_nodes) if kind == "job" else set()
    for direction in directions:
        walk.spread(start.id, jobs, upstream=direction == "up", depth=depth)
    return {
        "root": ids.public(start.id),
        "directions": directions,
        "at": format_time(graph.at),
        **walk.to_json(),
    }


def _with_descendants(db: Db, job_id: int, most: int) -> set[int]:
    """A DAG reads and writes through its tasks, and a task through the Spark or dbt jobs that it starts."""
    children = visible_jobs(db).where(among(t.jobs.c.parent_id)).limit(most)
    found, generation = {job_id}, {job_id}
    for _ in range(_MOST_GENERATIONS):
        generation = {row.id for row in db.lookup(children, generation) if row.type != "DAG"} - found
        found |= generation
    return found


class Walk:
    """Breadth first, with two queries for each step. A depth is negative upstream."""

    def __init__(self, graph: Graph, max_nodes: int = DEFAULT_MAX_NODES) -> None:
        self.graph = graph
        self.max_nodes = max_nodes
        self.datasets: dict[int, int] = {}
        self.jobs: dict[int, int] = {}
        self.edges: dict[str, set[Edge]] = {READ: set(), WRITE: set()}
        self.truncated = False

    def spread(self, start: int, jobs: set[int], *, upstream: bool, depth: int | None) -> None:
        """From a dataset; or from a job, with the `jobs` that work for it."""
        near, far, sign = (WRITE, READ, -1) if upstream else (READ, WRITE, 1)
        (self.jobs if jobs else self.datasets).setdefault(start, 0)
        frontier = self._follow(self.graph.of_jobs, far, jobs, 0)[0] if jobs else {start}
        seen_datasets, seen_flows = set(frontier), set[int]()
        step = 0
        while frontier and step != depth:
            step += 1
            flows = self._follow(self.graph.of_datasets, near, frontier, sign * step)[1] - seen_flows
            frontier = self._follow(self.graph.of_flows, far, flows, sign * step)[0] - seen_datasets
            seen_flows |= flows
            seen_datasets |= frontier

    def _follow(self, edges_of: EdgeQuery, role: str, keys: set[int], depth: int) -> tuple[set[int], set[int]]:
        """Add the edges for which there is room, and return their datasets and flows."""
        limit = self.max_nodes * _EDGES_PER_NODE
        edges = edges_of(role, keys, limit)
        self.truncated |= len(edges) == limit
        datasets, flows = set(), set()
        for edge in sorted(edges, key=lambda edge: edge[:3]):
            is_new = edge.job_id not in self.jobs or edge.dataset_id not in self.datasets
            if is_new and len(self.jobs) + len(self.datasets) >= self.max_nodes:
                self.truncated = True
                continue
            self.jobs.setdefault(edge.job_id, depth)
            self.datasets.setdefault(edge.dataset_id, depth)
            self.edges[role].add(edge)
            datasets.add(edge.dataset_id)
            flows.add(edge.flow_id)
        return datasets, flows

    def to_json(self) -> Json:
        db = self.graph.db
        written = _last_written(self.graph, self.datasets)
        datasets = [
            dataset_json(row) | {"depth": self.datasets[row.id], "last_written": format_time(written.get(row.id))}
            for row in db.lookup(_DATASETS, self.datasets)
        ]
        jobs = [job_json(row) | {"depth": self.jobs[row.id]} for row in db.lookup(_JOBS, self.jobs)]
        if self.graph.at is not None:
            jobs = [job | {"state": None, "last_run": None} for job in jobs]
        return {
            "datasets": sorted(datasets, key=_place),
            "jobs": sorted(jobs, key=_place),
            "edges": self._edges_json(),
            "flows": self._flows_json(),
            "truncated": self.truncated,
        }

    def _edges_json(self) -> list[Json]:
        strongest: dict[tuple[int, int], Edge] = {}
        for role, edges in self.edges.items():
            for edge in sorted(edges, key=lambda edge: STRENGTH[edge.evidence]):
                strongest[(edge.dataset_id, edge.job_id) if role == READ else (edge.job_id, edge.dataset_id)] = edge
        return [
            {"source": ids.public(source), "target": ids.public(target), "evidence": edge.evidence}
            for (source, target), edge in sorted(strongest.items())
        ]

    def _flows_json(self) -> list[Json]:
        """Which of a job's inputs feed which of its outputs."""
        sides: dict[tuple[int, int], dict[str, set[int]]] = defaultdict(lambda: {READ: set(), WRITE: set()})
        for role, edges in self.edges.items():
            for edge in edges:
                sides[edge.job_id, edge.flow_id][role].add(edge.dataset_id)
        distinct = {(job, tuple(sorted(each[READ])), tuple(sorted(each[WRITE]))) for (job, _), each in sides.items()}
        return [
            {"job": ids.public(job), "inputs": list(map(ids.public, reads)), "outputs": list(map(ids.public, writes))}
            for job, reads, writes in sorted(distinct)
        ]


def _last_written(graph: Graph, dataset_ids: Collection[int]) -> dict[int, int]:
    """When a run last wrote each of the datasets with success, for those that have been."""
    writes = [edge for edge in graph.of_datasets(WRITE, dataset_ids) if edge.outcome in SUCCEEDED]
    return {edge.dataset_id: edge.last_at for edge in sorted(writes, key=lambda edge: edge.last_at)}


def _place(node: Json) -> tuple[int, str, str]:
    return node["depth"], node["namespace"], node["name"]
