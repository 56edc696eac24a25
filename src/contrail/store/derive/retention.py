"""Prune old runs and their events, a few at a time.

What the current state rests on stays in the log: the first and the last runs of each shape, and each event that holds
a latest facet. So do undated events. A rebuild then gives the same graph, and only the totals of pruned runs need a
table of their own.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import select

from contrail.model import times
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.derive import executions, job_status, latest, undated
from contrail.store.derive.runs import Run, RunKey, load
from contrail.store.log import duplicates, event_log
from contrail.store.parse import summaries
from contrail.store.parse.entries import Entry

RUN = "run"
"""The role under which `tables.pruned` keeps a job's own totals."""

_PAUSE_BETWEEN_SWEEPS = 600 * times.SECOND
_EVENTS_PER_STEP = 500
_SWEEP = select(t.sweep.c.at, t.sweep.c.digest, t.sweep.c.resume_at)


def step(db: Db, days: float, appended: Sequence[Entry]) -> None:
    """Go on where the last step stopped, in whichever process that was, and faster than events come in."""
    now = times.now()
    before = now - int(days * times.DAY)
    at, digest, resume_at = db.first(_SWEEP) or (None, None, now)
    if resume_at <= now or any(entry.at < before for entry in appended):
        after = None if at is None or digest is None else (at, digest)
        reached = prune(db, before, after=after, limit=_EVENTS_PER_STEP + 2 * len(appended))
        row = (0, *reached, now) if reached else (0, None, None, now + _PAUSE_BETWEEN_SWEEPS)
        db.insert(t.sweep, [row], replace=True)


def prune(
    db: Db, before: int, *, after: event_log.Position | None = None, limit: int = 1000
) -> event_log.Position | None:
    """Prune among the next `limit` events that are older than `before`. Return where to go on, or None at the end."""
    old = event_log.page(db, after, event_log.between(undated.EARLIEST, before), limit)
    if not old:
        return None
    wanted = {(event.run_id, event.job_id) for event in old if event.run_id}
    runs = {(run.run_id, run.job_id): run for run in load(db, wanted)}
    ended = {key: run for key, run in runs.items() if run.last_at < before}
    run_events = event_log.folded_into(db, ended.values())
    shapes = {row.id: row for row in db.rows(select(t.shapes).where(among(t.shapes.c.job_id, {e.job_id for e in old})))}
    with_latest_facet = _holding_facets(db, [*old, *run_events])

    holders = {(event.run_id, event.job_id) for event in run_events if (event.at, event.digest) in with_latest_facet}
    kept = _kept_executions(ended, shapes, holders)
    closed = executions.settled_before(db, {event.job_id for event in old})
    kept.update((shapes[key].job_id, at) for key, at in closed.items() if at is not None)
    pruned = {key: run for key, run in ended.items() if (run.job_id, run.round_at) not in kept}
    dispensable = [event for event in old if (event.at, event.digest) not in with_latest_facet]
    # What a scan said of a dataset has no shape, and stays.
    without_run = [event for event in dispensable if event.run_id is None and event.piece_id in shapes]
    declarations = [event for event in without_run if (event.job_id, event.at) not in kept]
    heartbeats = [e for e in dispensable if e.run_id and _is_heartbeat(e, runs[e.run_id, e.job_id], before)]

    erased = [*(event for event in run_events if (event.run_id, event.job_id) in pruned), *declarations, *heartbeats]
    duplicates.remember(db, erased)
    event_log.erase(db, erased)
    db.remove(t.runs, pruned)
    job_status.refresh(db, {run.job_id for run in pruned.values()})
    _take_from_shapes(db, pruned.values(), declarations, shapes)
    _add_to_totals(db, pruned.values())
    return (old[-1].at, old[-1].digest) if len(old) == limit else None


def _holding_facets(db: Db, events: Sequence[Row]) -> set[event_log.Position]:
    """The events that hold a latest facet of the jobs and names that these events mention."""
    bodies = db.values(select(t.pieces.c.body).where(among(t.pieces.c.id, {event.piece_id for event in events})))
    name_ids = {key for summary in map(summaries.decode, bodies) for key in (*summary.reads, *summary.writes)}
    job_ids = {event.job_id for event in events}
    return {
        latest.position(pointer)
        for table, keys in ((t.jobs, job_ids), (t.name_facets, name_ids))
        for facets in db.values(select(table.c.facets).where(among(table.c.id, keys)))
        for pointer in latest.decode(facets).values()
    }


def _kept_executions(
    runs: Mapping[RunKey, Run], shapes: Mapping[int, Row], holders: set[RunKey]
) -> set[tuple[int, int]]:
    """By job and time. Runs that count together stay together, or a rebuild would judge the rest differently."""
    kept = {(shape.job_id, at) for shape in shapes.values() for at in (shape.first_at, shape.round_at)}
    needed = (run for key, run in runs.items() if key in holders or run.last_at == shapes[run.shape_id].last_at)
    return kept.union((run.job_id, run.round_at) for run in needed)


def _is_heartbeat(event: Row, run: Run, before: int) -> bool:
    """Whether a run that is still going, as a streaming one does for years, has said the same again since."""
    if run.ended_at is not None or run.last_at < before:
        return False
    return event.at not in (run.first_at, run.started_at, run.named_at, run.summaries[event.piece_id][0])


def _take_from_shapes(db: Db, runs: Collection[Run], declarations: Sequence[Row], shapes: Mapping[int, Row]) -> None:
    left: dict[int, tuple[int, int]] = {}
    taken = [*((run.shape_id, run.times().duration) for run in runs), *((each.piece_id, 0) for each in declarations)]
    for shape_id, duration in taken:
        count, total = left.get(shape_id, (shapes[shape_id].runs, shapes[shape_id].duration))
        left[shape_id] = (count - 1, total - duration)
    db.update(t.shapes, ("runs", "duration"), [(*tally, key) for key, tally in left.items()])


def _add_to_totals(db: Db, runs: Collection[Run]) -> None:
    # One name for each dataset, since a run may use several.
    names: dict[int, dict[tuple[int, str], int]] = defaultdict(dict)
    for link in db.rows(select(t.links).where(among(t.links.c.shape_id, {run.shape_id for run in runs}))):
        names[link.shape_id][link.dataset_id, link.role] = link.name_id
    job_ids = {run.job_id for run in runs}
    subject_ids = job_ids.union(*(each.values() for each in names.values()))
    stored = db.rows(select(t.pruned).where(among(t.pruned.c.subject_id, subject_ids)))
    totals = {row[:3]: row[3:] for row in stored if row.job_id in job_ids}
    for run in runs:
        for subject in [(run.job_id, RUN), *((key, role) for (_, role), key in names[run.shape_id].items())]:
            count, total, last_at = totals.get((*subject, run.job_id), (0, 0, run.last_at))
            totals[(*subject, run.job_id)] = (count + 1, total + run.times().duration, max(last_at, run.last_at))
    db.insert(t.pruned, [(*key, *values) for key, values in totals.items()], replace=True)
