"""Prune old runs and their events, a few at a time.

What the current state rests on stays in the log: the first and the last runs of each shape, and each event that holds
a latest facet. So a rebuild gives the same graph, and only the totals of pruned runs need a table of their own.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import select, tuple_

from contrail.model import times
from contrail.store import latest, log, pieces
from contrail.store import tables as t
from contrail.store.db import Db, Row, among
from contrail.store.history import RUN
from contrail.store.runs import Run

_PAUSE_BETWEEN_SWEEPS = 600 * times.SECOND
_SWEEP = select(t.sweep.c.at, t.sweep.c.digest, t.sweep.c.resume_at)


def step(db: Db, days: float, limit: int) -> None:
    """Go on where the last step stopped, in whichever process that was."""
    now = times.now()
    at, digest, resume_at = db.first(_SWEEP) or (None, None, now)
    if resume_at <= now:
        after = None if at is None or digest is None else (at, digest)
        reached = prune(db, now - int(days * times.DAY), after=after, limit=limit)
        row = (0, *reached, now) if reached else (0, None, None, now + _PAUSE_BETWEEN_SWEEPS)
        db.insert(t.sweep, [row], replace=True)


def prune(db: Db, before: int, *, after: log.Position | None = None, limit: int = 1000) -> log.Position | None:
    """Prune among the next `limit` events that are older than `before`. Return where to go on, or None at the end."""
    old = log.page(db, until=before, after=after, limit=limit)
    if not old:
        return None
    wanted = {(event.run_id, event.job_id) for event in old if event.run_id}
    rows = db.rows(select(t.runs).where(among(t.runs.c.run_id, {run_id for run_id, _ in wanted})))
    runs = {
        (row.run_id, row.job_id): row for row in rows if (row.run_id, row.job_id) in wanted and row.last_at < before
    }
    events = [event for event in log.of_runs(db, {key[0] for key in runs}) if (event.run_id, event.job_id) in runs]
    declarations = [event for event in old if event.run_id is None]
    shape_ids = {run.shape_id for run in runs.values()} | {event.piece_id for event in declarations}
    pinned = _holding_facets(db, [*events, *declarations])
    shapes = {row.id: row for row in db.rows(select(t.shapes).where(among(t.shapes.c.job_id, {e.job_id for e in old})))}

    kept_rounds = {(shape.job_id, at) for shape in shapes.values() for at in (shape.first_at, shape.round_at)}
    kept_rounds |= {(run.job_id, run.round_at) for run in runs.values() if run.last_at == shapes[run.shape_id].last_at}
    holders = (runs[event.run_id, event.job_id] for event in events if (event.at, event.digest) in pinned)
    kept_rounds |= {(run.job_id, run.round_at) for run in holders}
    doomed = {key: run for key, run in runs.items() if (run.job_id, run.round_at) not in kept_rounds}
    redundant = [
        event
        for event in declarations
        if (event.at, event.digest) not in pinned and (event.job_id, event.at) not in kept_rounds
    ]
    log.erase(db, [*(event for event in events if (event.run_id, event.job_id) in doomed), *redundant])
    if doomed:
        exactly = tuple_(t.runs.c.run_id, t.runs.c.job_id).in_(list(doomed))
        db.execute(t.runs.delete().where(among(t.runs.c.run_id, {key[0] for key in doomed}), exactly))
    _move_totals(db, list(doomed.values()), redundant, {key: shapes[key] for key in shape_ids})
    return old[-1].at, old[-1].digest


def _holding_facets(db: Db, events: Sequence[Row]) -> set[log.Position]:
    """The events that hold a latest facet of the jobs and names that these events mention."""
    bodies = db.values(select(t.pieces.c.body).where(among(t.pieces.c.id, {event.piece_id for event in events})))
    name_ids = {key for piece in map(pieces.decode, bodies) for key in (*piece.reads, *piece.writes, *piece.symlinks)}
    job_ids = {event.job_id for event in events}
    return {
        latest.position(pointer)
        for table, keys in ((t.jobs, job_ids), (t.names, name_ids))
        for facets in db.values(select(table.c.facets).where(among(table.c.id, keys)))
        for pointer in latest.decode(facets).values()
    }


def _move_totals(db: Db, runs: Sequence[Row], declarations: Sequence[Row], shapes: dict[int, Row]) -> None:
    """Take what is pruned out of its shapes' tallies, and add it to the totals."""
    left = {key: [shape.runs, shape.duration] for key, shape in shapes.items()}
    for event in declarations:
        left[event.piece_id][0] -= 1
    subjects = defaultdict(dict)  # type: ignore[var-annotated]
    for link in db.rows(select(t.links).where(among(t.links.c.shape_id, {run.shape_id for run in runs}))):
        subjects[link.shape_id][link.dataset_id, link.role] = link.name_id
    job_ids = {run.job_id for run in runs}
    name_ids = {name_id for each in subjects.values() for name_id in each.values()}
    stored = db.rows(select(t.pruned).where(among(t.pruned.c.subject_id, name_ids | job_ids)))
    totals = {row[:3]: row[3:] for row in stored if row.job_id in job_ids}
    for run in runs:
        duration = Run.of_row(run).share().duration
        left[run.shape_id][0] -= 1
        left[run.shape_id][1] -= duration
        for subject in [(run.job_id, RUN), *((key, role) for (_, role), key in subjects[run.shape_id].items())]:
            count, total, last_at = totals.get((*subject, run.job_id), (0, 0, run.last_at))
            totals[(*subject, run.job_id)] = (count + 1, total + duration, max(last_at, run.last_at))
    db.update(t.shapes, ("runs", "duration"), [(*tally, key) for key, tally in left.items()])
    db.insert(t.pruned, [(*key, *values) for key, values in totals.items()], replace=True)
    db.update(t.jobs, ("pruned_until",), [(totals[key, RUN, key][2], key) for key in job_ids])
