"""What one server process counts, for Prometheus."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})


class Metrics:
    def __init__(self, bytes_in_flight: Callable[[], float]) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        events = Counter("contrail_events", "Events received, by outcome.", ["outcome"], registry=registry)
        self.added, self.duplicates, self.refused = map(events.labels, ("added", "duplicate", "refused"))
        self.commit_seconds = Histogram("contrail_commit_seconds", "Time per commit of events.", registry=registry)
        self.last_commit = Gauge("contrail_last_commit_timestamp_seconds", "The last commit.", registry=registry)
        self.requests = Counter("contrail_requests", "Requests.", ["method", "route", "status"], registry=registry)
        self.request_seconds = Histogram("contrail_request_seconds", "Time per request.", ["route"], registry=registry)
        self.open_incidents = Gauge("contrail_open_incidents", "At the last round of alerts.", registry=registry)
        self.waiting_alerts = Gauge("contrail_waiting_alerts", "Messages not yet sent.", registry=registry)
        self.last_round = Gauge("contrail_last_alert_round_timestamp_seconds", "By any process.", registry=registry)
        Gauge("contrail_bytes_in_flight", "Request bodies in memory.", registry=registry).set_function(bytes_in_flight)

    def committed(self, added: int, duplicates: int, seconds: float) -> None:
        self.added.inc(added)
        self.duplicates.inc(duplicates)
        self.commit_seconds.observe(seconds)
        self.last_commit.set_to_current_time()


class CountRequests:
    """Labels hold a route's pattern and never its values, so there are few of them and they name no dataset."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app = app
        self.metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        status, began = 500, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "path_format", "other")
            self.metrics.requests.labels(
                scope["method"] if scope["method"] in _METHODS else "other", route, status
            ).inc()
            self.metrics.request_seconds.labels(route).observe(time.perf_counter() - began)
