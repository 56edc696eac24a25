"""Give and take what users stated, for `contrail export` and `contrail ingest`."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from contrail.client.remote import API
from contrail.model.facets import Json
from contrail.server.auth.access import Access
from contrail.server.auth.asker import Asker
from contrail.server.bodies import read_json
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.server.source import StoreSource
from contrail.store import carrying


def router(source: StoreSource, access: Access) -> APIRouter:
    routes = APIRouter(prefix=API)

    @routes.get("/stated", tags=["Questions"], dependencies=access.needs("read"))
    def export_stated(asker: Annotated[Asker, Depends(access.asker)]) -> Response:
        """Under `stated`: the tags, aliases, hidden names and catalog, in the form that another store takes."""
        with source.read() as db:
            return JsonReply(carrying.offer(db, with_receivers=asker.may_change))

    def take(stated: Json) -> Response:
        with source.write() as db:
            return JsonReply(carrying.take(db, stated))

    writing = access.needs("admin")

    @routes.post("/stated", tags=["Changes"], dependencies=writing, openapi_extra=documented({"type": "object"}))
    async def load_stated(request: Request) -> Response:
        """Add what another store gives under `stated`. Sending it again changes nothing."""
        return await run_in_threadpool(take, await read_json(request, Json))

    return routes
