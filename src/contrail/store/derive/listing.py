"""Keep datasets and jobs in the order of a list, and count them by place, so that no page has to visit them all."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import select

from contrail.model import definitions, job_kinds
from contrail.model.names import place_of
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.database.terms import comparable

DATASET = "dataset"

_SORTED_BYTES = 300
"""Of a name and of a namespace, since PostgreSQL limits the size of an index's entries. The id breaks ties."""

_dataset, _job = t.datasets.c, t.jobs.c
_DATASETS = select(_dataset.id, _dataset.namespace, _dataset.name).where(among(_dataset.id), ~_dataset.hidden)
_JOBS = select(_job.id, _job.namespace, _job.name, _job.type, _job.integration, _job.task_id, _job.last_run_id).where(
    among(_job.id), ~_job.hidden, _job.integration.is_distinct_from(definitions.INTEGRATION)
)
_LISTED = select(t.listed.c.subject_id, t.listed.c.place_id).where(among(t.listed.c.subject_id))
_PLACES = select(t.places).where(among(t.places.c.id))


class _Place(NamedTuple):
    kind: str
    system: str
    namespace: str
    database: str = ""
    schema: str = ""


class _Entry(NamedTuple):
    subject_id: int
    place: _Place
    sort_key: bytes


def refresh(db: Db, dataset_ids: Collection[int] = (), job_ids: Collection[int] = ()) -> None:
    """Call this for whatever has come, gone, been hidden or shown, or may be another kind of job now."""
    before = dict(map(tuple, db.lookup(_LISTED, {*dataset_ids, *job_ids})))
    places = {}
    added = []
    for subject_id, place, sort_key in _entries(db, dataset_ids, job_ids):
        place_id = ids.key(*place)
        if before.get(subject_id) == place_id:
            del before[subject_id]
        else:
            places[place_id] = place
            added.append((subject_id, place.kind != DATASET, place_id, sort_key))
    db.delete(t.listed.c.subject_id, before)
    db.insert(t.listed, added)

    members = Counter(place_id for _, _, place_id, _ in added)
    members.subtract(before.values())
    for place_id, *stored, count in db.lookup(_PLACES, members):
        places[place_id] = _Place(*stored)
        members[place_id] += count
    db.insert(t.places, [(key, *places[key], count) for key, count in members.items() if count], replace=True)
    db.delete(t.places.c.id, [key for key, count in members.items() if not count])


def _entries(db: Db, dataset_ids: Collection[int], job_ids: Collection[int]) -> Iterator[_Entry]:
    for key, namespace, name in db.lookup(_DATASETS, dataset_ids):
        system, database, schema = place_of(namespace, name)
        yield _Entry(key, _Place(DATASET, system, namespace, database, schema), _sort_key(namespace, name))
    for job in db.lookup(_JOBS, job_ids):
        yield _Entry(job.id, _Place(job_kinds.kind_of(job), "", job.namespace), _sort_key(job.name, job.namespace))


def _sort_key(*texts: str) -> bytes:
    """Bytes sort alike in every database and locale."""
    return b"\0".join(comparable(text)[:_SORTED_BYTES] for text in texts)
