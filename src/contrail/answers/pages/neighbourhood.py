"""The part of the graph that a page has opened. Its cost follows what is shown, however many neighbours a node has."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from msgspec import Meta, Struct

from contrail.answers.nodes import Nodes
from contrail.answers.pages.column_path import ColumnPath, column_path
from contrail.answers.pages.neighbours import Neighbour, neighbours
from contrail.answers.pages.subjects import by_id, dataset_by_id
from contrail.answers.questions.pii import PII
from contrail.answers.replies import Dataset, Job, Side
from contrail.model.facets import Evidence
from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db, storable
from contrail.store.read import history, jobs, labels, runs, schemas
from contrail.store.read.graph import READ, WRITE, Graph
from contrail.store.read.rows import JobRow, public_id
from contrail.store.read.schemas import SchemaColumn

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


class GraphNode(TypedDict):
    """`more` has the sides with neighbours that are not shown, and `lit` says that it is on the column's path."""

    more: list[Side]
    lit: bool


class GraphColumn(TypedDict):
    name: str
    type: str | None
    lit: bool
    personal: bool


class GraphColumns(TypedDict):
    column_count: int
    columns: list[GraphColumn]


class GraphDataset(Dataset, GraphColumns, GraphNode):
    pass


class GraphJob(Job, GraphNode):
    pass


class GraphEdge(TypedDict):
    source: str
    target: str
    evidence: Evidence
    lit: bool


class NeighbourhoodReply(TypedDict):
    """`span` is the first and the last time at which the graph can be asked for."""

    datasets: list[GraphDataset]
    jobs: list[GraphJob]
    edges: list[GraphEdge]
    truncated: bool
    root: str
    span: Annotated[list[str], Meta(min_length=2, max_length=2)] | None


def neighbourhood(
    db: Db,
    *,
    id: str,
    opened: Annotated[list[Opening], Meta(max_length=MOST_NODES)] | None = None,
    column: str | None = None,
    column_of: str | None = None,
    at: str | None = None,
) -> NeighbourhoodReply:
    """One step around a dataset or job, and around each `opened` node; with the path of a `column`, which it opens."""
    root = by_id(db, id)
    view = _View(Graph(db, None if at is None else parse_time(at)))
    view.show(root.id, is_job=isinstance(root, JobRow))
    tasks = view.show_tasks(root) if isinstance(root, JobRow) else []
    for key in (root.id, *tasks):
        for side in _SIDES:
            view.open(key, side)
    path = ColumnPath()
    if column is not None:
        start = (dataset_by_id(db, column_of or id).id, storable(column))
        path = column_path(view.graph, view.nodes, start)
        view.show_path(path)
    for opening in opened or ():
        if opening.id in view.by_public_id:
            view.open(view.by_public_id[opening.id], opening.side)
    if tasks and root.type == "DAG":
        del view.is_job[root.id]  # its tasks stand for it

    more = view.sides_with_more(path)
    view.nodes.load(view.dataset_ids, view.job_ids)
    return {
        "datasets": _datasets_json(view, path, more),
        "jobs": _jobs_json(view, path, more),
        "edges": _edges_json(view, path),
        "truncated": view.truncated or path.truncated,
        "root": public_id(root.id),
        "span": _span(db),
    }


class _View:
    """The nodes that are shown, and the edges between them."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.db = graph.db
        self.nodes = Nodes(graph.db)
        self.is_job: dict[int, bool] = {}
        self.by_public_id: dict[str, int] = {}
        self.edges: dict[tuple[int, int], Evidence] = {}
        self.truncated = False
        self._times_opened: Counter[tuple[int, Side]] = Counter()

    @property
    def dataset_ids(self) -> list[int]:
        return [key for key, is_job in self.is_job.items() if not is_job]

    @property
    def job_ids(self) -> list[int]:
        return [key for key, is_job in self.is_job.items() if is_job]

    def show(self, key: int, *, is_job: bool) -> bool:
        """Return whether there was room for it."""
        if key not in self.is_job and len(self.is_job) >= MOST_NODES:
            self.truncated = True
            return False
        self.is_job[key] = is_job
        self.by_public_id[public_id(key)] = key
        return True

    def show_tasks(self, parent: JobRow) -> list[int]:
        tasks = jobs.children(self.db, parent, _MOST_TASKS + 1, self.graph.at)
        self.truncated |= len(tasks) > _MOST_TASKS
        return [task.id for task in tasks[:_MOST_TASKS] if self.show(task.id, is_job=True)]

    def show_path(self, path: ColumnPath) -> None:
        for key in path.columns:
            self.show(key, is_job=False)
        for step in path.steps:
            self.show(step.job_id, is_job=True)

    def open(self, key: int, side: Side) -> None:
        """From a job, its datasets. From a dataset, its jobs and the datasets on their far side."""
        self._times_opened[key, side] += 1
        is_job = self.is_job[key]
        found = self._neighbours(key, side, PAGE * self._times_opened[key, side])
        shown = {other: link for other, link in found.items() if self.show(other, is_job=not is_job)}
        self._join(key, side, shown)
        if is_job:
            return
        far_role = READ if side == "up" else WRITE
        for job_id, link in shown.items():
            for far, far_link in neighbours(self.graph, "flows", far_role, sorted(link.flow_ids), _MOST_FAR).items():
                if self.show(far, is_job=False):
                    self.edges.setdefault(_ends(job_id, side, far), far_link.evidence)

    def sides_with_more(self, path: ColumnPath) -> dict[int, list[Side]]:
        """For each node, the sides with a neighbour that is not shown. Those that are shown get their edges here."""
        degrees = Counter(end for ends in {*self.edges, *path.edges} for end in ends)
        more: dict[int, list[Side]] = {key: [] for key in self.is_job}
        for key, sides in more.items():
            for side in _SIDES:
                found = self._neighbours(key, side, degrees[key] + PAGE)
                self._join(key, side, found)
                if found.keys() - self.is_job.keys():
                    sides.append(side)
        return more

    def _neighbours(self, key: int, side: Side, limit: int) -> dict[int, Neighbour]:
        if self.is_job[key]:
            return neighbours(self.graph, "jobs", READ if side == "up" else WRITE, [key], limit)
        return neighbours(self.graph, "datasets", WRITE if side == "up" else READ, [key], limit)

    def _join(self, key: int, side: Side, found: Mapping[int, Neighbour]) -> None:
        for other in found.keys() & self.is_job.keys():
            self.edges[_ends(key, side, other)] = found[other].evidence


def _ends(key: int, side: Side, other: int) -> tuple[int, int]:
    """The source and the target of the edge to a neighbour on that side."""
    return (other, key) if side == "up" else (key, other)


def _edges_json(view: _View, path: ColumnPath) -> list[GraphEdge]:
    lit = path.edges
    # Both ends of an edge on the path may have too many neighbours for it to be among their first.
    return [
        {"source": public_id(source), "target": public_id(target), "evidence": evidence, "lit": (source, target) in lit}
        for (source, target), evidence in (lit | view.edges).items()
        if source in view.is_job and target in view.is_job
    ]


def _jobs_json(view: _View, path: ColumnPath, more: Mapping[int, list[Side]]) -> list[GraphJob]:
    lit = {step.job_id for step in path.steps}
    return [{**_job_then(view, key), "more": more[key], "lit": key in lit} for key in view.job_ids]


def _job_then(view: _View, key: int) -> Job:
    """With the state that it had at the graph's time."""
    job = view.nodes.job(key)
    if view.graph.at is None:
        return job
    last_runs = runs.of_job(view.db, view.nodes.jobs[key], until=view.graph.at, limit=1)
    if not last_runs:
        return {**job, "state": None, "last_run": None, "coverage": None}
    (last,) = last_runs
    state = runs.deciding_run(view.db, last).state
    return {**job, "state": state, "last_run": format_time(last.last_at), "coverage": last.coverage}


def _datasets_json(view: _View, path: ColumnPath, more: Mapping[int, list[Side]]) -> list[GraphDataset]:
    dataset_ids = view.dataset_ids
    schema_ids = {key: view.nodes.datasets[key].schema_id for key in dataset_ids}
    if view.graph.at is not None:
        writes = sorted(view.graph.of_datasets(WRITE, dataset_ids), key=lambda edge: edge.last_at)
        schema_ids |= {edge.dataset_id: edge.schema_id for edge in writes if edge.schema_id}
    found = schemas.by_id(view.db, set(filter(None, schema_ids.values())))

    personal = defaultdict(set)
    for label in labels.of_datasets(view.db, dataset_ids):
        if label.kind == "tag" and PII in (label.value.casefold(), (label.detail or "").casefold()):
            personal[label.subject_id].add((label.column or "").casefold())

    listed: list[GraphDataset] = []
    for key in dataset_ids:
        columns = _columns_json(found.get(schema_ids[key] or 0, ()), path.columns.get(key, set()), personal[key])
        listed.append({**view.nodes.dataset(key), **columns, "more": more[key], "lit": key in path.columns})
    return listed


def _columns_json(schema: Sequence[SchemaColumn], lit: set[str], personal: set[str]) -> GraphColumns:
    """Both sets are in lower case. An empty name in `personal` stands for the whole dataset."""
    columns = {column.name.casefold(): column for column in schema}
    columns |= {name: SchemaColumn(name, None, None) for name in sorted(lit - columns.keys())}
    return {
        "column_count": len(columns),
        "columns": [
            {"name": column.name, "type": column.type, "lit": key in lit, "personal": key in personal or "" in personal}
            for position, (key, column) in enumerate(columns.items())
            if position < _MOST_COLUMNS or key in lit
        ],
    }


def _span(db: Db) -> list[str] | None:
    span = history.span(db)
    if span is None:
        return None
    first, last = span
    return [format_time(first), format_time(history.last_heard(db) or last)]
