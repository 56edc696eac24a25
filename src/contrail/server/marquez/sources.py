"""The sources that `dataSource` facets name."""

from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import func, select

from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.server.marquez import lookup
from contrail.server.marquez.params import PREFIX, Name, Page, Source
from contrail.server.marquez.summaries import DEFAULT_SOURCE
from contrail.server.replies import JsonReply
from contrail.store.database import tables as t
from contrail.store.database.db import Row

reads = APIRouter(prefix=PREFIX)

_SOURCE_TYPES = {"POSTGRES": "POSTGRESQL"}
_SOURCE_NAME = func.coalesce(t.datasets.c.source_name, DEFAULT_SOURCE).label("source")


@reads.get("/sources")
def list_sources(page: Page, source: Source) -> Response:
    """The sources, by name. Datasets without a `dataSource` facet have the source `default`."""
    with source.read() as db:
        return JsonReply({"sources": list(map(_source_json, page.rows(db, _sources().order_by("source"))))})


@reads.get("/sources/{name}")
def get_source(name: Name, source: Source) -> Response:
    """One source."""
    with source.read() as db:
        row = db.first(_sources().where(name == _SOURCE_NAME))
        if row:
            return JsonReply(_source_json(row))
    raise lookup.missing("Source", name)


def _sources() -> Any:
    times = (func.min(t.names.c.first_at), func.max(t.names.c.first_at))
    query = select(_SOURCE_NAME, func.max(t.datasets.c.source_url), *times).where(~t.datasets.c.hidden)
    return query.join_from(t.datasets, t.names, t.names.c.dataset_id == t.datasets.c.id).group_by("source")


def _source_json(row: Row) -> Json:
    name, url, first_at, last_at = row
    scheme = (url or "").removeprefix("jdbc:").partition(":")[0].upper()
    return {
        "type": _SOURCE_TYPES.get(scheme, scheme) or "UNKNOWN",
        "name": name,
        "createdAt": format_time(first_at or 0),
        "updatedAt": format_time(last_at or 0),
        "connectionUrl": url or "",
        "description": None,
    }
