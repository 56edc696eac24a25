"""Take events in, as OpenLineage's HTTP API has it. A sender is answered only after the commit."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import anyio
import msgspec
from fastapi import APIRouter, HTTPException, Request, Response

from contrail.client.remote import API
from contrail.model.events import MAX_EVENT_BYTES, InvalidEventError
from contrail.server import batches
from contrail.server.bodies import MAX_BODY_BYTES, intake_of
from contrail.server.metrics import Metrics
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.server.writer import Writer
from contrail.store import Receipt, Store
from contrail.store.database.db import storable
from contrail.store.parse.entries import Entry
from contrail.support.json_schema import schema_of

# Checking a body of this size takes less time than handing it to a thread would.
_SMALL_BODY = 16 << 10
_Split = Callable[[bytes], Sequence[bytes]]
_STORE_FAILED = "the store failed on this event; the server's log has the cause"
_EVENT = {
    "type": "object",
    "description": "An OpenLineage run, job or dataset event.",
    "required": ["eventTime"],
    "examples": [
        {
            "eventType": "COMPLETE",
            "eventTime": "2026-05-12T07:30:00Z",
            "run": {"runId": "0196c367-1b00-7000-8000-000000000001"},
            "job": {"namespace": "etl", "name": "load_orders"},
            "inputs": [{"namespace": "s3://lake", "name": "orders"}],
            "outputs": [{"namespace": "postgres://db:5432", "name": "shop.raw.orders"}],
        }
    ],
}


class Summary(msgspec.Struct):
    received: int
    successful: int
    failed: int
    retriable: int
    non_retriable: int


class FailedEvent(msgspec.Struct):
    index: int
    reason: str
    retriable: bool


class BatchReply(msgspec.Struct):
    status: Literal["success", "partial_success"]
    summary: Summary
    failed_events: list[FailedEvent]


class Ingest:
    def __init__(self, store: Store, writer: Writer, metrics: Metrics) -> None:
        self._store = store
        self._writer = writer
        self._metrics = metrics
        # Parsed JSON takes many times its size, and more threads would only queue for the interpreter.
        self._parsers = anyio.CapacityLimiter(2)

    def router(self) -> APIRouter:
        router = APIRouter(tags=["Ingest"])
        reply: Any = {200: {"content": {"application/json": {"schema": schema_of(BatchReply)}}}}
        router.post("/api/v1/lineage", openapi_extra=documented(_EVENT), response_class=Response)(self.send_event)
        batch = documented({"type": "array", "items": _EVENT})
        router.post("/api/v1/lineage/batch", openapi_extra=batch, responses=reply)(self.send_batch)
        router.post(f"{API}/events", openapi_extra=batch)(self.load_events)
        return router

    async def send_event(self, request: Request) -> Response:
        """Store one OpenLineage event. Sending it again changes nothing."""
        receipt = await self._take(request, lambda body: [body], limit=MAX_EVENT_BYTES)
        if receipt.refused:
            ((_, reason),) = receipt.refused
            raise HTTPException(400, reason)
        return Response()

    async def send_batch(self, request: Request) -> Response:
        """Store the good events of an array, and list the others in `failed_events`."""
        receipt = await self._take(request, batches.split)
        # What may pass on a second try is never one event's fault, so it fails the whole request with 503.
        failed = [FailedEvent(index, reason, retriable=False) for index, reason in receipt.refused]
        stored = receipt.added + receipt.duplicates
        summary = Summary(stored + len(failed), stored, len(failed), retriable=0, non_retriable=len(failed))
        return JsonReply(BatchReply("partial_success" if failed else "success", summary, failed))

    async def load_events(self, request: Request) -> Response:
        """Like a batch, with a count of the new events: `{"added", "duplicates", "refused": [[index, reason]]}`."""
        return JsonReply((await self._take(request, batches.split, alone=True))._asdict())

    async def _take(
        self, request: Request, split: _Split, *, limit: int = MAX_BODY_BYTES, alone: bool = False
    ) -> Receipt:
        """Without `alone`, only the sum of `added` and `duplicates` is exact."""
        async with intake_of(request).body(request, limit) as body:
            if len(body) < _SMALL_BODY:
                checked, refused = self._check(body, split)
            else:
                checked, refused = await anyio.to_thread.run_sync(self._check, body, split, limiter=self._parsers)
            added, failed = await self._writer.commit(list(checked.values()), alone=alone)
        positions = list(checked)
        refused = sorted([*refused, *((positions[each], _STORE_FAILED) for each in failed)])
        self._metrics.refused.inc(len(refused))
        return Receipt(added, len(checked) - len(failed) - added, refused)

    def _check(self, body: bytes, split: _Split) -> tuple[dict[int, Entry], list[tuple[int, str]]]:
        checked, refused = {}, []
        for position, event in enumerate(split(body)):
            try:
                checked[position] = self._store.check(event)
            except InvalidEventError as error:
                refused.append((position, storable(str(error))))
        return checked, refused
