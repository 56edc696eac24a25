"""Search the names of jobs and datasets for a pattern."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from sqlalchemy import func, literal_column, select, union_all

from contrail.model.events import MAX_NAME_LENGTH
from contrail.model.times import format_time, parse_time
from contrail.server.marquez import lookup
from contrail.server.marquez.params import PREFIX, Count, Source, Window
from contrail.server.replies import JsonReply
from contrail.store import tables as t
from contrail.store.db import among, storable

reads = APIRouter(prefix=PREFIX)

_LAST_USED = (
    select(func.max(t.shapes.c.last_at))
    .join_from(t.links, t.shapes, t.shapes.c.id == t.links.c.shape_id)
    .where(t.links.c.dataset_id == t.datasets.c.id)
    .scalar_subquery()
)
_FIRST_NAMED = select(func.min(t.names.c.first_at)).where(t.names.c.dataset_id == t.datasets.c.id).scalar_subquery()


@reads.get("/search")
def search(
    q: Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH)],
    source: Source,
    only: Annotated[str | None, Query(alias="filter", pattern="^(dataset|job|DATASET|JOB)$")] = None,
    sort: Annotated[str, Query(pattern="^(name|updated?_at|NAME|UPDATED?_AT)$")] = "name",
    limit: Count = 10,
    namespace: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Response:
    """The jobs and datasets with `q` in their name, in any letter case. `%` stands for any text, `_` for one sign."""
    pattern = "%" + storable(q).replace("/", "//") + "%"
    named = select(t.names.c.dataset_id).where(t.names.c.name.ilike(pattern, escape="/"))
    kinds = {
        "dataset": (t.datasets, t.datasets.c.id.in_(named), func.coalesce(_LAST_USED, _FIRST_NAMED, 0)),
        "job": (t.jobs, t.jobs.c.name.ilike(pattern, escape="/"), t.jobs.c.last_at),
    }
    with source.read() as db:
        parts = []
        for kind, (table, matches, updated) in kinds.items():
            part: Any = select(
                literal_column(f"'{kind}'").label("kind"), table.c.namespace, table.c.name, updated.label("at")
            )
            if namespace:
                part = part.where(among(table.c.namespace_id, lookup.namespace_ids(db, storable(namespace))))
            parts += [part.where(matches, ~table.c.hidden)] if kind == (only or kind).lower() else []
        found = union_all(*parts).subquery()
        order = (found.c.name if sort.lower() == "name" else found.c.at, found.c.kind, found.c.namespace, found.c.name)
        query = select(found).order_by(*order)
        query = query.where(found.c.at < parse_time(before)) if before else query
        query = query.where(found.c.at > parse_time(after)) if after else query
        rows = Window(limit, 0).rows(db, query)
    results = [
        {
            "type": row.kind.upper(),
            "name": row.name,
            "updatedAt": format_time(row.at),
            "namespace": row.namespace,
            "nodeId": f"{row.kind}:{row.namespace}:{row.name}",
        }
        for row in rows
    ]
    return JsonReply({"results": results, "totalCount": len(results)})
