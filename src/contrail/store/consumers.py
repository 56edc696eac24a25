"""Declare the consumers that send no lineage themselves, by logging a job event for each."""

import msgspec
from sqlalchemy import select

from contrail.model import facets
from contrail.model.facets import Json
from contrail.model.times import format_time, now
from contrail.store import ingest
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.parse import entries, naming
from contrail.store.read.consumers import FACET, NAMESPACE, Declaration, declarations
from contrail.store.stated import visibility

_JOB_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/JobEvent"
_JOB_TYPE = "https://openlineage.io/spec/facets/2-0-3/JobTypeJobFacet.json#/$defs/JobTypeJobFacet"
_ALL = select(t.jobs).where(t.jobs.c.namespace_id == ids.namespace_id(NAMESPACE))


def id_of(name: str) -> int:
    return ids.job_id(NAMESPACE, storable(name))


def declare(db: Db, declared: dict[str, Declaration], origin: str) -> list[str]:
    """Log an event for each consumer that is new or has changed. Return the names of those that were withdrawn."""
    jobs = {row.id: row for row in db.rows(_ALL)}
    known = declarations(db, list(jobs.values()))
    wanted = {id_of(name): name for name in declared}

    # A later event replaces an earlier one, even if another machine's clock made that.
    at = max([now(), *(job.last_at + 1 for job in jobs.values())])
    events = [_event(name, declared[name], at) for key, name in wanted.items() if known.get(key) != declared[name]]
    if events:
        ingest.append(db, [entries.read_entry(event, naming.of_store(db)) for event in events])

    returning = select(t.hidden.c.subject_id).where(among(t.hidden.c.subject_id, wanted), t.hidden.c.origin == origin)
    visibility.unhide(db, db.values(returning))
    withdrawn = [key for key in known if key not in wanted and not jobs[key].hidden]
    visibility.hide(db, withdrawn, origin=origin)
    return sorted(jobs[key].name for key in withdrawn)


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
