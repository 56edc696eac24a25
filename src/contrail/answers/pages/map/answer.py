"""The reply to `map`. A page is limited in size, so that its cost does not grow with the store."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Annotated, TypedDict

from msgspec import Meta

from contrail.answers.pages.map.survey import Feeds, Part, PartKind, Survey
from contrail.answers.pages.subjects import job_by_id
from contrail.answers.questions.lists import Filter
from contrail.answers.replies import Dataset
from contrail.store.database.db import Db
from contrail.store.read import listing, pipelines
from contrail.store.read.find import NotFoundError
from contrail.store.read.pipelines import Pipeline
from contrail.store.read.rows import public_id

MOST_PIPELINES = 60
ENOUGH_DATASETS = 1000
"""A page takes no more pipelines once its own use this many."""
MOST_DASHBOARDS = 12
"""More than these share one box."""
_PIPELINES_AT_ONCE = 5
_DATASETS_NAMED = 3
Offset = Annotated[int, Meta(ge=0, le=1_000_000_000)]

_DASHBOARDS = Part("dashboards", "Dashboards", "")
_PIPELINE_KINDS = ("dag", "job")


class MapNode(TypedDict):
    """A `source` is a system with data that no known job writes, and a `destination` one with data that none reads.

    `job` is the id of its job, if it has one. `size` counts a DAG's tasks, a system's datasets on the map, or
    dashboards. `unseen` counts its jobs that were not fully seen. `more_up` and `more_down` count the pipelines
    beside it that are not on this page.
    """

    id: str
    kind: PartKind
    name: str
    namespace: str
    job: str | None
    is_centre: bool
    size: int
    failed: int
    unseen: int
    more_up: int
    more_down: int


class MapEdge(TypedDict):
    """`datasets` has the first by name of the `total` that go this way."""

    source: str
    target: str
    datasets: list[Dataset]
    total: int


class MapReply(TypedDict):
    """The last page has no `next_offset`. `limited` says that the reader sees only some DAGs."""

    nodes: list[MapNode]
    edges: list[MapEdge]
    offset: int
    next_offset: int | None
    limited: bool


def pipeline_map(db: Db, *, dag: Filter = None, id: str | None = None, offset: Offset = 0) -> MapReply:
    """How DAGs, other jobs, systems and dashboards feed each other, a page of DAGs at a time.

    With a `dag`, or the `id` of a job, it has that one and those that it feeds or is fed by.
    """
    survey = Survey(db)
    centre = dag if id is None else _pipeline_of(db, id)
    if centre is None:
        waiting = pipelines.page(db, offset, MOST_PIPELINES + 1)
    else:
        waiting = _neighbours(survey, centre)[offset:]
    centres = set(survey.members)
    taken = _fill(survey, waiting)
    nodes, edges = _drawing(survey, centres)
    next_offset = offset + taken if taken < len(waiting) else None
    return {
        "nodes": nodes,
        "edges": edges,
        "offset": offset,
        "next_offset": next_offset,
        "limited": db.dags is not None,
    }


def _pipeline_of(db: Db, job_id: str) -> Pipeline:
    job = job_by_id(db, job_id)
    return job.id if job.dag_id is None else job.dag_id


def _neighbours(survey: Survey, centre: Pipeline) -> list[Pipeline]:
    survey.add([centre])
    if not survey.members:
        raise NotFoundError("no DAG that you may see has this name")
    parts = {part for pair in survey.feeds() for part in pair if part.kind in _PIPELINE_KINDS}
    return list(dict.fromkeys(part.pipeline for part in sorted(parts - survey.members.keys())))


def _fill(survey: Survey, waiting: Sequence[Pipeline]) -> int:
    """Add the first of them, and return how many."""
    taken = 0
    while taken < min(len(waiting), MOST_PIPELINES):
        added = waiting[taken : min(taken + _PIPELINES_AT_ONCE, MOST_PIPELINES)]
        survey.add(added)
        taken += len(added)
        if len(survey.dataset_ids) >= ENOUGH_DATASETS:
            break
    return taken


def _drawing(survey: Survey, centres: set[Part]) -> tuple[list[MapNode], list[MapEdge]]:
    feeds = survey.feeds()
    dashboards = {target for _, target in feeds if target.kind == "dashboard"} - survey.members.keys()
    grouped = dashboards if len(dashboards) > MOST_DASHBOARDS else set()

    drawn: Feeds = defaultdict(set)
    more_up: Counter[Part] = Counter()
    more_down: Counter[Part] = Counter()
    in_system: dict[Part, set[int]] = defaultdict(set)
    for (source, target), dataset_ids in feeds.items():
        if source.kind in _PIPELINE_KINDS and source not in survey.members:
            more_up[target] += 1
        elif target.kind in _PIPELINE_KINDS and target not in survey.members:
            more_down[source] += 1
        else:
            drawn[source, _DASHBOARDS if target in grouped else target] |= dataset_ids
            for part in (source, target):
                if part.kind in ("source", "destination"):
                    in_system[part] |= dataset_ids
    sizes = {part: len(dataset_ids) for part, dataset_ids in in_system.items()} | {_DASHBOARDS: len(grouped)}

    parts = sorted({*survey.members, *(part for pair in drawn for part in pair)})
    node_ids = {part: f"n{position}" for position, part in enumerate(parts)}
    job_ids = [job.id for jobs in survey.members.values() for job in jobs]
    coverages = listing.values_of(survey.nodes.db, listing.COVERAGE, job_ids, of_jobs=True)
    nodes: list[MapNode] = []
    for part in parts:
        jobs = survey.members.get(part, [])
        workers = [job for job in jobs if job.type != "DAG"]
        own_id = next((job.id for job in jobs if job.type == "DAG"), part.job_id)
        nodes.append(
            {
                "id": node_ids[part],
                "kind": part.kind,
                "name": part.name,
                "namespace": part.namespace,
                "job": None if own_id is None else public_id(own_id),
                "is_centre": part in centres,
                "size": sizes.get(part, sum(job.task_id is not None for job in workers)),
                "failed": sum(job.state == "FAILED" for job in workers),
                "unseen": sum(coverages.get(job.id, "full") != "full" for job in workers),
                "more_up": more_up[part],
                "more_down": more_down[part],
            }
        )
    edges: list[MapEdge] = [
        {
            "source": node_ids[source],
            "target": node_ids[target],
            "datasets": _first_by_name(survey, dataset_ids),
            "total": len(dataset_ids),
        }
        for (source, target), dataset_ids in sorted(drawn.items())
    ]
    return nodes, edges


def _first_by_name(survey: Survey, dataset_ids: set[int]) -> list[Dataset]:
    rows = survey.nodes.datasets
    first = heapq.nsmallest(_DATASETS_NAMED, dataset_ids, key=lambda key: (rows[key].name, key))
    return [survey.nodes.dataset(key) for key in first]
