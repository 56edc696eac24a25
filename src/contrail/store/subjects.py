"""Keep one row for each job and each dataset name that a batch mentions."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from sqlalchemy import select

from contrail.model.lineage import DatasetId
from contrail.store import identity, ids, latest, search
from contrail.store import tables as t
from contrail.store.db import Db, among
from contrail.store.entries import Entry
from contrail.store.mentions import LOCATION
from contrail.store.runs import Run

_JOB_COLUMNS = t.jobs.c.keys()
_JOB_ACTIVITY = ("first_at", "last_at", "last_run_at", "last_run_id", "facets")
_JOBS = select(*(t.jobs.c[name] for name in ("id", "removed", "state", *_JOB_ACTIVITY))).where(among(t.jobs.c.id))
_NAME_COLUMNS = ("id", "is_merged", "first_at", "is_root", "facets")
_NAMES = select(*(t.names.c[name] for name in _NAME_COLUMNS)).where(among(t.names.c.id))
_NO_FACETS = latest.encode({})


class _Job(Struct, gc=False):
    removed: bool
    state: str | None
    first_at: int
    last_at: int
    last_run_at: int | None = None
    last_run_id: str | None = None
    facets: bytes = _NO_FACETS


def fold_jobs(db: Db, newest_first: Sequence[Entry], runs: Iterable[Run]) -> tuple[set[int], set[int]]:
    """Bring the batch's jobs up to date. Return those to describe again, and those that had left their DAG."""
    names = {entry.piece.job_id: entry.job for entry in newest_first if entry.job}
    jobs = {row[0]: _Job(*row[1:]) for row in db.lookup(_JOBS, names)}
    redescribed = names.keys() - jobs.keys()
    _add_jobs(db, {job_id: names[job_id] for job_id in redescribed})

    facets: dict[int, latest.Latest] = {}
    for entry in newest_first:
        if not entry.job:
            continue
        job_id, at = entry.piece.job_id, entry.at
        job = jobs.get(job_id) or jobs.setdefault(job_id, _Job(False, None, at, at))
        if job_id not in facets:
            facets[job_id] = latest.decode(job.facets)
            job.last_at = max(job.last_at, at)
        job.first_at = min(job.first_at, at)
        if latest.absorb(facets[job_id], entry.stamp, entry.mentions.facets[job_id]):
            redescribed.add(job_id)
    states = {}
    for run in runs:
        job = jobs[run.job_id]
        if job.last_run_at is None or (run.last_at, run.run_id) >= (job.last_run_at, job.last_run_id or ""):
            job.last_run_at, job.last_run_id, states[run.job_id] = run.last_at, run.run_id, run.state

    rows = [
        (job.first_at, job.last_at, job.last_run_at, job.last_run_id, latest.encode(facets[job_id]), job_id)
        for job_id, job in jobs.items()
    ]
    db.update(t.jobs, _JOB_ACTIVITY, rows)
    # Apart from the rest, since setting an indexed column costs as much when its value stays.
    db.update(t.jobs, ("state",), [(state, job_id) for job_id, state in states.items() if state != jobs[job_id].state])
    return redescribed, {job_id for job_id, job in jobs.items() if job.removed}


def _add_jobs(db: Db, new: Mapping[int, DatasetId]) -> None:
    if not new:
        return
    hidden = identity.hidden_among(db, new)
    rows = []
    for job_id, (namespace, name) in new.items():
        row = {"id": job_id, "first_at": 0, "last_at": 0, "facets": _NO_FACETS, "removed": False}
        row |= {"namespace_id": ids.namespace_id(namespace), "namespace": namespace, "name": name}
        row |= {"ending": search.ending(f"{namespace}/{name}"), "hidden": job_id in hidden}
        rows.append(tuple(map(row.get, _JOB_COLUMNS)))
    db.insert(t.jobs, rows)
    search.index(db, "job", {job_id: job.name for job_id, job in new.items()})
    identity.add_namespaces(db, {job.namespace for job in new.values()})


def fold_names(db: Db, newest_first: Sequence[Entry]) -> identity.Changes:
    """Bring the batch's names up to date, and return what that may change about their datasets."""
    mentioned: dict[int, DatasetId] = {}
    first_at: dict[int, int] = {}
    roots: set[int] = set()
    for entry in newest_first:
        if names := entry.mentions.names:
            mentioned |= names
            first_at |= dict.fromkeys(names, entry.at)
            roots.update(entry.mentions.roots)
    stored = {row[0]: tuple(row) for row in db.lookup(_NAMES, mentioned)}
    changes = identity.Changes(new={key: name for key, name in mentioned.items() if key not in stored})
    identity.add_names(db, changes.new)
    stored |= {key: (key, False, None, False, _NO_FACETS) for key in changes.new}

    facets: dict[int, latest.Latest] = {}
    for entry in newest_first:
        for name_id, sent in entry.mentions.facets.items():
            if name_id not in stored:
                continue
            if name_id not in facets:
                facets[name_id] = latest.decode(stored[name_id][-1])
            if latest.absorb(facets[name_id], entry.stamp, sent):
                changes.redescribed.add(name_id)
                if (location := LOCATION.read(sent)) and facets[name_id][LOCATION.name][:3] == entry.stamp:
                    changes.locations[name_id] = location

    rows = []
    for name_id, is_merged, known_at, was_root, known_facets in stored.values():
        is_root = was_root or name_id in roots
        at = first_at[name_id] if known_at is None or first_at[name_id] < known_at else known_at
        if name_id in facets:
            rows.append((at, is_root, latest.encode(facets[name_id]), name_id))
            if is_merged:
                changes.redescribed.add(name_id)
        elif (at, is_root) != (known_at, was_root):
            rows.append((at, is_root, known_facets, name_id))
        if is_root and not was_root:
            changes.roots.add(name_id)
    db.update(t.names, ("first_at", "is_root", "facets"), rows)
    return changes
