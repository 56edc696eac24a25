"""The part of the graph that a page has opened. Its cost follows what is shown, however many neighbours a node has."""

from collections import Counter, defaultdict
from typing import Annotated, Literal

from msgspec import Meta, Struct

from contrail.answers.executions import last_heard
from contrail.answers.nodes import Nodes, visible_jobs
from contrail.answers.pages.column_path import ColumnPath, column_path
from contrail.answers.pages.neighbours import neighbours
from contrail.answers.pages.subjects import by_id, by_id_as
from contrail.answers.questions.pii import PII
from contrail.model.facets import Evidence, Json
from contrail.model.times import format_time, parse_time
from contrail.store.database import documents, ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, storable
from contrail.store.derive import states
from contrail.store.read import history
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.stated import labels

Side = Literal["up", "down"]

PAGE = 8
"""The neighbours that opening one side of a node shows. Opening it again shows as many more."""
MOST_NODES = 400
_SIDES: tuple[Side, Side] = ("up", "down")
_MOST_FAR = 4
_MOST_TASKS = 30
_MOST_COLUMNS = 200


class Opening(Struct, frozen=True):
    id: str
    side: Side


def neighbourhood(
    db: Db,
    *,
    id: str,
    opened: Annotated[list[Opening], Meta(max_length=MOST_NODES)] | None = None,
    column: str | None = None,
    column_of: str | None = None,
    at: str | None = None,
) -> Json:
    """One hop around a dataset or job, and around each `opened` node; with the path of a `column`, which it opens."""
    is_job, root = by_id(db, id)
    view = _View(Graph(db, None if at is None else parse_time(at)))
    view.show(root.id, is_job)
    tasks = view.show_tasks(root) if is_job else []
    for key in (root.id, *tasks):
        for side in _SIDES:
            view.open(key, side)
    path = None
    if column is not None:
        holder = by_id_as(db, column_of or id, is_job=False)
        path = column_path(view.graph, view.nodes, (holder.id, storable(column)))
        view.show_path(path)
    for opening in opened or ():
        if (shown := view.public.get(opening.id)) is not None:
            view.open(shown, opening.side)
    if tasks and root.type == "DAG":
        del view.is_job[root.id]
    span = history.span(db)
    times = span and [format_time(span[0]), format_time(last_heard(db) or span[1])]
    return view.to_json(path) | {"root": ids.public(root.id), "span": times}


class _View:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.db, self.nodes = graph, graph.db, Nodes(graph.db)
        self.is_job: dict[int, bool] = {}
        self.public: dict[str, int] = {}
        self.edges: dict[tuple[int, int], Evidence] = {}
        self.truncated = False
        self._pages: Counter[tuple[int, Side]] = Counter()

    def show(self, key: int, is_job: bool) -> bool:
        if key not in self.is_job and len(self.is_job) >= MOST_NODES:
            self.truncated = True
            return False
        self.is_job[key], self.public[ids.public(key)] = is_job, key
        return True

    def show_tasks(self, parent: Row) -> list[int]:
        query = visible_jobs(self.db).where(t.jobs.c.parent_id == parent.id).order_by(t.jobs.c.name)
        query = query.where(~t.jobs.c.removed if self.graph.at is None else t.jobs.c.first_at <= self.graph.at)
        tasks = self.db.rows(query.limit(_MOST_TASKS + 1))
        self.truncated |= len(tasks) > _MOST_TASKS
        return [task.id for task in tasks[:_MOST_TASKS] if self.show(task.id, True)]

    def show_path(self, path: ColumnPath) -> None:
        for key in path.columns:
            self.show(key, False)
        for hop in path.hops:
            self.show(hop.job_id, True)

    def open(self, key: int, side: Side) -> None:
        """From a job, its datasets. From a dataset, its jobs and the datasets on their far side."""
        self._pages[key, side] += 1
        for other, flow_ids in self._join(key, side, PAGE * self._pages[key, side], add=True).items():
            if not self.is_job[key]:
                for far, link in neighbours(self.graph, "flows", _role(True, side), flow_ids, _MOST_FAR).items():
                    if self.show(far, False):
                        self.edges.setdefault((far, other) if side == "up" else (other, far), link.evidence)

    def _join(self, key: int, side: Side, limit: int, *, add: bool) -> dict[int, list[int]]:
        """Join a node to its first neighbours, as far as they are shown, and return them all with their flows."""
        is_job = self.is_job[key]
        found = neighbours(self.graph, "jobs" if is_job else "datasets", _role(is_job, side), [key], limit)
        found = {other: link for other, link in found.items() if not add or self.show(other, not is_job)}
        for other in found.keys() & self.is_job.keys():
            self.edges[(other, key) if side == "up" else (key, other)] = found[other].evidence
        return {other: sorted(link.flow_ids) for other, link in found.items()}

    def to_json(self, path: ColumnPath | None) -> Json:
        lit = path.edges if path else {}
        degrees = Counter(end for ends in {*self.edges, *lit} for end in ends)
        more = {
            key: [
                side
                for side in _SIDES
                if self._join(key, side, degrees[key] + PAGE, add=False).keys() - self.is_job.keys()
            ]
            for key in self.is_job
        }
        # Both ends of an edge on the path may have too many neighbours for it to be among their first.
        edges = lit | self.edges
        job_ids = [key for key, is_job in self.is_job.items() if is_job]
        dataset_ids = [key for key, is_job in self.is_job.items() if not is_job]
        self.nodes.load(dataset_ids, job_ids)
        columns = self._columns(dataset_ids, path)
        return {
            "datasets": [
                self.nodes.dataset(key) | columns[key] | {"more": more[key], "lit": bool(path and key in path.columns)}
                for key in dataset_ids
            ],
            "jobs": [self._job(key) | {"more": more[key], "lit": any(key in ends for ends in lit)} for key in job_ids],
            "edges": [
                {"source": ids.public(ends[0]), "target": ids.public(ends[1]), "evidence": evidence, "lit": ends in lit}
                for ends, evidence in edges.items()
                if set(ends) <= self.is_job.keys()
            ],
            "truncated": self.truncated or bool(path and path.truncated),
        }

    def _job(self, key: int) -> Json:
        job = self.nodes.job(key)
        if self.graph.at is None:
            return job
        last = next(iter(history.runs_of_job(self.db, key, until=self.graph.at, limit=1)), None)
        return job | {
            "state": last and states.deciding_run(self.db, last).state,
            "last_run": last and format_time(last.last_at),
            "coverage": last and last.coverage,
        }

    def _columns(self, dataset_ids: list[int], path: ColumnPath | None) -> dict[int, Json]:
        schema_ids = {key: self.nodes.datasets[key].schema_id for key in dataset_ids}
        if self.graph.at is not None:
            writes = sorted(self.graph.of_datasets(WRITE, dataset_ids), key=lambda edge: edge.last_at)
            schema_ids |= {edge.dataset_id: edge.schema_id for edge in writes if edge.schema_id}
        schemas = documents.schemas(self.db, set(schema_ids.values()) - {None})
        personal = defaultdict(set)
        for label in labels.of_datasets(self.db, dataset_ids):
            if label.kind == "tag" and PII in (label.value.casefold(), (label.detail or "").casefold()):
                personal[label.subject_id].add((label.column or "").casefold())
        described = {}
        for key in dataset_ids:
            lit = path.columns.get(key, set()) if path else set()
            schema = {column.name.casefold(): column[:2] for column in schemas.get(schema_ids[key], ())}
            schema |= {name: (name, None) for name in sorted(lit - schema.keys())}
            described[key] = {
                "column_count": len(schema),
                "columns": [
                    {"name": name, "type": kind, "lit": folded in lit, "personal": bool(personal[key] & {folded, ""})}
                    for position, (folded, (name, kind)) in enumerate(schema.items())
                    if position < _MOST_COLUMNS or folded in lit
                ],
            }
        return described


def _role(is_job: bool, side: Side) -> str:
    return READ if is_job == (side == "up") else WRITE
