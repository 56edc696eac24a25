"""A dashboard or another reader that sends no lineage, kept as a job that was declared and never runs."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import select

from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.times import format_time, now
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import fold
from contrail.store.parse import entries, naming
from contrail.store.read import find, history
from contrail.store.stated import visibility

NAMESPACE = "catalog"
FACET = "contrail_consumer"
NAMESPACE_ID = ids.namespace_id(NAMESPACE)
_JOB_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent"
_JOB_TYPE = "https://openlineage.io/spec/facets/2-0-3/JobTypeJobFacet.json#/$defs/JobTypeJobFacet"


class Use(Struct):
    namespace: str
    name: str
    columns: list[str] = []


class Declaration(Struct):
    """The content of the job facet."""

    type: str
    reads: list[Use]
    url: str | None = None


def declarations(db: Db, jobs: Sequence[Row]) -> dict[int, Declaration]:
    found = {key: _read(sent) for key, sent in history.job_facets(db, jobs).items()} if jobs else {}
    return {key: declaration for key, declaration in found.items() if declaration}


def columns_used(db: Db, jobs: Sequence[Row]) -> dict[tuple[int, int], list[str]]:
    """By the ids of a consumer and a dataset, where the declaration names columns."""
    if not jobs:
        return {}
    resolve = naming.of_store(db).resolve
    stated = [
        (job_id, resolve(use.namespace, use.name).id, use.columns)
        for job_id, consumer in declarations(db, jobs).items()
        for use in consumer.reads
        if use.columns
    ]
    dataset_ids = find.dataset_ids(db, {name_id for _, name_id, _ in stated})
    used: dict[tuple[int, int], list[str]] = defaultdict(list)
    for job_id, name_id, columns in stated:
        used[job_id, dataset_ids.get(name_id, name_id)] += columns
    return used


def _read(job_facets: Json) -> Declaration | None:
    try:
        return msgspec.convert(job_facets.get(FACET), Declaration)
    except msgspec.ValidationError:
        return None


def id_of(name: str) -> int:
    return ids.job_id(NAMESPACE, storable(name))


def declare(db: Db, declared: dict[str, Declaration], origin: str) -> list[str]:
    """Log an event for each consumer that is new or has changed. Return the names of those that were withdrawn."""
    jobs = {row.id: row for row in db.rows(select(t.jobs).where(t.jobs.c.namespace_id == NAMESPACE_ID))}
    known = declarations(db, list(jobs.values()))
    wanted = {id_of(name): name for name in declared}
    # A later event replaces an earlier one, even if another machine's clock made that.
    at = max([now(), *(job.last_at + 1 for job in jobs.values())])
    events = [_event(name, declared[name], at) for key, name in wanted.items() if known.get(key) != declared[name]]
    if events:
        fold.append(db, [entries.read_entry(event, naming.of_store(db)) for event in events])
    returning = select(t.hidden.c.subject_id).where(among(t.hidden.c.subject_id, wanted), t.hidden.c.origin == origin)
    visibility.unhide(db, db.values(returning))
    gone = [key for key in known if key not in wanted and not jobs[key].hidden]
    visibility.hide(db, gone, origin=origin)
    return sorted(jobs[key].name for key in gone)


def _event(name: str, declaration: Declaration, at: int) -> Json:
    kind = {"processingType": "SERVICE", "integration": "CONTRAIL", "jobType": declaration.type}
    job_facets = {
        "jobType": {"_producer": facets.PRODUCER, "_schemaURL": _JOB_TYPE, **kind},
        FACET: facets.facet(FACET, **msgspec.to_builtins(declaration)),
    }
    return {
        "eventTime": format_time(at),
        "producer": facets.PRODUCER,
        "schemaURL": _JOB_EVENT,
        "job": {"namespace": NAMESPACE, "name": name, "facets": job_facets},
        "inputs": [{"namespace": use.namespace, "name": use.name} for use in declaration.reads],
    }
