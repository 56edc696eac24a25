"""Stream the stored events."""

import itertools
from collections.abc import Iterator

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from contrail.client.remote import API
from contrail.model.times import parse_time
from contrail.server.source import StoreSource

_LINES_PER_CHUNK = 100


def router(source: StoreSource) -> APIRouter:
    routes = APIRouter(prefix=API, tags=["Questions"])

    @routes.get("/events", response_class=StreamingResponse)
    def export_events(since: str | None = None, until: str | None = None) -> Response:
        """The stored events as JSON Lines, oldest first, from `since` up to but not including `until`."""
        source.drain()
        chunks = _chunks(source.store.events(*(parse_time(each) if each else None for each in (since, until))))
        # Reading the first one here lets a store that is down answer 503.
        return StreamingResponse(itertools.chain([next(chunks, b"")], chunks), media_type="application/x-ndjson")

    return routes


def _chunks(events: Iterator[bytes]) -> Iterator[bytes]:
    while lines := list(itertools.islice(events, _LINES_PER_CHUNK)):
        yield b"\n".join(lines) + b"\n"
