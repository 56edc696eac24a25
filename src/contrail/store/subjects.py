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

_JOB_ACTIVITY = ("first_at", "last_at", "last_run_at", "last_run_id", "facets")
_JOBS = select(
    t.jobs.c.id, t.jobs.c.removed, t.jobs.c.pruned_until, t.jobs.c.state, *(t.jobs.c[name] for name in _JOB_ACTIVITY)
).where(among(t.jobs.c.id))
_NAMES = select(*list(t.names.c)[:6]).where(among(t.names.c.id))
_NO_FACETS = latest.encode({})


class _Job(Struct, gc=False):
    removed: bool
    pruned_until: int | None
    state: str | None
    first_at: int
    last_at: int
    last_run_at: int | None
    last_run_id: str | None
    facets: bytes


class JobFold:
    def __init__(self, db: Db, entries: Sequence[Entry]) -> None:
        self.db = db
        job_ids = {entry.piece.job_id for entry in entries if entry.job}
        self._jobs = {row[0]: _Job(*row[1:]) for row in db.lookup(_JOBS, job_ids)}
        self.redescribed: set[int] = set()
        """The jobs that are new, or have a new value for a facet that is copied into tables."""
        self.revived: set[int] = set()

    def pruned_until(self, job_id: int) -> int | None:
        return self._jobs[job_id].pruned_until if job_id in self._jobs else None

    def apply(self, newest_first: Sequence[Entry], runs: Iterable[Run]) -> None:
        facets: dict[int, latest.Latest] = {}
        added: dict[int, DatasetId] = {}
        for entry in newest_first:
            if not entry.job:
                continue
            job_id, at = entry.piece.job_id, entry.at
            if job_id not in self._jobs:
                self._jobs[job_id] = _Job(False, None, None, at, at, None, None, _NO_FACETS)
                added[job_id] = entry.job
            job = self._jobs[job_id]
            if job_id not in facets:
                facets[job_id] = latest.decode(job.facets)
                job.last_at = max(job.last_at, at)
            if at < job.first_at:
                job.first_at = at
            if latest.absorb(facets[job_id], entry.stamp, entry.mentions.facets[job_id]):
                self.redescribed.add(job_id)
        states = {}
        for run in runs:
            job = self._jobs[run.job_id]
            if job.last_run_at is None or (run.last_at, run.run_id) >= (job.last_run_at, job.last_run_id or ""):
                job.last_run_at, job.last_run_id, states[run.job_id] = run.last_at, run.run_id, run.state
        self._add(added)
        rows = []
        for job_id, known in facets.items():
            job = self._jobs[job_id]
            encoded = latest.encode(known)
            rows.append((job.first_at, job.last_at, job.last_run_at, job.last_run_id, encoded, job_id))
            if job.removed:
                self.revived.add(job_id)
        self.db.update(t.jobs, _JOB_ACTIVITY, rows)
        # Apart from the rest, since setting an indexed column costs as much when its value stays.
        self.db.update(t.jobs, ("state",), [(new, key) for key, new in states.items() if new != self._jobs[key].state])

    def _add(self, new: Mapping[int, DatasetId]) -> None:
        if not new:
            return
        hidden = identity.hidden_among(self.db, new)
        rows = []
        for job_id, (namespace, name) in new.items():
            row = {"id": job_id, "first_at": 0, "last_at": 0, "facets": _NO_FACETS, "removed": False}
            row |= {"namespace_id": ids.namespace_id(namespace), "namespace": namespace, "name": name}
            row |= {"ending": search.ending(f"{namespace}/{name}"), "hidden": job_id in hidden}
            rows.append(tuple(row.get(column.name) for column in t.jobs.c))
        self.db.insert(t.jobs, rows)
        search.index(self.db, "job", {job_id: job.name for job_id, job in new.items()})
        identity.add_namespaces(self.db, {job.namespace for job in new.values()})
        self.redescribed.update(new)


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
    stored |= {key: (key, key, False, None, False, _NO_FACETS) for key in changes.new}

    facets: dict[int, latest.Latest] = {}
    for entry in newest_first:
        for name_id, sent in entry.mentions.facets.items():
            if name_id not in stored:
                continue
            if name_id not in facets:
                facets[name_id] = latest.decode(stored[name_id][5])
            if latest.absorb(facets[name_id], entry.stamp, sent):
                changes.redescribed.add(name_id)
                if (location := LOCATION.read(sent)) and facets[name_id][LOCATION.name][:3] == entry.stamp:
                    changes.locations[name_id] = location

    rows = []
    for name_id, _, is_merged, known_at, was_root, known_facets in stored.values():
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
