"""When what a scan says of a job stops counting.

- The next scan of the same origin replaces it as a whole.
- It gives way to a successful run, earlier or later, flow by flow. A flow stays only if the run does not show all of
  it, and one of the run's gaps could explain what is missing. What the jobs that a task starts have shown counts too.
- A dbt model's job that has never run gives way to a run of any job that builds its table, and a job of dbt's tests
  to any run that tests its tables (see `other_runs`).
- If a scan finds that the job has changed since its last success, it counts until the next one.
- It gives way to a job event that says the same, such as a view's definition as a run saw it. One that names
  no input, as for a view whose text the scan may not read, gives way to any job event.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from sqlalchemy import select

from contrail.model.gaps import Gap
from contrail.store.database import gap_lists
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import other_runs
from contrail.store.derive.shapes import SUCCEEDED, WRITE

NAMESPACES = select(t.names.c.id, t.names.c.namespace).where(among(t.names.c.id))

_ANYTHING = Gap("may have done more than it reported")
_used_at = attrgetter("used_at")

Shape = Any
"""Anything with the `origin_id`, `outcome`, `gaps_id`, `first_at` and `used_at` of a shape."""


def standing(shapes: Sequence[Shape]) -> list[Shape]:
    """Of one job's shapes, the scanned ones that were not replaced, and that no run has had its say about."""
    return [shape for shape in _last_of_each_origin(shapes) if not _has_run(shape, shapes)]


def ended_flows(db: Db, links: Sequence[Row], shapes: Mapping[int, Shape], at: int | None) -> set[int]:
    """The ids of the scanned flows that no longer count. The arguments hold all the links and shapes of some jobs."""
    scanned_jobs = {shape.job_id for shape in shapes.values() if shape.origin_id}
    if not scanned_jobs:
        return set()
    by_job: dict[int, dict[int, Shape]] = defaultdict(dict)
    for key, shape in shapes.items():
        if shape.job_id in scanned_jobs:
            by_job[shape.job_id][key] = shape
    judge = _Judge(db, [link for link in links if link.job_id in scanned_jobs], shapes, at or other_runs.END_OF_TIME)
    return {flow_id for of_job in by_job.values() for flow_id in judge.ended(of_job)}


class _Judge:
    def __init__(self, db: Db, links: Sequence[Row], shapes: Mapping[int, Shape], at: int) -> None:
        self._links: dict[int, list[Row]] = defaultdict(list)
        for link in links:
            self._links[link.shape_id].append(link)
        self._gaps = gap_lists.load(db, {shape.gaps_id for shape in shapes.values() if shape.gaps_id})
        self._namespaces = dict(map(tuple, db.lookup(NAMESPACES, {link.name_id for link in links})))
        scanned = [link for link in links if shapes[link.shape_id].origin_id]
        have_run = {shape.job_id for shape in shapes.values() if shape.outcome in SUCCEEDED}
        self._shown_by_started = other_runs.shown_by_started_jobs(db, have_run & {link.job_id for link in scanned}, at)
        self._done_at = other_runs.done_by_others(db, [link for link in scanned if link.job_id not in have_run], at)

    def ended(self, of_job: Mapping[int, Shape]) -> set[int]:
        shapes = list(of_job.values())
        last = _last_of_each_origin(shapes)
        ended = set()
        for key, shape in of_job.items():
            if not shape.origin_id:
                continue
            flows = {link.flow_id for link in self._links[key]}
            if shape not in last or self._is_repeat(key, of_job):
                ended |= flows
            elif _has_run(shape, shapes):
                ended |= flows - self._behind_gaps(key, of_job)
            else:
                done = flows & self._done_at.keys()
                ended |= {flow for flow in done if _is_since_change(self._done_at[flow], shape, shapes)}
        return ended

    def _is_repeat(self, key: int, of_job: Mapping[int, Shape]) -> bool:
        stated = [other for other, shape in of_job.items() if shape.outcome == "declared" and not shape.origin_id]
        if not stated:
            return False
        newest = max(stated, key=lambda other: of_job[other].used_at)
        tells_nothing = all(link.role == WRITE for link in self._links[key])
        return tells_nothing or self._content(newest) == self._content(key)

    def _content(self, key: int) -> set[tuple[str, int, int | None]]:
        return {(link.role, link.dataset_id, link.mapping_id) for link in self._links[key]}

    def _behind_gaps(self, key: int, of_job: Mapping[int, Shape]) -> set[int]:
        successes = {other: shape for other, shape in of_job.items() if shape.outcome in SUCCEEDED}
        shown = {(link.role, link.dataset_id) for other in successes for link in self._links[other]}
        shown.update(self._shown_by_started.get(of_job[key].job_id, ()))
        gaps = self._gaps_of_last(successes.values())
        missing = (link for link in self._links[key] if (link.role, link.dataset_id) not in shown)
        return {
            link.flow_id for link in missing if any(gap.could_reach(self._namespaces[link.name_id]) for gap in gaps)
        }

    def _gaps_of_last(self, successes: Iterable[Shape]) -> Sequence[Gap]:
        telling = [shape for shape in successes if shape.outcome == "settled" or shape.gaps_id]
        if not telling:
            return [_ANYTHING]
        gaps_id = max(telling, key=_used_at).gaps_id
        return self._gaps[gaps_id] if gaps_id else []


def _last_of_each_origin(shapes: Sequence[Shape]) -> list[Shape]:
    scanned = sorted((shape for shape in shapes if shape.origin_id), key=_used_at)
    return list({shape.origin_id: shape for shape in scanned}.values())


def _has_run(scanned: Shape, shapes: Sequence[Shape]) -> bool:
    """Whether the job has succeeded as this scan found it."""
    successes = [shape.used_at for shape in shapes if shape.outcome in SUCCEEDED]
    return bool(successes) and _is_since_change(max(successes), scanned, shapes)


def _is_since_change(ran_at: int, scanned: Shape, shapes: Sequence[Shape]) -> bool:
    """The first scan cannot tell when the job last changed, and takes that for granted."""
    before = [shape.used_at for shape in shapes if shape.origin_id == scanned.origin_id and shape != scanned]
    if not before:
        return True
    changed_at = scanned.first_at if scanned.first_at > max(before) else scanned.used_at
    return bool(ran_at >= changed_at)
