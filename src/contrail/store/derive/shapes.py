"""Count runs by shape: the runs of one job that share their datasets, schemas, column lineage, code and outcome.

Links are written when a shape is first seen. After that, a run only changes its count and its times.
"""

from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import func, select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import registry
from contrail.store.parse import summaries
from contrail.store.parse.summaries import Summary

Outcome = Literal["running", "failed", "completed", "settled", "declared", "undated"]
"""`settled` is `completed`, in a way that may retire edges. `declared` is for events without a run.

An `undated` shape counts events with a wrong time, by when they arrived.
"""

READ, WRITE = "read", "write"
SUCCEEDED = ("completed", "settled")
LINKS_WITH_SHAPES = t.links.join(t.shapes, t.shapes.c.id == t.links.c.shape_id)
LINKS_WITH_JOBS = LINKS_WITH_SHAPES.join(t.jobs, t.jobs.c.id == t.links.c.job_id)
"""With their shapes too. This leaves out the links of dataset events, which have no job."""

_TALLY = ("runs", "duration", "first_at", "round_at", "last_at", "idle_since")
_tally_of = attrgetter(*_TALLY)
_BY_ID = select(t.shapes).where(among(t.shapes.c.id))


def _extreme(function: Any, time: Any) -> Any:
    of_shape = select(function(time)).where(time.table.c.shape_id == t.shapes.c.id)
    return select(t.shapes.c.id, of_shape.scalar_subquery()).where(among(t.shapes.c.id))


_EXTREMES = {
    ("first_at", False): _extreme(func.min, t.runs.c.round_at),
    ("round_at", False): _extreme(func.max, t.runs.c.round_at),
    ("last_at", False): _extreme(func.max, t.runs.c.last_at),
    ("first_at", True): _extreme(func.min, t.undated.c.received_at),
    ("round_at", True): _extreme(func.max, t.undated.c.received_at),
    ("last_at", True): _extreme(func.max, t.undated.c.received_at),
}
"""By the shape's column, and by whether the shape is undated."""


class RunTimes(Struct, gc=False):
    """What one run adds to its shape's tally."""

    shape_id: int
    round_at: int
    last_at: int
    duration: int
    """In milliseconds."""


class Shape(Struct, gc=False):
    """A row of `tables.shapes`."""

    id: int
    job_id: int
    outcome: Outcome
    code: int | None
    tasks_id: int | None
    runs: int = 0
    duration: int = 0
    first_at: int | None = None
    round_at: int | None = None
    last_at: int | None = None
    idle_since: int | None = None
    source: int | None = None
    sql_hash: int | None = None
    parts_id: int | None = None
    gaps_id: int | None = None
    is_sound: bool = False
    stands_in: bool = False
    origin_id: int | None = None


class ShapeChange(NamedTuple):
    """A shape whose runs a batch has changed, with its former times."""

    shape: Shape
    first_at_before: int | None
    round_at_before: int | None
    last_at_before: int | None


class _Definition(NamedTuple):
    content: Summary
    outcome: Outcome
    is_sound: bool = False
    stands_in: bool = False


class Tally:
    def __init__(self) -> None:
        self._defined: dict[int, _Definition] = {}
        self._added: dict[int, list[RunTimes]] = defaultdict(list)
        self._removed: dict[int, list[RunTimes]] = defaultdict(list)

    def define(self, content: Summary, outcome: Outcome, *, is_sound: bool, stands_in: bool = False) -> int:
        """The id of the shape of a run with this content and outcome. A map index that stands in has its own."""
        key = ids.near(content.job_id, ids.key(content.id, outcome, is_sound, stands_in))
        self._defined[key] = _Definition(content, outcome, is_sound, stands_in)
        return key

    def declare(self, summary_id: int, summary: Summary, at: int) -> None:
        """Count an event that has no run. Its shape takes the id of its summary, by which the log finds it again."""
        self._defined[summary_id] = _Definition(summaries.combine([summary]), "declared")
        self.move(None, RunTimes(summary_id, at, at, 0))

    def add_undated(self, summary: Summary, received_at: int) -> int:
        """Return the id of the event's shape."""
        content = replace(summaries.combine([summary]), tasks_id=None)
        key = self.define(content, "undated", is_sound=False)
        self.move(None, RunTimes(key, received_at, received_at, 0))
        return key

    def take(self, run: RunTimes) -> None:
        self._removed[run.shape_id].append(run)

    def move(self, before: RunTimes | None, after: RunTimes) -> None:
        if before != after:
            self._added[after.shape_id].append(after)
            if before:
                self.take(before)

    def save(self, db: Db) -> list[ShapeChange]:
        """Write the tallies, once the runs and names are written."""
        touched = self._added.keys() | self._removed.keys()
        shapes = {row[0]: Shape(*row) for row in db.lookup(_BY_ID, touched)}
        new = {key: _new_shape(key, *self._defined[key]) for key in touched if key not in shapes}
        shape_changes = [
            ShapeChange(shape, shape.first_at, shape.round_at, shape.last_at)
            for shape in (*shapes.values(), *new.values())
        ]
        unknown: dict[tuple[str, bool], list[int]] = defaultdict(list)
        for shape, *_ in shape_changes:
            for extreme in _recount(shape, self._added.get(shape.id, []), self._removed.get(shape.id, [])):
                unknown[extreme, shape.outcome == "undated"].append(shape.id)
        for (extreme, is_undated), shape_ids in unknown.items():
            for key, value in db.lookup(_EXTREMES[extreme, is_undated], shape_ids):
                setattr(shapes[key], extreme, value)
        for shape, *_ in shape_changes:
            shape.idle_since = shape.last_at
        db.insert(t.shapes, map(astuple, new.values()))
        db.update(t.shapes, _TALLY, [(*_tally_of(shape), key) for key, shape in shapes.items()])
        self._add_links(db, list(new))
        return shape_changes

    def _add_links(self, db: Db, shape_ids: list[int]) -> None:
        if not shape_ids:
            return
        contents = [self._defined[key].content for key in shape_ids]
        named = {key for content in contents for key in (*content.reads, *content.writes)}
        dataset_ids = registry.dataset_ids(db, named)
        db.insert(t.links, [link for key in shape_ids for link in _links(key, self._defined[key], dataset_ids)])


def remove_unused(db: Db, shape_changes: list[ShapeChange]) -> None:
    """That of a running run is kept, since the job's next START will have it again."""
    unused = [shape.id for shape, *_ in shape_changes if not shape.runs and shape.outcome != "running"]
    db.delete(t.shapes.c.id, unused)
    db.delete(t.links.c.shape_id, unused)


def _new_shape(key: int, content: Summary, outcome: Outcome, is_sound: bool, stands_in: bool) -> Shape:
    code = ids.key(content.source_hash, content.sql_hash) if content.source_hash or content.sql_hash else None
    shape = Shape(key, content.job_id, outcome, code, content.tasks_id, is_sound=is_sound, stands_in=stands_in)
    shape.source = content.source_hash
    shape.sql_hash = content.sql_hash
    shape.parts_id = content.parts_id
    shape.gaps_id = content.gaps_id
    shape.origin_id = content.origin_id
    return shape


def _recount(shape: Shape, added: list[RunTimes], removed: list[RunTimes]) -> list[str]:
    """Update the tally, and return the extremes that a run took away with it, which only the other runs can tell."""
    if len(removed) == shape.runs:
        shape.first_at = shape.round_at = shape.last_at = None
    shape.runs += len(added) - len(removed)
    for run in removed:
        shape.duration -= run.duration
    for run in added:
        round_at = run.round_at
        last_at = run.last_at
        shape.duration += run.duration
        shape.first_at = round_at if shape.first_at is None else min(shape.first_at, round_at)
        shape.round_at = round_at if shape.round_at is None else max(shape.round_at, round_at)
        shape.last_at = last_at if shape.last_at is None else max(shape.last_at, last_at)
    if not removed:
        return []
    lost_starts = {run.round_at for run in removed}.difference(run.round_at for run in added)
    lost_lasts = {run.last_at for run in removed}.difference(run.last_at for run in added)
    lost = {"first_at": lost_starts, "round_at": lost_starts, "last_at": lost_lasts}
    return [extreme for extreme, values in lost.items() if getattr(shape, extreme) in values]


def _links(key: int, definition: _Definition, dataset_ids: dict[int, int]) -> Iterator[tuple[Any, ...]]:
    """The rows of `tables.links` for a new shape."""
    content, outcome, *_ = definition
    usual_evidence = "observed" if outcome in SUCCEEDED else "declared"
    for sources, targets in _flows(content).items():
        flow_id = ids.near(key, ids.key(key, sources))
        for role, mentions, name_ids in ((READ, content.reads, sources), (WRITE, content.writes, targets)):
            for name_id in name_ids:
                mention = mentions[name_id]
                place = (flow_id, role, name_id, dataset_ids[name_id], content.job_id, key)
                evidence = mention.evidence or usual_evidence
                is_retired = is_corrected = False
                documents = (mention.schema_id, mention.mapping_id)
                yield (*place, evidence, *documents, is_retired, mention.is_offloaded, mention.replaces, is_corrected)


def _flows(content: Summary) -> dict[tuple[int, ...], list[int]]:
    """The outputs, grouped by the inputs that they derive from. Inputs that feed nothing are a flow of their own."""
    flows: dict[tuple[int, ...], list[int]] = defaultdict(list)
    all_inputs = tuple(sorted(content.reads))
    for name_id, mention in content.writes.items():
        if mention.sources is None:
            flows[all_inputs].append(name_id)
        else:
            flows[tuple(source for source in mention.sources if source in content.reads)].append(name_id)
    unused = set(all_inputs).difference(*flows)
    if unused:
        flows[tuple(sorted(unused))] = []
    return flows
