"""Where a dataset's data comes from, and where it goes."""

from collections import defaultdict
from collections.abc import Callable, Collection
from itertools import chain
from typing import Annotated, NamedTuple, TypedDict

from msgspec import Meta

from contrail.answers.gaps import GapFinder
from contrail.answers.lookup import dataset_or_job_named
from contrail.answers.nodes import DEFAULT_MAX_NODES, STRENGTH, MaxNodes, counterpart_notes
from contrail.answers.replies import Dataset, Gaps, Limits, PlainJob, Side, dataset_json, plain_job_json
from contrail.model.facets import Evidence
from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db
from contrail.store.read import datasets, definitions, jobs
from contrail.store.read.graph import READ, WRITE, Edge, Graph
from contrail.store.read.rows import SUCCEEDED, JobRow, public_id

_EDGES_PER_NODE = 20
"""What one step reads at most, so that a small answer costs little also next to a hub."""


class LineageDataset(Dataset):
    """`depth` counts the jobs between it and the root, and is negative upstream."""

    depth: int
    last_written: str | None


class LineageJob(PlainJob):
    depth: int


class LineageEdge(TypedDict):
    source: str
    target: str
    evidence: Evidence


class Flow(TypedDict):
    """Which of a job's inputs feed which of its outputs."""

    job: str
    inputs: list[str]
    outputs: list[str]


class LineageReply(Limits):
    root: str
    directions: list[Side]
    at: str | None
    datasets: list[LineageDataset]
    jobs: list[LineageJob]
    edges: list[LineageEdge]
    flows: list[Flow]
    notes: list[str]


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
) -> LineageReply:
    """The graph around a dataset or a job. `depth` counts jobs. With neither `up` nor `down`, it goes both ways."""
    root = dataset_or_job_named(db, name, is_job=job)
    graph = Graph(db, None if at is None else parse_time(at))
    directions: list[Side] = ["up", "down"]
    if up != down:
        directions = ["up"] if up else ["down"]
    root_jobs = jobs.with_descendants(db, root, max_nodes) if isinstance(root, JobRow) else set()
    walk = _Walk(graph, max_nodes)
    for direction in directions:
        walk.run(root.id, root_jobs, direction, depth)
    return {
        "root": public_id(root.id),
        "directions": directions,
        "at": format_time(graph.at),
        "datasets": _datasets_json(walk),
        "jobs": _jobs_json(walk),
        "edges": _edges_json(walk),
        "flows": _flows_json(walk),
        "notes": counterpart_notes(db, walk.dataset_depths),
        **_gaps(walk),
        "limited": db.dags is not None,
        "truncated": walk.truncated,
    }


class _Added(NamedTuple):
    dataset_ids: set[int]
    flow_ids: set[int]


class _Walk:
    """Breadth first, with two queries for each step."""

    def __init__(self, graph: Graph, max_nodes: int) -> None:
        self.graph = graph
        self.max_nodes = max_nodes
        self.dataset_depths: dict[int, int] = {}
        self.job_depths: dict[int, int] = {}
        self.edges: dict[str, set[Edge]] = {READ: set(), WRITE: set()}
        self.followed: dict[Side, set[int]] = {"up": set(), "down": set()}
        """The datasets whose writers, or whose readers, were looked for."""
        self.truncated = False

    def run(self, root_id: int, root_jobs: set[int], direction: Side, depth: int | None) -> None:
        """From a dataset; or from a job, with the `root_jobs` that work for it."""
        near, far, sign = (WRITE, READ, -1) if direction == "up" else (READ, WRITE, 1)
        if root_jobs:
            self.job_depths.setdefault(root_id, 0)
            frontier = self._add(self.graph.of_jobs, far, root_jobs, 0).dataset_ids
        else:
            self.dataset_depths.setdefault(root_id, 0)
            frontier = {root_id}
        seen_datasets = set(frontier)
        seen_flows = set[int]()
        step = 0
        while frontier and step != depth:
            step += 1
            self.followed[direction] |= frontier
            flows = self._add(self.graph.of_datasets, near, frontier, sign * step).flow_ids - seen_flows
            frontier = self._add(self.graph.of_flows, far, flows, sign * step).dataset_ids - seen_datasets
            seen_flows |= flows
            seen_datasets |= frontier

    def _add(
        self, edges_of: Callable[[str, Collection[int], int], list[Edge]], role: str, keys: set[int], depth: int
    ) -> _Added:
        """Add the edges for which there is room."""
        limit = self.max_nodes * _EDGES_PER_NODE
        edges = edges_of(role, keys, limit)
        self.truncated |= len(edges) == limit
        added = _Added(set(), set())
        for edge in sorted(edges, key=lambda edge: (edge.job_id, edge.flow_id, edge.dataset_id)):
            is_new = edge.job_id not in self.job_depths or edge.dataset_id not in self.dataset_depths
            if is_new and len(self.job_depths) + len(self.dataset_depths) >= self.max_nodes:
                self.truncated = True
                continue
            self.job_depths.setdefault(edge.job_id, depth)
            self.dataset_depths.setdefault(edge.dataset_id, depth)
            self.edges[role].add(edge)
            added.dataset_ids.add(edge.dataset_id)
            added.flow_ids.add(edge.flow_id)
        return added


def _gaps(walk: _Walk) -> Gaps:
    """Of the graph's own jobs, and of the tasks that may be missing from it."""
    finder = GapFinder(walk.graph.db, walk.graph.at)
    missing = [*finder.may_write(walk.followed["up"]).values(), *finder.may_read(walk.followed["down"]).values()]
    return finder.reply(chain(finder.of_jobs(walk.job_depths).values(), *missing))


def _datasets_json(walk: _Walk) -> list[LineageDataset]:
    last_written = _last_written(walk.graph, walk.dataset_depths)
    listed: list[LineageDataset] = [
        {**dataset_json(row), "depth": walk.dataset_depths[key], "last_written": format_time(last_written.get(key))}
        for key, row in datasets.by_id(walk.graph.db, walk.dataset_depths).items()
    ]
    return sorted(listed, key=_by_depth)


def _last_written(graph: Graph, dataset_ids: Collection[int]) -> dict[int, int]:
    """A view is as fresh as its tables, and a table as its partitions."""
    behind = definitions.as_fresh_as(graph.db, dataset_ids)
    edges = graph.of_datasets(WRITE, set(dataset_ids).union(*behind.values()))
    writes = [edge for edge in edges if edge.outcome in SUCCEEDED]
    own = {edge.dataset_id: edge.last_at for edge in sorted(writes, key=lambda edge: edge.last_at)}
    last_written = dict(own)
    for key, tables in behind.items():
        if times := [own[table] for table in (key, *tables) if table in own]:
            last_written[key] = max(times)
    return last_written


def _jobs_json(walk: _Walk) -> list[LineageJob]:
    rows = jobs.by_id(walk.graph.db, walk.job_depths)
    listed: list[LineageJob] = [{**plain_job_json(row), "depth": walk.job_depths[key]} for key, row in rows.items()]
    if walk.graph.at is not None:
        for job in listed:
            job["state"] = job["last_run"] = None  # today's would mislead in the graph of an earlier time
    return sorted(listed, key=_by_depth)


def _edges_json(walk: _Walk) -> list[LineageEdge]:
    strongest: dict[tuple[int, int], Evidence] = {}
    for role, edges in walk.edges.items():
        for edge in sorted(edges, key=lambda edge: STRENGTH[edge.evidence]):
            ends = (edge.dataset_id, edge.job_id) if role == READ else (edge.job_id, edge.dataset_id)
            strongest[ends] = edge.evidence
    return [
        {"source": public_id(source), "target": public_id(target), "evidence": evidence}
        for (source, target), evidence in sorted(strongest.items())
    ]


def _flows_json(walk: _Walk) -> list[Flow]:
    sides: dict[tuple[int, int], dict[str, set[int]]] = defaultdict(lambda: {READ: set(), WRITE: set()})
    for role, edges in walk.edges.items():
        for edge in edges:
            sides[edge.job_id, edge.flow_id][role].add(edge.dataset_id)
    # Runs of several shapes may have the same flow.
    distinct = {(job, tuple(sorted(each[READ])), tuple(sorted(each[WRITE]))) for (job, _), each in sides.items()}
    return [
        {"job": public_id(job), "inputs": list(map(public_id, reads)), "outputs": list(map(public_id, writes))}
        for job, reads, writes in sorted(distinct)
    ]


def _by_depth(node: LineageDataset | LineageJob) -> tuple[int, str, str]:
    return node["depth"], node["namespace"], node["name"]
