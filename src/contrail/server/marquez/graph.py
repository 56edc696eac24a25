"""The graph around a job or a dataset, as Marquez walks it: in every direction, with `depth` counting jobs."""

from collections import defaultdict
from collections.abc import Collection

from fastapi import APIRouter, Response
from sqlalchemy import select

from contrail.answers.lineage import DEFAULT_MAX_NODES
from contrail.model.facets import Json
from contrail.server.marquez import datasets, jobs, lookup, runs
from contrail.server.marquez.params import PREFIX, Count, NodeId, Source
from contrail.server.replies import JsonReply
from contrail.store import graph
from contrail.store import tables as t
from contrail.store.db import Db, among
from contrail.store.graph import READ, WRITE

reads = APIRouter(prefix=PREFIX)

_DATASETS = select(t.datasets).where(among(t.datasets.c.id))
_JOBS = select(t.jobs).where(among(t.jobs.c.id))
_RUNS = select(t.runs).where(among(t.runs.c.run_id))

Link = tuple[int, str, int]
"""A job, its role and a dataset."""


@reads.get("/lineage")
def get_lineage(node_id: NodeId, source: Source, depth: Count = 20) -> Response:
    """Every job within `depth` steps, each with all its inputs and outputs. A dataset's walk starts at its writers."""
    with source.read() as db:
        kind, start = lookup.node(db, node_id)
        walk = _Walk(db)
        if kind == "job":
            walk.spread({start.id}, depth)
        else:
            walk.datasets.add(start.id)
            links = walk.links_of("dataset_id", [start.id])
            walk.spread({job for job, role, _ in links if role == WRITE} or {job for job, _, _ in links}, depth)
        return JsonReply({"graph": _nodes(db, walk)} | ({"truncated": True} if walk.truncated else {}))


class _Walk:
    """Breadth first, with one query for each step."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._edges = graph.current_edges(db).with_only_columns(t.links.c.job_id, t.links.c.role, t.links.c.dataset_id)
        self.jobs: set[int] = set()
        self.datasets: set[int] = set()
        self.links: set[Link] = set()
        self.truncated = False

    def links_of(self, by: str, keys: Collection[int]) -> set[Link]:
        return set(map(tuple, self._db.lookup(self._edges.where(among(t.links.c[by])), keys)))

    def spread(self, start: set[int], depth: int) -> None:
        users = self._edges.with_only_columns(t.links.c.job_id).where(among(t.links.c.dataset_id)).correlate(None)
        of_neighbours = self._edges.where(t.links.c.job_id.in_(users))
        self._keep(start, self.links_of("job_id", start))
        crossed: set[int] = set()
        while depth and not self.truncated and (frontier := self.datasets - crossed):
            links = set(map(tuple, self._db.lookup(of_neighbours, frontier)))
            self._keep({job for job, _, _ in links}, links)
            crossed |= frontier
            depth -= 1

    def _keep(self, job_ids: set[int], links: set[Link]) -> None:
        self._admit(self.jobs, job_ids)
        self._admit(self.datasets, {dataset for job, _, dataset in links if job in self.jobs})
        self.links.update(link for link in links if link[0] in self.jobs and link[2] in self.datasets)

    def _admit(self, known: set[int], found: set[int]) -> None:
        """Add those for which there is room."""
        new, room = sorted(found - known), DEFAULT_MAX_NODES - len(self.jobs) - len(self.datasets)
        self.truncated |= len(new) > room
        known.update(new[:room])


def _nodes(db: Db, walk: _Walk) -> list[Json]:
    dataset_rows, job_rows = db.lookup(_DATASETS, walk.datasets), db.lookup(_JOBS, walk.jobs)
    nodes = {
        row.id: _node("DATASET", data)
        for row, data in zip(dataset_rows, datasets.summarise(db, dataset_rows), strict=True)
    }
    links = sorted(walk.links, key=lambda link: nodes[link[2]]["id"])
    sides: dict[str, dict[int, list[Json]]] = {READ: defaultdict(list), WRITE: defaultdict(list)}
    for job, role, dataset in links:
        sides[role][job].append(nodes[dataset]["data"]["id"])
    last = {(run.run_id, run.job_id): run for run in db.lookup(_RUNS, {row.last_run_id or "" for row in job_rows})}
    for row, data in zip(job_rows, jobs.summarise(db, job_rows, sides[READ], sides[WRITE]), strict=True):
        run = last.get((row.last_run_id, row.id))
        data["latestRun"] = run and runs.summary(run)
        nodes[row.id] = _node("JOB", data)
    for job, role, dataset in sorted(links, key=lambda link: nodes[link[0]]["id"]):
        origin, destination = (nodes[dataset], nodes[job]) if role == READ else (nodes[job], nodes[dataset])
        edge = {"origin": origin["id"], "destination": destination["id"]}
        origin["outEdges"].append(edge)
        destination["inEdges"].append(edge)
    return sorted(nodes.values(), key=lambda node: node["id"])


def _node(kind: str, data: Json) -> Json:
    node_id = f"{kind.lower()}:{data['namespace']}:{data['name']}"
    return {"id": node_id, "type": kind, "data": data, "inEdges": [], "outEdges": []}
