"""Put the server together."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Collection, Iterator
from importlib.metadata import version

from anyio import to_thread
from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import StreamingResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select
from starlette.concurrency import run_in_threadpool

from contrail import web
from contrail.model.times import parse_time
from contrail.server import api, marquez
from contrail.server.access import Access
from contrail.server.bodies import Intake
from contrail.server.guard import Guard
from contrail.server.ingest import Ingest
from contrail.server.marquez.params import KeepPathsEncoded
from contrail.server.metrics import CountRequests, Metrics
from contrail.server.replies import ERRORS, JsonReply, handle_errors
from contrail.server.shedding import ShedLoad
from contrail.server.source import StoreSource
from contrail.server.tokens import Tokens
from contrail.server.writer import Writer
from contrail.store import tables as t

_SECONDS_BETWEEN_DRAINS = 30
_LINES_PER_CHUNK = 100
# Fewer than the store has connections, so that some are left for the writer, tokens and health checks.
_READERS = 16


def create_app(source: StoreSource, *, require_tokens: bool = False, hosts: Collection[str] = ()) -> FastAPI:
    intake = Intake()
    metrics = Metrics(lambda: intake.held)
    writer = Writer(source.store, metrics)
    access = Access(Tokens(source.store), required=require_tokens)

    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _READERS
        draining = asyncio.create_task(_keep_draining(source))
        with writer:
            yield
        draining.cancel()

    app = FastAPIOffline(
        title="Contrail",
        version=version("airflow-contrail"),
        redoc_url=None,
        responses=ERRORS,
        lifespan=lifespan,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.intake, app.state.source = intake, source
    handle_errors(app)
    app.add_middleware(KeepPathsEncoded)
    app.add_middleware(ShedLoad)
    app.add_middleware(Guard, has_login=require_tokens, hosts=hosts)
    app.add_middleware(CountRequests, metrics=metrics)
    app.include_router(Ingest(source.store, writer, metrics).router(), dependencies=access.needs("ingest"))
    app.include_router(api.router(lambda: source, access.asker), dependencies=access.needs("read"))
    app.include_router(marquez.router(reading=access.needs("read"), writing=access.needs("admin")))
    app.include_router(_export(source), dependencies=access.needs("read"))
    app.include_router(access.router())

    @app.head("/healthz", include_in_schema=False)
    @app.get("/healthz", tags=["Operation"])
    async def health() -> Response:
        """200 while the store can be read, and otherwise 503. It needs no token."""
        await asyncio.to_thread(_read_something, source)
        return JsonReply({"status": "ok"})

    @app.get("/metrics", tags=["Operation"], dependencies=access.needs("read"), response_class=Response)
    async def prometheus_metrics() -> Response:
        """This process's counts, in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.include_router(web.router())
    return app


def _read_something(source: StoreSource) -> None:
    with source.store.read() as db:
        db.first(select(t.events.c.at))


def _export(source: StoreSource) -> APIRouter:
    router = APIRouter(prefix=api.PREFIX, tags=["Questions"])

    @router.get("/events", response_class=StreamingResponse)
    def export_events(since: str | None = None, until: str | None = None) -> Response:
        """The stored events as JSON Lines, oldest first, from `since` up to but not including `until`."""
        source.drain()
        chunks = _chunks(source.store.events(*(parse_time(each) if each else None for each in (since, until))))
        # Reading the first one here lets a store that is down answer 503.
        return StreamingResponse(itertools.chain([next(chunks, b"")], chunks), media_type="application/x-ndjson")

    return router


def _chunks(events: Iterator[bytes]) -> Iterator[bytes]:
    while lines := list(itertools.islice(events, _LINES_PER_CHUNK)):
        yield b"\n".join(lines) + b"\n"


async def _keep_draining(source: StoreSource) -> None:
    """So that the spool does not fill up while nobody reads, nor the first reader wait for all of it."""
    while True:
        await run_in_threadpool(source.drain)
        await asyncio.sleep(_SECONDS_BETWEEN_DRAINS)
