"""The routes that a load balancer and Prometheus ask."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from contrail.model.times import SECOND
from contrail.server.metrics import Metrics
from contrail.server.replies import JsonReply
from contrail.store import Store, StoreUnavailableError
from contrail.store.read import alerts, history, incidents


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
        """This process's counts and the store's open incidents, in Prometheus's text format."""
        await asyncio.to_thread(_count_incidents, store, metrics)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return routes


def _count_incidents(store: Store, metrics: Metrics) -> None:
    """While the store is out of reach, the other counts matter most."""
    with contextlib.suppress(StoreUnavailableError), store.read() as db:
        metrics.open_incidents.set(incidents.count_open(db))
        metrics.waiting_alerts.set(len(alerts.unsent(db)))
        metrics.last_round.set((alerts.last_round(db).ended_at or 0) / SECOND)


def _read_something(store: Store) -> None:
    with store.read() as db:
        history.is_empty(db)
