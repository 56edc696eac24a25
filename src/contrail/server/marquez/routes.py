"""Put the routes of Marquez's API together."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, HTTPException

from contrail.server.marquez import columns, datasets, events, graph, jobs, namespaces, runs, search, sources, tags
from contrail.server.marquez.params import PREFIX

_DEPRECATED = (
    ("PUT", "/sources/{source}"),
    ("PUT", "/namespaces/{namespace}/datasets/{dataset}"),
    ("PUT", "/namespaces/{namespace}/jobs/{job}"),
    ("POST", "/namespaces/{namespace}/jobs/{job}/runs"),
    *(("POST", f"/jobs/runs/{{id}}/{step}") for step in ("start", "complete", "fail", "abort")),
)


def router(*, reading: Sequence[Any], writing: Sequence[Any]) -> APIRouter:
    """The arguments are the dependencies that guard each kind of route."""
    whole = APIRouter(tags=["Marquez"])
    for part in (graph, columns, namespaces, sources, datasets, jobs, runs, tags, search, events):
        whole.include_router(part.reads, dependencies=reading)
    for part in (namespaces, datasets, jobs, tags):
        whole.include_router(part.writes, dependencies=writing)
    for method, path in _DEPRECATED:
        whole.add_api_route(PREFIX + path, _gone, methods=[method], dependencies=writing, include_in_schema=False)
    return whole


async def _gone() -> None:
    raise HTTPException(410, "Marquez has deprecated this call. Send an OpenLineage event to /api/v1/lineage instead.")
