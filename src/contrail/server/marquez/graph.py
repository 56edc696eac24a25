"""The graph around a job or a dataset, as Marquez walks it: in every direction, with `depth` counting jobs."""

from operator import itemgetter

from fastapi import APIRouter, Response

from contrail.answers.nodes import DEFAULT_MAX_NODES
from contrail.model.facets import Json
from contrail.server.marquez import lookup, summaries, surroundings
from contrail.server.marquez.params import PREFIX, Count, NodeId, Source
from contrail.server.replies import JsonReply
from contrail.store.database.db import Db
from contrail.store.read.graph import READ

reads = APIRouter(prefix=PREFIX)


@reads.get("/lineage")
def get_lineage(node_id: NodeId, source: Source, depth: Count = 20) -> Response:
    """Every job within `depth` steps, each with all its inputs and outputs. A dataset's walk starts at its writers."""
    with source.read() as db:
        kind, start = lookup.node(db, node_id)
        walk = surroundings.of_job if kind == "job" else surroundings.of_dataset
        found = walk(db, start, depth, DEFAULT_MAX_NODES)
        nodes = _nodes(db, found)
    return JsonReply({"graph": nodes} | ({"truncated": True} if found.truncated else {}))


def _nodes(db: Db, found: surroundings.Surroundings) -> list[Json]:
    jobs = {key: _node("JOB", data) for key, data in summaries.of_jobs(db, found.jobs).items()}
    datasets = {key: _node("DATASET", data) for key, data in summaries.of_datasets(db, found.datasets).items()}
    links = [(jobs[job], role, datasets[dataset]) for job, role, dataset in found.links]
    for job, role, dataset in sorted(links, key=lambda link: (link[0]["id"], link[2]["id"])):
        origin, destination, side = (dataset, job, "inputs") if role == READ else (job, dataset, "outputs")
        edge = {"origin": origin["id"], "destination": destination["id"]}
        origin["outEdges"].append(edge)
        destination["inEdges"].append(edge)
        job["data"][side].append(dataset["data"]["id"])
    return sorted((*jobs.values(), *datasets.values()), key=itemgetter("id"))


def _node(kind: str, data: Json) -> Json:
    node_id = f"{kind.lower()}:{data['namespace']}:{data['name']}"
    return {"id": node_id, "type": kind, "data": data, "inEdges": [], "outEdges": []}
