"""Put the server together."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.concurrency import run_in_threadpool

from contrail import web
from contrail.server import alerting, api, assistants, export, monitoring, stated
from contrail.server.auth.access import Access
from contrail.server.auth.guard import Guard
from contrail.server.auth.local_users import LocalUsers
from contrail.server.auth.tokens import Tokens
from contrail.server.bodies import Intake
from contrail.server.ingest import Ingest
from contrail.server.marquez.addresses import ReadLikeMarquez
from contrail.server.marquez.routes import router as marquez_router
from contrail.server.metrics import CountRequests, Metrics
from contrail.server.openapi import ERRORS, describe_replies
from contrail.server.replies import handle_errors
from contrail.server.shedding import ShedLoad
from contrail.server.source import StoreSource
from contrail.server.writer import Writer

_SECONDS_BETWEEN_DRAINS = 30
# Fewer than the store has connections, so that some are left for the writer, tokens and health checks.
_READERS = 16


def create_app(source: StoreSource, *, local_users: LocalUsers | None = None, hosts: Collection[str] = ()) -> FastAPI:
    """Without `local_users`, every request needs a token."""
    intake = Intake()
    metrics = Metrics(lambda: intake.held)
    writer = Writer(source.store, metrics)
    access = Access(Tokens(source.store), local_users)

    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _READERS
        draining = asyncio.create_task(_keep_draining(source))
        with writer, alerting.Rounds(source):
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
    app.add_middleware(ReadLikeMarquez)
    app.add_middleware(ShedLoad)
    app.add_middleware(Guard, has_login=local_users is None, hosts=hosts)
    app.add_middleware(CountRequests, metrics=metrics)
    app.include_router(Ingest(source.store, writer, metrics).router(), dependencies=access.needs("ingest"))
    app.include_router(marquez_router(reading=access.needs("read"), writing=access.needs("admin")))
    app.include_router(api.router(lambda: source, access.asker), dependencies=access.needs("read"))
    app.include_router(assistants.router(source.ask_within, access.asker))
    app.include_router(export.router(source), dependencies=access.needs("read"))
    app.include_router(stated.router(source, access))
    app.include_router(alerting.router(source, writing=access.needs("admin")))
    app.include_router(access.router())
    app.include_router(monitoring.router(source.store, metrics, reading=access.needs("read")))
    app.include_router(web.router())
    describe_replies(app, api.reply_types)
    return app


async def _keep_draining(source: StoreSource) -> None:
    """So that the spool does not fill up while nobody reads, nor the first reader wait for all of it."""
    while True:
        await run_in_threadpool(source.drain)
        await asyncio.sleep(_SECONDS_BETWEEN_DRAINS)
