"""The routes that a load balancer and Prometheus ask."""

import asyncio
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from contrail.server.metrics import Metrics
from contrail.server.replies import JsonReply
from contrail.store import Store
from contrail.store.read import history


def router(store: Store, metrics: Metrics, *, reading: Sequence[Any]) -> APIRouter:
    """`reading` holds the dependencies that guard the metrics."""
    routes = APIRouter(tags=["Operation"])

    @routes.head("/healthz", include_in_schema=False)
    @routes.get("/healthz")
    async def health() -> Response:
        """200 while the store can be read, and otherwise 503. It needs no token."""
        await asyncio.to_thread(_read_something, store)  # not in the readers' pool, where it would queue
        return JsonReply({"status": "ok"})

    @routes.get("/metrics", dependencies=reading, response_class=Response)
    async def prometheus_metrics() -> Response:
        """This process's counts, in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return routes


def _read_something(store: Store) -> None:
    with store.read() as db:
        history.is_empty(db)
