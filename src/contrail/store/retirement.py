"""Decide which edges are superseded. The same rule gives the current graph and the graph at an earlier time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.store import tables as t
from contrail.store.db import Db, Row, among
from contrail.store.shapes import WRITE, Movement, Shape

_EVER = -(1 << 62)
_ANY_OUTPUT = -1
"""Stands for the output of a flow that only reads, which any later run of other code supersedes."""

_NEWEST_BY_CODE = (
    select(t.shapes.c.job_id, t.shapes.c.code, func.max(t.shapes.c.round_at))
    .where(among(t.shapes.c.job_id), t.shapes.c.round_at >= bindparam("floor"))
    .group_by(t.shapes.c.job_id, t.shapes.c.code)
)
_SHAPES = select(t.shapes).where(among(t.shapes.c.job_id), t.shapes.c.runs > 0)
LINKS_OF_JOBS = select(t.links).where(among(t.links.c.job_id))


class Standing(NamedTuple):
    """A shape, as far as the rule cares."""

    job_id: int
    code: int | None
    declared: bool
    used_at: int
    settled_at: int | None

    @classmethod
    def now(cls, shape: Row) -> "Standing":
        settled_at = shape.round_at if _may_retire(shape) else None
        return cls(shape.job_id, shape.code, shape.outcome == "declared", shape.round_at, settled_at)


class _Successors:
    """The shapes that write one output, reduced to the few that can supersede another."""

    def __init__(self) -> None:
        self.declared_at = _EVER
        self.newest: list[tuple[int, int]] = []

    def add(self, shape: Standing) -> None:
        if shape.settled_at is None:
            return
        if shape.declared:
            self.declared_at = max(self.declared_at, shape.settled_at)
        elif shape.code is not None:
            by_code = {code: at for at, code in sorted([*self.newest, (shape.settled_at, shape.code)])}
            self.newest = sorted((at, code) for code, at in by_code.items())[-2:]

    def supersede(self, shape: Standing) -> bool:
        if shape.declared and self.declared_at > shape.used_at:
            return True
        return any(at > shape.used_at and code != shape.code for at, code in self.newest)


def superseded(links: Sequence[Row], shapes: Mapping[int, Standing]) -> list[bool]:
    """For each of some jobs' links, whether it is retired. One whose shape is not among `shapes` is not."""
    successors: dict[tuple[int, int], _Successors] = defaultdict(_Successors)
    writes = [link for link in links if link.role == WRITE and link.shape_id in shapes]
    for link in writes:
        successors[link.job_id, link.dataset_id].add(shapes[link.shape_id])
    for shape_id in {link.shape_id for link in links}.intersection(shapes):
        successors[shapes[shape_id].job_id, _ANY_OUTPUT].add(shapes[shape_id])

    def is_superseded(link: Row, output: int) -> bool:
        return link.shape_id in shapes and successors[link.job_id, output].supersede(shapes[link.shape_id])

    writing = {link.flow_id for link in writes}
    alive = {link.flow_id for link in writes if not is_superseded(link, link.dataset_id)}
    return [
        is_superseded(link, link.dataset_id)
        if link.role == WRITE
        else (link.flow_id not in alive if link.flow_id in writing else is_superseded(link, _ANY_OUTPUT))
        for link in links
    ]


def refresh(db: Db, job_ids: Collection[int]) -> None:
    shapes = {row.id: Standing.now(row) for row in db.lookup(_SHAPES, job_ids)}
    links = db.lookup(LINKS_OF_JOBS, job_ids)
    changed = [
        (retired, link.flow_id, link.role, link.name_id)
        for link, retired in zip(links, superseded(links, shapes), strict=True)
        if retired != link.retired
    ]
    db.update(t.links, ("retired",), changed)


def contested_jobs(db: Db, movements: Iterable[Movement]) -> set[int]:
    """The jobs whose edges may have changed: those where a shape moved past one with other code.

    A job that runs the same code day after day is never among them.
    """
    contested = set()
    floors: list[tuple[Shape, int]] = []
    for shape, before, _ in movements:
        times = [at for at in (before, shape.round_at) if at is not None]
        if before == shape.round_at:
            continue
        if shape.outcome == "declared":
            contested.add(shape.job_id)
        else:
            floors.append((shape, _EVER if len(times) == 1 and _may_retire(shape) else min(times)))
    for group in ([each for each in floors if each[1] == _EVER], [each for each in floors if each[1] != _EVER]):
        rivals = defaultdict(list)
        lowest = min((floor for _, floor in group), default=_EVER)
        for job_id, code, at in db.lookup(_NEWEST_BY_CODE, {shape.job_id for shape, _ in group}, floor=lowest):
            rivals[job_id].append((code, at))
        for shape, floor in group:
            if any(code != shape.code and at >= floor for code, at in rivals[shape.job_id]):
                contested.add(shape.job_id)
    return contested


def _may_retire(shape: Row) -> bool:
    return bool(shape.outcome == "declared" or (shape.outcome == "settled" and shape.code is not None))
