"""Search the names of jobs and datasets for a pattern."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from sqlalchemy import func, literal_column, select, union_all

from contrail.model.events import MAX_NAME_LENGTH
from contrail.model.times import format_time, parse_time
from contrail.server.marquez import lookup
from contrail.server.marquez.params import ANY_CASE, PREFIX, Count, Source, Window
from contrail.server.replies import JsonReply
from contrail.store.database import tables as t
from contrail.store.database.db import among, storable
from contrail.store.derive.search import holds
from contrail.store.derive.shapes import LINKS_WITH_SHAPES

reads = APIRouter(prefix=PREFIX)

_LAST_USED = (
    select(func.max(t.shapes.c.last_at))
    .select_from(LINKS_WITH_SHAPES)
    .where(t.links.c.dataset_id == t.datasets.c.id)
    .scalar_subquery()
)
_FIRST_NAMED = select(func.min(t.names.c.first_at)).where(t.names.c.dataset_id == t.datasets.c.id).scalar_subquery()


@reads.get("/search")
def search(
    q: Annotated[str, Query(min_length=1, max_length=MAX_NAME_LENGTH)],
    source: Source,
    only: Annotated[Annotated[Literal["DATASET", "JOB"], ANY_CASE] | None, Query(alias="filter")] = None,
    sort: Annotated[Literal["NAME", "UPDATE_AT", "UPDATED_AT"], ANY_CASE] = "NAME",
    limit: Count = 10,
    namespace: str | None = None,
    before: str | None = None,
    after: str | None = None,
) -> Response:
    """The jobs and datasets with `q` in their name, in any letter case. `%` stands for any text, `_` for one sign."""
    with source.read() as db:
        named = select(t.names.c.dataset_id).where(holds(db, t.names.c.name, q))
        kinds = {
            "DATASET": (t.datasets, t.datasets.c.id.in_(named), func.coalesce(_LAST_USED, _FIRST_NAMED, 0)),
            "JOB": (t.jobs, holds(db, t.jobs.c.name, q), t.jobs.c.last_at),
        }
        parts = []
        for kind, (table, matches, updated) in kinds.items():
            part: Any = select(
                literal_column(f"'{kind}'").label("kind"), table.c.namespace, table.c.name, updated.label("at")
            )
            if namespace:
                part = part.where(among(table.c.namespace_id, lookup.namespace_ids(db, storable(namespace))))
            if only in (None, kind):
                parts.append(part.where(matches, ~table.c.hidden))
        found = union_all(*parts).subquery()
        first_key = found.c.name if sort == "NAME" else found.c.at
        query = select(found).order_by(first_key, found.c.kind, found.c.namespace, found.c.name)
        if before:
            query = query.where(found.c.at < parse_time(before))
        if after:
            query = query.where(found.c.at > parse_time(after))
        rows = Window(limit, 0).rows(db, query)
    results = [
        {
            "type": row.kind,
            "name": row.name,
            "updatedAt": format_time(row.at),
            "namespace": row.namespace,
            "nodeId": f"{row.kind.lower()}:{row.namespace}:{row.name}",
        }
        for row in rows
    ]
    return JsonReply({"results": results, "totalCount": len(results)})
