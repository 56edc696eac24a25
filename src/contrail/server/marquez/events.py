"""Page through the stored events."""

from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Response
from sqlalchemy import select

from contrail.model.times import parse_time
from contrail.server.marquez import lookup
from contrail.server.marquez.params import ANY_CASE, PREFIX, Name, Page, Source, Window
from contrail.server.replies import JsonReply
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.log import event_log

reads = APIRouter(prefix=PREFIX)


@reads.get("/events/lineage")
@reads.get("/events", include_in_schema=False)  # the path that marquez-python asks for
def list_events(
    page: Page,
    source: Source,
    direction: Annotated[Literal["ASC", "DESC"], Query(alias="sortDirection"), ANY_CASE] = "DESC",
    before: str | None = None,
    after: str | None = None,
) -> Response:
    """The events by their time, from `after` up to but not including `before`."""
    period = event_log.between(*(parse_time(each) if each else None for each in (after, before)))
    with source.read() as db:
        return _page(db, period, page, newest_first=direction == "DESC")


@reads.get("/events/{namespace}")
def list_events_of_namespace(namespace: Name, page: Page, source: Source) -> Response:
    """The events of a namespace's jobs, newest first."""
    jobs = select(t.jobs.c.id).where(t.jobs.c.namespace_id == ids.namespace_id(namespace))
    with source.read() as db:
        return _page(db, t.events.c.job_id.in_(jobs), page, newest_first=True)


def _page(db: Db, condition: Any, page: Window, *, newest_first: bool) -> Response:
    order = [column.desc() if newest_first else column for column in t.events.primary_key]
    query = select(t.events).where(condition).order_by(*order)
    events = [msgspec.Raw(body) for _, body in event_log.each_body(db, page.rows(db, query))]
    return JsonReply({"totalCount": lookup.count(db, query), "events": events})
