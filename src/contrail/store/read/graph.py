"""The edges of the graph, now or at an earlier time. The current ones are read without touching any run."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import bindparam, false, func, select

from contrail.model.facets import Evidence
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import ancestry, retirement
from contrail.store.derive.retirement import Standing
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, WRITE, Outcome
from contrail.store.read import find

__all__ = ["READ", "WRITE", "Edge", "Graph"]


class Edge(NamedTuple):
    """A job reads or writes a dataset. Within one flow, what is written derives from what is read.

    The same job and dataset may be joined by several edges, in different flows.
    """

    job_id: int
    flow_id: int
    dataset_id: int
    evidence: Evidence
    schema_id: int | None
    mapping_id: int | None
    """A write's column lineage, for `documents.mappings`; None where the run gave none."""
    outcome: Outcome
    last_at: int


_LINK = [t.links.c[name] for name in Edge._fields[:6]]
_EDGES = (
    select(*_LINK, t.shapes.c.outcome, t.shapes.c.last_at)
    .select_from(LINKS_WITH_JOBS.join(t.datasets, t.datasets.c.id == t.links.c.dataset_id))
    .where(t.shapes.c.runs > 0, ~t.jobs.c.hidden, ~t.datasets.c.hidden)
)
_NOT_RETIRED = _EDGES.where(t.links.c.retired == false())
_CURRENT = _NOT_RETIRED.where(~t.jobs.c.removed)
_CURRENT_BY = {
    (by, with_removed): edges.where(among(t.links.c[by]), t.links.c.role == bindparam("role"))
    for by in ("dataset_id", "flow_id", "job_id")
    for with_removed, edges in ((False, _CURRENT), (True, _NOT_RETIRED))
}
_SHAPES = select(t.shapes).where(among(t.shapes.c.job_id), t.shapes.c.runs > 0, t.shapes.c.first_at <= bindparam("at"))
_LAST_RUN = (
    select(t.runs.c.round_at, t.runs.c.last_at)
    .where(t.runs.c.shape_id == bindparam("shape"), t.runs.c.round_at <= bindparam("at"))
    .order_by(t.runs.c.round_at.desc())
)
_LAST_USE = _LAST_RUN.where(t.runs.c.named_at <= bindparam("at"))
_LAST_END = _LAST_RUN.where(func.coalesce(t.runs.c.ended_at, t.runs.c.named_at) <= bindparam("at"))
_LAST_DECLARATION = select(func.max(t.events.c.at)).where(
    t.events.c.run_id.is_(None), t.events.c.piece_id == bindparam("shape"), t.events.c.at <= bindparam("at")
)


class Graph:
    """What a reader may see: hidden jobs and datasets, and the jobs of other DAGs than `db.dags`, are left out."""

    def __init__(self, db: Db, at: int | None = None, *, with_removed: bool = False) -> None:
        """`with_removed` adds the tasks that have left their DAG, since the copies that they made are still there."""
        self.db = db
        self.with_removed = with_removed
        self.at = at
        self._past: dict[int, dict[tuple[int, str, int], int]] = {}

    def of_datasets(self, role: str, dataset_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        """Who reads, or who writes, these datasets."""
        return self._edges(role, "dataset_id", dataset_ids, limit)

    def of_flows(self, role: str, flow_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        return self._edges(role, "flow_id", flow_ids, limit)

    def of_jobs(self, role: str, job_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        return self._edges(role, "job_id", job_ids, limit)

    def _edges(self, role: str, by: str, keys: Collection[int], limit: int | None) -> list[Edge]:
        if self.at is not None:
            return self._past_edges(role, by, keys, self.at, limit)
        query = _CURRENT_BY[by, self.with_removed]
        query = query if self.db.dags is None else query.where(find.permitted_job(self.db))
        return [Edge(*row) for row in self.db.lookup(query if limit is None else query.limit(limit), keys, role=role)]

    def _past_edges(self, role: str, by: str, keys: Collection[int], at: int, limit: int | None) -> list[Edge]:
        """Only its job's history tells whether a link was current then, so more are read until enough were."""
        query = _EDGES.add_columns(t.links.c.name_id).where(find.permitted_job(self.db), t.shapes.c.first_at <= at)
        query, tried = query.where(among(t.links.c[by]), t.links.c.role == role), limit
        while True:
            rows = self.db.lookup(query.limit(tried), keys)
            self._recall({row.job_id for row in rows}.difference(self._past), at)
            found = ((row, self._past[row.job_id].get((row.flow_id, role, row.name_id))) for row in rows)
            edges = [Edge(*row[:-1])._replace(last_at=last_at) for row, last_at in found if last_at is not None]
            if not limit or not tried or len(rows) < tried or len(edges) >= limit:
                return edges[:limit]
            tried *= 4

    def _recall(self, job_ids: set[int], at: int) -> None:
        """Note which links of these jobs were current, and when each had last been used."""
        if not job_ids:
            return
        past = {shape.id: then for shape in self.db.lookup(_SHAPES, job_ids, at=at) if (then := self._then(shape, at))}
        last_seen: dict[int, int] = defaultdict(lambda: -(1 << 62))
        for standing, last_at in past.values():
            last_seen[standing.job_id] = max(last_seen[standing.job_id], last_at)
        relatives = ancestry.Family(self.db, job_ids)
        listings = [
            (shape.job_id, then[0].used_at, shape.tasks_id)
            for shape in self.db.lookup(ancestry.LISTING_SHAPES, relatives.parent_ids)
            if (then := self._then(shape, at))
        ]
        removed = set() if self.with_removed else relatives.removed(last_seen, listings)
        links = self.db.lookup(retirement.LINKS_OF_JOBS, job_ids - removed)
        retired = retirement.superseded(links, {key: standing for key, (standing, _) in past.items()})
        self._past |= {job_id: {} for job_id in job_ids}
        for link, is_retired in zip(links, retired, strict=True):
            if link.shape_id in past and not is_retired:
                self._past[link.job_id][link.flow_id, link.role, link.name_id] = past[link.shape_id][1]

    def _then(self, shape: Row, at: int) -> tuple[Standing, int] | None:
        """How a shape stood at that time, and when it had last been used; None if it had not been yet."""
        standing = Standing.now(shape)
        if shape.last_at <= at:
            return standing, shape.last_at
        if standing.declared:
            last = self.db.values(_LAST_DECLARATION, shape=shape.id, at=at)[0]
            return None if last is None else (standing._replace(used_at=last, settled_at=last), last)
        used = self.db.first(_LAST_USE, shape=shape.id, at=at)
        if used is None:
            return None
        ended = None if standing.settled_at is None else self.db.first(_LAST_END, shape=shape.id, at=at)
        return standing._replace(used_at=used.round_at, settled_at=ended and ended.round_at), min(used.last_at, at)
