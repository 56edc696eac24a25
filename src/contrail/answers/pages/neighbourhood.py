"""The part of the graph that a page has opened. Its cost follows what is shown, however many neighbours a node has."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from msgspec import Meta, Struct

from contrail.answers.nodes import MOST_NODES as MOST_READ
from contrail.answers.nodes import Nodes
from contrail.answers.pages.column_path import ColumnPath, column_path
from contrail.answers.pages.neighbours import Neighbour, neighbours, neighbours_of
from contrail.answers.pages.past import job_then
from contrail.answers.pages.subjects import by_id, dataset_by_id
from contrail.answers.questions.pii import PII
from contrail.answers.replies import Dataset, Job, Side
from contrail.model.facets import Evidence
from contrail.model.times import format_time, parse_time
from contrail.store.database.db import Db, storable
from contrail.store.read import history, jobs, labels, schemas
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
"""Of a dataset whose list of columns is not open."""
_MOST_COUNTED = 30
"""A side with more hidden neighbours than this is left for `neighbours` to count."""
_URGENCY = {"FAILED": 0, "ABORTED": 1, "RUNNING": 2}


class Opening(Struct, frozen=True):
    """The next few neighbours on one side; or only the `chosen` one; or the whole `chain` on that side."""

    id: str
    side: Side
    chosen: str | None = None
    chain: bool = False


class OnPath(TypedDict):
    """`lit` says that it is on the column's path, and `possible` that this is not certain."""

    lit: bool
    possible: bool


class Hidden(TypedDict):
    """How many neighbours on each side are not shown. None stands for many."""

    up: int | None
    down: int | None


class GraphNode(OnPath):
    """`more` has the sides with neighbours that are not shown."""

    more: list[Side]
    hidden: Hidden


class GraphColumn(OnPath):
    name: str
    type: str | None
    personal: bool


class GraphColumns(TypedDict):
    column_count: int
    columns: list[GraphColumn]


class GraphDataset(Dataset, GraphColumns, GraphNode):
    pass


class GraphJob(Job, GraphNode):
    pass


class GraphEdge(OnPath):
    source: str
    target: str
    evidence: Evidence


class NeighbourhoodReply(TypedDict):
    """`span` is the first and the last time at which the graph can be asked for.

    `hidden_tasks` counts the root's own tasks that are not shown.
    """

    datasets: list[GraphDataset]
    jobs: list[GraphJob]
    edges: list[GraphEdge]
    truncated: bool
    hidden_tasks: int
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
    all_tasks: bool = False,
    all_columns_of: Annotated[list[str], Meta(max_length=MOST_NODES)] | None = None,
) -> NeighbourhoodReply:
    """One step around a dataset or job, and around each `opened` node; with the path of a `column`, which it opens."""
    root = by_id(db, id)
    view = _View(Graph(db, None if at is None else parse_time(at)))
    view.show(root.id, is_job=isinstance(root, JobRow))
    tasks = view.show_tasks(root, MOST_NODES if all_tasks else _MOST_TASKS) if isinstance(root, JobRow) else []
    for key in (root.id, *tasks):
        for side in _SIDES:
            view.open(key, side)
    path = ColumnPath()
    if column is not None:
        path = column_path(view.graph, view.nodes, dataset_by_id(db, column_of or id).id, storable(column))
        view.show_path(path)
    for opening in opened or ():
        view.apply(opening)
    if tasks and root.type == "DAG":
        del view.is_job[root.id]  # its tasks stand for it

    marks = {key: _marks(hidden, path.nodes.get(key)) for key, hidden in view.count_hidden(path).items()}
    view.nodes.load(view.dataset_ids, view.job_ids)
    return {
        "datasets": _datasets_json(view, path, marks, {public_id(root.id), *(all_columns_of or ())}),
        "jobs": [{**job_then(db, view.nodes.jobs[key], view.graph.at), **marks[key]} for key in view.job_ids],
        "edges": _edges_json(view, path),
        "truncated": view.truncated or path.truncated,
        "hidden_tasks": view.hidden_tasks,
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
        self.hidden_tasks = 0
        self._room = MOST_NODES
        self._every_neighbour: dict[tuple[int, Side], dict[int, Neighbour]] = {}
        self._times_opened: Counter[tuple[int, Side]] = Counter()

    @property
    def dataset_ids(self) -> list[int]:
        return [key for key, is_job in self.is_job.items() if not is_job]

    @property
    def job_ids(self) -> list[int]:
        return [key for key, is_job in self.is_job.items() if is_job]

    def show(self, key: int, *, is_job: bool) -> bool:
        """Return whether there was room for it."""
        if key not in self.is_job and len(self.is_job) >= self._room:
            self.truncated = True
            return False
        self.is_job[key] = is_job
        self.by_public_id[public_id(key)] = key
        return True

    def show_tasks(self, parent: JobRow, most: int) -> list[int]:
        """Those that failed or are running come first."""
        at = self.graph.at
        tasks = jobs.children(self.db, parent, MOST_READ, at)
        tasks.sort(key=lambda task: _URGENCY.get(job_then(self.db, task, at)["state"] or "", len(_URGENCY)))
        shown = [task.id for task in tasks[:most] if self.show(task.id, is_job=True)]
        self.hidden_tasks = len(tasks) - len(shown)
        return shown

    def show_path(self, path: ColumnPath) -> None:
        for key in path.nodes:
            self.show(key, is_job=key not in path.columns)

    def apply(self, opening: Opening) -> None:
        key = self.by_public_id.get(opening.id)
        if key is None:
            return
        if opening.chain:
            self._open_chain(key, opening.side)
        elif opening.chosen:
            self._open_chosen(key, opening.side, opening.chosen)
        else:
            self.open(key, opening.side)

    def open(self, key: int, side: Side) -> None:
        self._times_opened[key, side] += 1
        self._show_beside(key, side, self._neighbours(key, side, PAGE * self._times_opened[key, side]))

    def _open_chosen(self, key: int, side: Side, chosen: str) -> None:
        """There is always room for one that was asked for by name."""
        if (key, side) not in self._every_neighbour:
            self._every_neighbour[key, side] = self._neighbours(key, side, None)
        found = {other: link for other, link in self._every_neighbour[key, side].items() if public_id(other) == chosen}
        self._room += 1 + _MOST_FAR
        self._show_beside(key, side, found)

    def _open_chain(self, start: int, side: Side) -> None:
        """The nearest first, until there is no room."""
        seen = {start}
        queue = deque([start])
        while queue:
            key = queue.popleft()
            found = self._neighbours(key, side, self._room)
            shown = [other for other in found if self.show(other, is_job=not self.is_job[key])]
            self._join(key, side, found)
            if len(shown) < len(found):
                return
            queue.extend(other for other in shown if other not in seen)
            seen.update(shown)

    def _show_beside(self, key: int, side: Side, found: Mapping[int, Neighbour]) -> None:
        """Beside a job, its datasets. Beside a dataset, its jobs and the datasets on their far side."""
        is_job = self.is_job[key]
        shown = {other: link for other, link in found.items() if self.show(other, is_job=not is_job)}
        self._join(key, side, shown)
        if is_job:
            return
        far_role = READ if side == "up" else WRITE
        for job_id, link in shown.items():
            for far, far_link in neighbours(self.graph, "flows", far_role, sorted(link.flow_ids), _MOST_FAR).items():
                if self.show(far, is_job=False):
                    self.edges.setdefault(_ends(job_id, side, far), far_link.evidence)

    def count_hidden(self, path: ColumnPath) -> dict[int, Hidden]:
        """For each node, its neighbours that are not shown. Those that are shown get their edges here."""
        degrees = Counter(end for ends in {*self.edges, *path.edges} for end in ends)
        counts: dict[int, Hidden] = {key: {"up": 0, "down": 0} for key in self.is_job}
        for key, hidden in counts.items():
            limit = degrees[key] + _MOST_COUNTED
            for side in _SIDES:
                found = self._neighbours(key, side, limit)
                self._join(key, side, found)
                hidden[side] = len(found.keys() - self.is_job.keys()) if len(found) < limit else None
        return counts

    def _neighbours(self, key: int, side: Side, limit: int | None) -> dict[int, Neighbour]:
        return neighbours_of(self.graph, key, side, limit, is_job=self.is_job[key])

    def _join(self, key: int, side: Side, found: Mapping[int, Neighbour]) -> None:
        for other in found.keys() & self.is_job.keys():
            self.edges[_ends(key, side, other)] = found[other].evidence


def _ends(key: int, side: Side, other: int) -> tuple[int, int]:
    """The source and the target of the edge to a neighbour on that side."""
    return (other, key) if side == "up" else (key, other)


def _on_path(is_certain: bool | None) -> OnPath:
    """None stands for what is not on the path."""
    return {"lit": is_certain is not None, "possible": is_certain is False}


def _marks(hidden: Hidden, is_certain: bool | None) -> GraphNode:
    return {"more": [side for side in _SIDES if hidden[side] != 0], "hidden": hidden, **_on_path(is_certain)}


def _edges_json(view: _View, path: ColumnPath) -> list[GraphEdge]:
    certainties = {ends: ends in path.certain_edges for ends in path.edges}
    listed: list[GraphEdge] = []
    # Both ends of an edge on the path may have too many neighbours for it to be among their first.
    for (source, target), evidence in (path.edges | view.edges).items():
        if source in view.is_job and target in view.is_job:
            on_path = _on_path(certainties.get((source, target)))
            listed.append({"source": public_id(source), "target": public_id(target), "evidence": evidence, **on_path})
    return listed


def _datasets_json(
    view: _View, path: ColumnPath, marks: Mapping[int, GraphNode], with_all_columns: set[str]
) -> list[GraphDataset]:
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
        schema = found.get(schema_ids[key] or 0, ())
        columns = _columns_json(schema, path.columns.get(key, {}), personal[key])
        count = len(columns)
        if public_id(key) not in with_all_columns:
            columns = [column for position, column in enumerate(columns) if position < _MOST_COLUMNS or column["lit"]]
        listed.append({**view.nodes.dataset(key), "column_count": count, "columns": columns, **marks[key]})
    return listed


def _columns_json(schema: Sequence[SchemaColumn], lit: Mapping[str, bool], personal: set[str]) -> list[GraphColumn]:
    """The names in `lit` and `personal` are in lower case. An empty name in `personal` stands for the whole dataset."""
    columns = {column.name.casefold(): column for column in schema}
    columns |= {name: SchemaColumn(name, None, None) for name in sorted(lit.keys() - columns.keys())}
    return [
        {"name": column.name, "type": column.type, "personal": bool({key, ""} & personal), **_on_path(lit.get(key))}
        for key, column in columns.items()
    ]


def _span(db: Db) -> list[str] | None:
    span = history.span(db)
    if span is None:
        return None
    first, last = span
    return [format_time(first), format_time(history.last_heard(db) or last)]
