"""Give and take what users stated, for `contrail export` and `contrail ingest`."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from contrail.client.remote import API
from contrail.model.facets import Json
from contrail.server.bodies import read_json
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.server.source import StoreSource
from contrail.store import carrying


def router(source: StoreSource, *, reading: Sequence[Any], writing: Sequence[Any]) -> APIRouter:
    """The arguments are the dependencies that guard each kind of route."""
    routes = APIRouter(prefix=API)

    @routes.get("/stated", tags=["Questions"], dependencies=reading)
    def export_stated() -> Response:
        """Under `stated`: the tags, aliases, hidden names and catalog, in the form that another store takes."""
        with source.read() as db:
            return JsonReply(carrying.offer(db))

    def take(stated: Json) -> Response:
        with source.write() as db:
            return JsonReply(carrying.take(db, stated))

    @routes.post("/stated", tags=["Changes"], dependencies=writing, openapi_extra=documented({"type": "object"}))
    async def load_stated(request: Request) -> Response:
        """Add what another store gives under `stated`. Sending it again changes nothing."""
        return await run_in_threadpool(take, await read_json(request, Json))

    return routes
