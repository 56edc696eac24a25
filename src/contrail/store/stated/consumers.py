"""The consumers that origins declare, such as dashboards, which send no lineage themselves.

What each origin says of a consumer is a row. What they say together is logged as a job event, and so gets into the
graph like any other lineage. A consumer that no origin states any more is hidden.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from contrail.model import facets
from contrail.model.definitions import JOB_EVENT, job_type_facet
from contrail.model.facets import Json
from contrail.model.times import format_time, now
from contrail.store.database import ids, origins
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among, storable
from contrail.store.parse import entries, naming
from contrail.store.read.consumers import NAMESPACE, Consumer, LoggedConsumer, Use, logged
from contrail.store.stated import own_events, visibility

_JOBS = select(t.jobs).where(t.jobs.c.namespace_id == ids.namespace_id(NAMESPACE))

# A withdrawn consumer's row in `tables.hidden` has this origin, whoever withdrew it. Released stores hold such rows.
_WITHDRAWN = origins.CATALOG
_WITHDRAWN_IDS = select(t.hidden.c.subject_id).where(t.hidden.c.origin == _WITHDRAWN)


class _Claim(NamedTuple):
    """What one origin says of one consumer."""

    job_id: int
    origin: str
    name: str
    consumer: Consumer | None
    """None once it is withdrawn. The row stays, or else the consumer's last event would be taken for the claim."""


def id_of(name: str) -> int:
    return ids.job_id(NAMESPACE, storable(name))


def by_origin(db: Db) -> dict[str, dict[str, Consumer]]:
    """Each origin's consumers, by name."""
    found: dict[str, dict[str, Consumer]] = defaultdict(dict)
    for claim in sorted(_claims(db), key=lambda claim: claim.name):
        if claim.consumer:
            found[claim.origin][claim.name] = claim.consumer
    return found


def replace(db: Db, origin: str, declared: Mapping[str, Consumer]) -> list[str]:
    """Return the names of the consumers that this made leave the graph."""
    adopt_logged(db)
    rows = db.rows(select(t.consumers).where(t.consumers.c.origin == origin))
    claims = {row.job_id: _Claim(row.job_id, origin, row.name, None) for row in rows}
    for name, consumer in declared.items():
        claims[id_of(name)] = _Claim(id_of(name), origin, storable(name), consumer)
    _save(db, claims.values())
    return _update_graph(db, claims)


def adopt_logged(db: Db) -> None:
    """Give rows to the consumers that only the log knows, before a later event can replace what it says of them."""
    _save(db, _only_logged(db))


def restore(db: Db) -> None:
    """Make the graph show the rows again, after another store's events may have said something else."""
    _update_graph(db, set(db.values(select(t.consumers.c.job_id))))


def forget_reads(db: Db, name_ids: Collection[int]) -> None:
    """Erase these datasets from what consumers read. A consumer that read nothing else goes too."""
    resolve = naming.of_store(db).resolve
    for claim in _saved(db):
        if not claim.consumer:
            continue
        kept = [use for use in claim.consumer.reads if resolve(use.namespace, use.name).id not in name_ids]
        if kept == claim.consumer.reads:
            continue
        if kept:
            _save(db, [claim._replace(consumer=msgspec.structs.replace(claim.consumer, reads=kept))])
        else:
            _save(db, [claim._replace(consumer=None)])


def _claims(db: Db) -> list[_Claim]:
    return [*_saved(db), *_only_logged(db)]


def _saved(db: Db) -> list[_Claim]:
    claims = []
    for row in db.rows(select(t.consumers)):
        consumer = None
        if row.body is not None:
            consumer = msgspec.json.decode(row.body, type=Consumer)
        claims.append(_Claim(row.job_id, row.origin, row.name, consumer))
    return claims


def _only_logged(db: Db) -> list[_Claim]:
    """Events come without rows from a store that had no such table, and from an export of events alone."""
    jobs = {row.id: row for row in db.rows(_JOBS)}
    saved = set(map(tuple, db.rows(select(t.consumers.c.job_id, t.consumers.c.origin))))
    withdrawn = set(db.values(_WITHDRAWN_IDS))
    claims = []
    for job_id, facet in logged(db, list(jobs.values())).items():
        consumer = None
        if job_id not in withdrawn:
            consumer = Consumer(facet.type, facet.reads, facet.url)
        for origin in set(facet.origins):
            if (job_id, origin) not in saved:
                claims.append(_Claim(job_id, origin, jobs[job_id].name, consumer))
    return claims


def _save(db: Db, claims: Collection[_Claim]) -> None:
    rows = []
    for claim in claims:
        body = None
        if claim.consumer:
            body = msgspec.json.encode(claim.consumer)
        rows.append((claim.job_id, claim.origin, claim.name, body))
    db.insert(t.consumers, rows, replace=True)


def _update_graph(db: Db, job_ids: Collection[int]) -> list[str]:
    """Log an event for each of these consumers that has changed. Hide those that nobody states, and name them."""
    names: dict[int, str] = {}
    stated: dict[int, dict[str, Consumer]] = defaultdict(dict)
    for claim in _claims(db):
        if claim.consumer and claim.job_id in job_ids:
            names[claim.job_id] = claim.name
            stated[claim.job_id][claim.origin] = claim.consumer

    jobs = {row.id: row for row in db.rows(_JOBS)}
    known = logged(db, list(jobs.values()))
    # A later event replaces an earlier one, even if another machine's clock made that.
    at = max([now(), *(job.last_at + 1 for job in jobs.values())])
    events = []
    for job_id, versions in stated.items():
        combined = _combine(versions)
        if combined != known.get(job_id):
            events.append(_event(names[job_id], combined, at))
    rules = naming.of_store(db)
    own_events.log(db, [entries.read_entry(event, rules) for event in events])

    visibility.unhide(db, db.values(_WITHDRAWN_IDS.where(among(t.hidden.c.subject_id, stated))))
    withdrawn = [key for key in known if key in job_ids and key not in stated and not jobs[key].hidden]
    visibility.hide(db, withdrawn, origin=_WITHDRAWN)
    return sorted(jobs[key].name for key in withdrawn)


def _combine(versions: Mapping[str, Consumer]) -> LoggedConsumer:
    """It reads all that any origin says, since a missed reader costs more than a spare one."""
    ranked = sorted(versions, key=origins.rank)
    first = versions[ranked[0]]
    reads: list[Use] = list(first.reads)
    url = first.url
    for origin in ranked[1:]:
        reads += [use for use in versions[origin].reads if use not in reads]
        url = url or versions[origin].url
    return LoggedConsumer(first.type, reads, url, ranked)


def _event(name: str, consumer: LoggedConsumer, at: int) -> Json:
    job_facets = {
        "jobType": job_type_facet(facets.CONSUMER_INTEGRATION, consumer.type, "SERVICE"),
        facets.CONSUMER: facets.facet(facets.CONSUMER, **msgspec.to_builtins(consumer)),
    }
    return {
        "eventTime": format_time(at),
        "producer": facets.PRODUCER,
        "schemaURL": JOB_EVENT,
        "job": {"namespace": NAMESPACE, "name": name, "facets": job_facets},
        "inputs": [{"namespace": use.namespace, "name": use.name} for use in consumer.reads],
    }
