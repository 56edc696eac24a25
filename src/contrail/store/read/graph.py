"""The edges of the graph, now or at an earlier time. The current ones are read without touching any run."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, false, func, select, true

from contrail.model.facets import Evidence
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import ancestry, succession
from contrail.store.derive.readership import IS_DEFINITION
from contrail.store.derive.shapes import LINKS_WITH_JOBS, READ, WRITE, Outcome
from contrail.store.derive.succession import Link, ShapeState
from contrail.store.read import access, definitions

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
    """A write's column lineage, for `schemas.column_lineage`; None where the run gave none."""
    outcome: Outcome
    last_at: int
    first_at: int
    is_retired: bool


class _PastShape(NamedTuple):
    state: ShapeState
    last_at: int


_STORED_FIELDS = len(Edge._fields)
_link, _shape, _run = t.links.c, t.shapes.c, t.runs.c

# A job that the reader may see makes its datasets theirs to see, so only hiding is left to ask of those.
_EDGES = (
    select(*(_link[name] for name in Edge._fields[:6]), _shape.outcome, _shape.last_at)
    .add_columns(_shape.first_at, _link.retired)
    .add_columns((IS_DEFINITION | (t.datasets.c.type.in_(definitions.VIEWS) & (_link.role == WRITE))).label("of_view"))
    .select_from(LINKS_WITH_JOBS.join(t.datasets, t.datasets.c.id == _link.dataset_id))
    .where(_shape.runs > 0, ~t.datasets.c.hidden)
)
_NOT_RETIRED = _EDGES.where(_link.retired == false(), definitions.IS_NO_FORMER_DEFINITION)
CURRENT_EDGES = _NOT_RETIRED.where(~t.jobs.c.removed)
_CURRENT_BY = {
    (by, with_removed): access.of_visible_jobs(edges.where(among(_link[by]), _link.role == bindparam("role")))
    for by in ("dataset_id", "flow_id", "job_id")
    for with_removed, edges in ((False, CURRENT_EDGES), (True, _NOT_RETIRED))
}
_RETIRED = _EDGES.where(((_link.retired == true()) & ~_link.is_corrected) | ~definitions.IS_NO_FORMER_DEFINITION)
_RETIRED_BY = {
    by: access.of_visible_jobs(_RETIRED.where(among(_link[by]), _link.role == bindparam("role")))
    for by in ("dataset_id", "flow_id", "job_id")
}
_SHAPES = select(t.shapes).where(among(_shape.job_id), _shape.runs > 0, _shape.first_at <= bindparam("at"))
_LAST_RUN = (
    select(_run.round_at, _run.last_at)
    .where(_run.shape_id == bindparam("shape"), _run.round_at <= bindparam("at"))
    .order_by(_run.round_at.desc())
)
_LAST_USE = _LAST_RUN.where(_run.named_at <= bindparam("at"))
_LAST_END = _LAST_RUN.where(func.coalesce(_run.ended_at, _run.named_at) <= bindparam("at"))
_LAST_DECLARATION = select(func.max(t.events.c.at)).where(
    t.events.c.run_id.is_(None), t.events.c.piece_id == bindparam("shape"), t.events.c.at <= bindparam("at")
)


class Graph:
    """What a reader may see: hidden jobs and datasets, and the jobs of other DAGs than `db.dags`, are left out."""

    def __init__(
        self, db: Db, at: int | None = None, *, with_removed: bool = False, with_retired: bool = False
    ) -> None:
        """`with_removed` adds the tasks that have left their DAG, since the copies that they made are still there.

        `with_retired`, for the present only, adds those and the retired edges.
        """
        self.db = db
        self.with_removed = with_removed or with_retired
        self.with_retired = with_retired
        self.at = at
        self._past_links: dict[int, dict[tuple[int, str, int], int]] = {}
        """For each job, the links that were current at that time, by flow, role and name, with their last use."""
        self._rivals = definitions.Rivals(db, self._stored_edges)
        self._view_flows: set[int] = set()
        """The flows met so far that are definitions, or write a view."""

    def of_datasets(self, role: str, dataset_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        """Who reads, or who writes, these datasets."""
        return self._edges(role, "dataset_id", dataset_ids, limit)

    def of_flows(self, role: str, flow_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        return self._edges(role, "flow_id", flow_ids, limit)

    def of_jobs(self, role: str, job_ids: Collection[int], limit: int | None = None) -> list[Edge]:
        return self._edges(role, "job_id", job_ids, limit)

    def defined_from(self, dataset_id: int) -> dict[int, set[int]]:
        """The sources of a dataset by each job that is its definition, even where a task's edges stand for them."""
        writes = [edge for edge in self._stored_edges(WRITE, "dataset_id", [dataset_id]) if edge.outcome == "declared"]
        sources: dict[int, set[int]] = {}
        for edge in self._stored_edges(READ, "flow_id", {write.flow_id for write in writes}):
            if edge.flow_id in self._view_flows:
                sources.setdefault(edge.job_id, set()).add(edge.dataset_id)
        return sources

    def _edges(self, role: str, by: str, keys: Collection[int], limit: int | None) -> list[Edge]:
        most_read = limit
        while True:
            stored = self._stored_edges(role, by, keys, most_read)
            edges = self._without_rivals(stored, role, by)
            if not limit or not most_read or len(stored) < most_read or len(edges) >= limit:
                return edges[:limit]
            most_read *= 4

    def _without_rivals(self, stored: list[Edge], role: str, by: str) -> list[Edge]:
        """See `definitions.Rivals`."""
        rivals = self._rivals
        if flow_ids := self._view_flows.intersection(edge.flow_id for edge in stored):
            rivals.judge(flow_ids)
        edges = []
        for edge in stored:
            if role == WRITE and (edge.flow_id, edge.dataset_id) in rivals.outdated_writes:
                if by != "flow_id":  # it stays the view's maker, in a flow that reads nothing
                    edges.append(edge._replace(flow_id=~edge.flow_id, mapping_id=None))
            elif edge.flow_id not in rivals.repeated_flows:
                edges.append(edge)
        return edges

    def _edge(self, row: Row) -> Edge:
        if row.of_view:
            self._view_flows.add(row.flow_id)
        return Edge(*row[:_STORED_FIELDS])

    def _stored_edges(self, role: str, by: str, keys: Collection[int], limit: int | None = None) -> list[Edge]:
        if self.at is not None:
            return self._past_edges(role, by, keys, self.at, limit)
        query = _CURRENT_BY[by, self.with_removed](self.db)
        if limit is not None:
            query = query.limit(limit)
        edges = [self._edge(row) for row in self.db.lookup(query, keys, role=role)]
        if self.with_retired:
            rows = self.db.lookup(_RETIRED_BY[by](self.db), keys, role=role)
            edges += [self._edge(row)._replace(is_retired=True) for row in rows]
        return edges[:limit]

    def _past_edges(self, role: str, by: str, keys: Collection[int], at: int, limit: int | None) -> list[Edge]:
        """Only its job's history tells whether a link was current then, so more are read until enough were."""
        query = _EDGES.add_columns(_link.name_id).where(access.visible_job(self.db), _shape.first_at <= at)
        query = query.where(among(_link[by]), _link.role == role)
        most_read = limit
        while True:
            rows = self.db.lookup(query.limit(most_read), keys)
            self._load_past({row.job_id for row in rows}.difference(self._past_links), at)
            edges = []
            for row in rows:
                last_at = self._past_links[row.job_id].get((row.flow_id, role, row.name_id))
                if last_at is not None:
                    edges.append(self._edge(row)._replace(last_at=last_at, is_retired=False))
            if not limit or not most_read or len(rows) < most_read or len(edges) >= limit:
                return edges[:limit]
            most_read *= 4

    def _load_past(self, job_ids: set[int], at: int) -> None:
        """Note which links of these jobs were current, and when each had last been used."""
        if not job_ids:
            return
        shapes = {}
        for row in self.db.lookup(_SHAPES, job_ids, at=at):
            if shape := self._past_shape(row, at):
                shapes[row.id] = shape
        removed = self._removed_by(job_ids, shapes, at)
        links = [Link(*row) for row in self.db.lookup(succession.LINKS_OF_JOBS, job_ids - removed)]
        verdicts = succession.judge(self.db, links, {key: shape.state for key, shape in shapes.items()}, at)
        self._past_links |= {job_id: {} for job_id in job_ids}
        for link, verdict in zip(links, verdicts, strict=True):
            if link.shape_id in shapes and not verdict.retired:
                self._past_links[link.job_id][link.flow_id, link.role, link.name_id] = shapes[link.shape_id].last_at

    def _removed_by(self, job_ids: set[int], shapes: Mapping[int, _PastShape], at: int) -> set[int]:
        """Those of the jobs whose task had left its DAG by that time."""
        if self.with_removed:
            return set()
        last_seen: dict[int, int] = {}
        for state, last_at in shapes.values():
            last_seen[state.job_id] = max(last_seen.get(state.job_id, last_at), last_at)
        ancestors = ancestry.Ancestry(self.db, job_ids)
        task_lists = []
        for row in self.db.lookup(ancestry.SHAPES_WITH_TASK_LISTS, ancestors.parent_ids):
            if shape := self._past_shape(row, at):
                task_lists.append(ancestry.TaskList(row.job_id, shape.state.used_at, row.tasks_id))
        return ancestors.removed(last_seen, task_lists)

    def _past_shape(self, shape: Row, at: int) -> _PastShape | None:
        """How a shape stood at that time; None if it had not been used yet."""
        state = ShapeState.now(shape)
        if shape.last_at <= at:
            return _PastShape(state, shape.last_at)
        if state.outcome == "declared":
            declared_at = self.db.values(_LAST_DECLARATION, shape=shape.id, at=at)[0]
            if declared_at is None:
                return None
            return _PastShape(state._replace(used_at=declared_at, settled_at=declared_at), declared_at)
        used = self.db.first(_LAST_USE, shape=shape.id, at=at)
        if used is None:
            return None
        settled_at = None
        if state.settled_at is not None:
            ended = self.db.first(_LAST_END, shape=shape.id, at=at)
            settled_at = ended and ended.round_at
        return _PastShape(state._replace(used_at=used.round_at, settled_at=settled_at), min(used.last_at, at))
