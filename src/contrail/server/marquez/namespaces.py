"""Namespaces, with the owners and descriptions that users give them."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import select

from contrail.model.events import check_name
from contrail.model.facets import Json
from contrail.model.times import format_time, now
from contrail.server.bodies import read_json
from contrail.server.marquez import lookup
from contrail.server.marquez.labelling import NO_LABELS, labels_by_subject
from contrail.server.marquez.params import PREFIX, Name, Page, Source, Text
from contrail.server.openapi import documented
from contrail.server.replies import JsonReply
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row
from contrail.store.derive import registry
from contrail.store.read import find
from contrail.store.read.labels import of_jobs_or_namespaces
from contrail.store.stated import labels, visibility
from contrail.store.stated.labels import Label
from contrail.support.json_schema import schema_of

reads, writes = APIRouter(prefix=PREFIX), APIRouter(prefix=PREFIX)


class Stated(msgspec.Struct, rename="camel"):
    owner_name: Text
    description: Text | None = None


async def _stated(request: Request) -> Stated:
    return await read_json(request, Stated)


@reads.get("/namespaces")
def list_namespaces(page: Page, source: Source) -> Response:
    """All namespaces, by name. A deleted one is listed with `isHidden`."""
    with source.read() as db:
        rows = page.rows(db, select(t.namespaces).order_by(t.namespaces.c.name))
        return JsonReply({"namespaces": _describe(db, rows)})


@reads.get("/namespaces/{namespace}")
def get_namespace(namespace: Name, source: Source) -> Response:
    """A namespace, with its owner and description."""
    with source.read() as db:
        return JsonReply(_describe(db, [lookup.namespace(db, namespace)])[0])


@writes.put("/namespaces/{namespace}", openapi_extra=documented(schema_of(Stated)))
def put_namespace(namespace: Name, stated: Annotated[Stated, Depends(_stated)], source: Source) -> Response:
    """Create a namespace, or set its owner and description."""
    check_name(namespace, "the namespace")
    with source.write() as db:
        at = now()
        try:
            key, name, first_at, _ = lookup.namespace(db, namespace)
        except find.NotFoundError:
            key, name, first_at = ids.namespace_id(namespace), namespace, at
        db.insert(t.namespaces, [(key, name, first_at, at)], replace=True)
        labels.remove(db, key, "owner")
        labels.add(db, [Label(key, "owner", stated.owner_name)])
        if stated.description is not None:
            labels.add(db, [Label(key, "description", stated.description)])
        visibility.unhide(db, [key])
        (described,) = _describe(db, [lookup.namespace(db, name)])
    return JsonReply(described)


@writes.delete("/namespaces/{namespace}")
def delete_namespace(namespace: Name, source: Source) -> Response:
    """Hide a namespace with its jobs and datasets, each until a new event names it."""
    with source.write() as db:
        row = lookup.namespace(db, namespace)
        (described,) = _describe(db, [row])
        # What `contrail hide` has hidden for good stays so.
        shown = [
            select(each.c.id).where(each.c.namespace_id == row.id, ~each.c.hidden) for each in (t.jobs, t.datasets)
        ]
        visibility.hide(db, [row.id, *(key for query in shown for key in db.values(query))], until_seen=True)
    return JsonReply(described)


def _describe(db: Db, rows: Sequence[Row]) -> list[Json]:
    keys = [row.id for row in rows]
    labelled = labels_by_subject(of_jobs_or_namespaces(db, keys))
    hidden = registry.hidden_among(db, keys)
    return [
        {
            "name": row.name,
            "createdAt": format_time(row.first_at),
            "updatedAt": format_time(row.stated_at or row.first_at),
            "ownerName": labelled.get(row.id, NO_LABELS).owner or "anonymous",
            "description": labelled.get(row.id, NO_LABELS).description,
            "isHidden": row.id in hidden,
        }
        for row in rows
    ]
