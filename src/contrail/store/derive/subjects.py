"""Keep one row for each job and each dataset name that a batch mentions."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from sqlalchemy import func, select

from contrail.model.events import Job
from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import identity, latest, registry, scanned, search
from contrail.store.derive.runs import Run
from contrail.store.parse.entries import Entry, Stamp

_JOB_COLUMNS = t.jobs.c.keys()
_JOB_ACTIVITY = ("first_at", "last_at", "last_run_at", "last_run_id", "facets")
_JOBS = select(*(t.jobs.c[name] for name in ("id", "removed", *_JOB_ACTIVITY))).where(among(t.jobs.c.id))
_NAMES = (
    select(t.names.c.id, t.names.c.is_merged, t.names.c.first_at, t.names.c.is_root, t.name_facets.c.facets)
    .add_columns(select(func.max(t.scanned.c.at)).where(t.scanned.c.subject_id == t.names.c.id).scalar_subquery())
    .outerjoin_from(t.names, t.name_facets, t.name_facets.c.id == t.names.c.id)
    .where(among(t.names.c.id))
)
_NO_FACETS = latest.encode({})


class _Job(Struct, gc=False):
    removed: bool
    first_at: int
    last_at: int
    last_run_at: int | None = None
    last_run_id: str | None = None
    facets: bytes = _NO_FACETS


class _Name(Struct, gc=False):
    is_merged: bool = False
    first_at: int | None = None
    is_root: bool = False
    facets: bytes | None = None
    scanned_at: int | None = None


class JobChanges(Struct):
    new: set[int]
    redescribed: set[int]
    removed: set[int]
    """Those that had left their DAG, and may be back."""
    started: set[int]
    """Those that had only been declared so far."""


def fold_jobs(db: Db, newest_first: Sequence[Entry], runs: Iterable[Run]) -> JobChanges:
    names = {entry.summary.job_id: entry.job for entry in newest_first if entry.job}
    jobs = {key: _Job(*row) for key, *row in db.lookup(_JOBS, names)}
    new = names.keys() - jobs.keys()
    redescribed = set(new)
    declared = [job_id for job_id, job in jobs.items() if job.last_run_id is None]
    _add_jobs(db, {job_id: names[job_id] for job_id in new})

    facets: dict[int, latest.Latest] = {}
    for entry in newest_first:
        if not entry.job:
            continue
        job_id = entry.summary.job_id
        first_at = entry.first_at
        last_at = entry.received_at or entry.at
        job = jobs.get(job_id) or jobs.setdefault(job_id, _Job(False, first_at, last_at))
        if job_id not in facets:
            facets[job_id] = latest.decode(job.facets)
        job.last_at = max(job.last_at, last_at)
        job.first_at = min(job.first_at, first_at)
        if latest.absorb(facets[job_id], _rank(entry), entry.job.facets or {}) or entry.scanned:
            redescribed.add(job_id)
    for run in runs:
        job = jobs[run.job_id]
        if job.last_run_at is None or (run.last_at, run.run_id) >= (job.last_run_at, job.last_run_id or ""):
            job.last_run_at = run.last_at
            job.last_run_id = run.run_id

    rows = [
        (job.first_at, job.last_at, job.last_run_at, job.last_run_id, latest.encode(facets[job_id]), job_id)
        for job_id, job in jobs.items()
    ]
    db.update(t.jobs, _JOB_ACTIVITY, rows)
    removed = {job_id for job_id, job in jobs.items() if job.removed}
    return JobChanges(new, redescribed, removed, {key for key in declared if jobs[key].last_run_id is not None})


def _rank(entry: Entry) -> Stamp:
    """What a scan has read from files gives way to any other event, however old."""
    if entry.scanned and not entry.scanned.content.is_live and entry.received_at is None:
        return latest.before_all(entry.stamp)
    return entry.stamp


def _add_jobs(db: Db, new: Mapping[int, Job]) -> None:
    if not new:
        return
    hidden = registry.hidden_among(db, new)
    rows = []
    for job_id, job in new.items():
        namespace, name = job.namespace, job.name
        row = {"id": job_id, "first_at": 0, "last_at": 0, "facets": _NO_FACETS, "removed": False}
        row |= {"namespace_id": ids.namespace_id(namespace), "namespace": namespace, "name": name}
        row |= {"ending": search.ending(f"{namespace}/{name}"), "hidden": job_id in hidden}
        rows.append(tuple(map(row.get, _JOB_COLUMNS)))
    db.insert(t.jobs, rows)
    search.index(db, "job", {job_id: job.name for job_id, job in new.items()})
    registry.add_namespaces(db, {job.namespace for job in new.values()})


def fold_names(db: Db, newest_first: Sequence[Entry]) -> identity.Changes:
    """Bring the batch's names up to date, and return what that may change about their datasets."""
    # Of the events that say the same, only the newest can hold a latest facet.
    newest: dict[int, Entry] = {}
    began: dict[int, int] = {}
    for entry in newest_first:
        key = id(entry.mentions)
        newest.setdefault(key, entry)
        at = entry.first_at
        began[key] = min(at, began.get(key, at))
    mentioned: dict[int, DatasetId] = {}
    for entry in newest.values():
        mentioned |= entry.mentions.names
    names = {key: _Name(*row) for key, *row in db.lookup(_NAMES, mentioned)}
    changes = identity.Changes(new={key: mentioned[key] for key in mentioned.keys() - names.keys()})
    registry.add_names(db, changes.new)
    names |= {key: _Name() for key in changes.new}

    earlier: set[int] = set()
    described: set[int] = set()
    for key, entry in newest.items():
        found = entry.mentions
        at = began[key]
        for name_id in found.names:
            name = names[name_id]
            if name.first_at is None or at < name.first_at:
                name.first_at = at
                earlier.add(name_id)
        for name_id in found.roots:
            if not names[name_id].is_root:
                names[name_id].is_root = True
                changes.roots.add(name_id)
        for name_id, sent in found.facets.items():
            name = names[name_id]
            facets = latest.decode(name.facets) if name.facets else {}
            overtakes_scan = name.scanned_at is not None and scanned.is_overtaken(name.scanned_at, facets, entry, sent)
            is_changed = latest.absorb(facets, _rank(entry), sent)
            name.facets = latest.encode(facets)
            # Among the names of one dataset, even the same value sent again may overtake another.
            if is_changed or name.is_merged or overtakes_scan:
                changes.redescribed.add(name_id)
        described.update(found.facets)
    moved = [(names[key].first_at, names[key].is_root, key) for key in earlier | changes.roots]
    db.update(t.names, ("first_at", "is_root"), moved)
    db.insert(t.name_facets, [(key, names[key].facets) for key in sorted(described)], replace=True)
    return changes
