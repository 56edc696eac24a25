"""Decide which edges are superseded. The same rule gives the current graph and the graph at an earlier time.

An edge stays until a later run of the same job supersedes it, output by output. That run must:

1. write the same output;
2. have other code (see `parse.code`);
3. be settled: it succeeded without ever failing, and was seen in full. It must also name an input, unless capture saw
   that it read nothing.

The inputs that such a run does not use are then retired. The special cases:

- The tries and map indexes under one parent run count as one (see `executions`), so they never retire each other's
  edges. For an earlier time, an index that had ended counts at once, even if others were still running.
- A streaming job needs no COMPLETE.
- A job event supersedes the job events before it, and no run.
- A job that only reads loses an input to any later run of other code.

Once a job's code has ever changed, each new shape reads all its other shapes. So does each event of such a mapped task
whose indexes run one at a time. That is slow where every run or index has datasets, and so a shape, of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import executions
from contrail.store.derive.shapes import WRITE, Shape, ShapeChange

_EVER = -(1 << 62)
_ANY_OUTPUT = -1
"""Stands for the output of a flow that only reads, which any later run of other code supersedes."""

_NEWEST_BY_CODE = (
    select(t.shapes.c.job_id, t.shapes.c.code, func.max(t.shapes.c.round_at))
    .where(among(t.shapes.c.job_id), t.shapes.c.round_at >= bindparam("floor"))
    .group_by(t.shapes.c.job_id, t.shapes.c.code)
)
_SHAPES = select(t.shapes).where(among(t.shapes.c.job_id), t.shapes.c.runs > 0)
_LINK = ("flow_id", "role", "name_id", "dataset_id", "job_id", "shape_id", "retired")
LINKS_OF_JOBS = select(*(t.links.c[name] for name in _LINK)).where(among(t.links.c.job_id))


class ShapeState(NamedTuple):
    """A shape, as far as the rule cares."""

    job_id: int
    code: int | None
    declared: bool
    used_at: int
    settled_at: int | None
    """When it was last used in a way that can retire other edges."""

    @classmethod
    def now(cls, shape: Row) -> "ShapeState":
        outcome = shape.outcome
        code = shape.code
        used_at = shape.round_at
        settled_at = used_at if _may_retire(outcome, code) else None
        return cls(shape.job_id, code, outcome == "declared", used_at, settled_at)


class _Successors:
    """The shapes that write one output, reduced to the few that can supersede another."""

    def __init__(self) -> None:
        self.declared_at = _EVER
        self.newest: list[tuple[int, int]] = []
        """The last two codes, each with its time. Whatever a shape's own code is, one of the two is another."""

    def add(self, shape: ShapeState) -> None:
        if shape.settled_at is None:
            return
        if shape.declared:
            self.declared_at = max(self.declared_at, shape.settled_at)
        elif shape.code is not None and not self.newest:
            self.newest = [(shape.settled_at, shape.code)]
        elif shape.code is not None:
            by_code = {code: at for at, code in sorted([*self.newest, (shape.settled_at, shape.code)])}
            self.newest = sorted((at, code) for code, at in by_code.items())[-2:]

    def supersede(self, shape: ShapeState) -> bool:
        if shape.declared and self.declared_at > shape.used_at:
            return True
        return any(at > shape.used_at and code != shape.code for at, code in self.newest)


def superseded(links: Sequence[Row], shapes: Mapping[int, ShapeState]) -> list[bool]:
    """For each row of `LINKS_OF_JOBS`, whether it is retired. One whose shape is not among `shapes` is not."""
    judged = [(flow, role, dataset, shapes.get(shape_id)) for flow, role, _, dataset, _, shape_id, _ in links]
    writes = [(flow, dataset, shape) for flow, role, dataset, shape in judged if shape and role == WRITE]

    successors: dict[tuple[int, int], _Successors] = defaultdict(_Successors)
    for _, dataset, shape in writes:
        successors[shape.job_id, dataset].add(shape)
    for shape in {shape for *_, shape in judged if shape}:
        successors[shape.job_id, _ANY_OUTPUT].add(shape)

    current_writes = {(flow, key) for flow, key, shape in writes if not successors[shape.job_id, key].supersede(shape)}
    writing_flows = {flow for flow, _, _ in writes}
    current_flows = {flow for flow, _ in current_writes}

    def is_retired(flow: int, role: str, dataset: int, shape: ShapeState | None) -> bool:
        if shape is None:
            return False
        if role == WRITE:
            return (flow, dataset) not in current_writes
        if flow in writing_flows:
            return flow not in current_flows  # a read lasts as long as anything that was made of it
        return successors[shape.job_id, _ANY_OUTPUT].supersede(shape)

    return [is_retired(*link) for link in judged]


def refresh(db: Db, job_ids: Collection[int]) -> None:
    shapes = {row.id: ShapeState.now(row) for row in db.lookup(_SHAPES, job_ids)}
    for key, at in executions.settled_before(db, job_ids).items():
        if key in shapes:
            shapes[key] = shapes[key]._replace(settled_at=at)
    links = db.lookup(LINKS_OF_JOBS, job_ids)
    changed = [
        (retired, *link[:3])
        for link, retired in zip(links, superseded(links, shapes), strict=True)
        if retired != link[-1]
    ]
    db.update(t.links, ("retired",), changed)


def affected_jobs(db: Db, shape_changes: Iterable[ShapeChange], waiting: Collection[int]) -> set[int]:
    """The jobs whose edges may have changed: those where a shape moved past one with other code.

    A job that runs the same code day after day is never among them. A new shape that is `waiting` for its execution
    to finish retires nothing yet.
    """
    affected = set()
    against_all: list[tuple[Shape, int]] = []
    against_recent: list[tuple[Shape, int]] = []
    for shape, before, _ in shape_changes:
        if before == shape.round_at:
            continue
        if shape.outcome == "declared":
            affected.add(shape.job_id)
            continue
        times = [at for at in (before, shape.round_at) if at is not None]
        has_come_or_gone = len(times) == 1
        is_waiting = before is None and shape.id in waiting and shape.first_at == shape.round_at
        if has_come_or_gone and _may_retire(shape.outcome, shape.code) and not is_waiting:
            against_all.append((shape, _EVER))
        else:
            against_recent.append((shape, min(times)))
    # Apart, so that one new shape does not make the query read the whole history of every job in the batch.
    return affected | _with_other_code(db, against_all) | _with_other_code(db, against_recent)


def _with_other_code(db: Db, shapes: Sequence[tuple[Shape, int]]) -> set[int]:
    """Each shape comes with a time. Return the jobs that have run other code than that shape's since then."""
    earliest = min((since for _, since in shapes), default=_EVER)
    codes = defaultdict(list)
    for job_id, code, at in db.lookup(_NEWEST_BY_CODE, {shape.job_id for shape, _ in shapes}, floor=earliest):
        codes[job_id].append((code, at))
    return {
        shape.job_id
        for shape, since in shapes
        if any(code != shape.code and at >= since for code, at in codes[shape.job_id])
    }


def with_several_codes(db: Db, job_ids: Collection[int]) -> set[int]:
    codes = Counter(job_id for job_id, _, _ in db.lookup(_NEWEST_BY_CODE, job_ids, floor=_EVER))
    return {job_id for job_id, count in codes.items() if count > 1}


def _may_retire(outcome: str, code: int | None) -> bool:
    return outcome == "declared" or (outcome == "settled" and code is not None)
