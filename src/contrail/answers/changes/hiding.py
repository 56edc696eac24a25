"""Hide or purge a job or a dataset, and derive the graph again."""

from sqlalchemy import select

from contrail.model import names
from contrail.model.facets import Json
from contrail.model.times import parse_time
from contrail.store import rebuild
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among
from contrail.store.log import event_log
from contrail.store.read import find
from contrail.store.stated import visibility


def count_events(db: Db, *, since: str | None = None, until: str | None = None) -> Json:
    db.require_every_dag()
    return {
        "events": event_log.count(
            db, since=parse_time(since) if since else None, until=parse_time(until) if until else None
        )
    }


def identify(db: Db, *, name: str, job: bool = False) -> Json:
    """What a name stands for, hidden or not."""
    return _subject(*find.dataset_or_job(db, name, is_job=job, hidden=True))


def list_hidden(db: Db) -> Json:
    db.require_every_dag()
    subjects = set(db.values(select(t.hidden.c.subject_id)))
    subjects.update(find.dataset_ids(db, subjects).values())
    found = [
        _subject(kind, row)
        for kind, table in (("dataset", t.datasets), ("job", t.jobs))
        for row in db.rows(select(table).where(among(table.c.id, subjects)))
    ]
    return {"hidden": sorted(found, key=lambda each: (each["kind"], each["uri"]))}


def hide(db: Db, *, name: str, job: bool = False) -> Json:
    kind, row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    visibility.hide(db, [row.id])
    return _subject(kind, row)


def unhide(db: Db, *, name: str, job: bool = False) -> Json:
    kind, row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    visibility.unhide(db, [row.id, row.namespace_id])
    return _subject(kind, row)


def purge(db: Db, *, name: str, job: bool = False) -> Json:
    kind, row = find.dataset_or_job(db, name, is_job=job, hidden=True)
    return _subject(kind, row) | {"events": rebuild.purge(db, row.id)}


def rebuild_graph(db: Db) -> Json:
    rebuild.rebuild(db)
    return count_events(db)


def _subject(kind: str, row: Row) -> Json:
    full = names.uri(row.namespace, row.name) if kind == "dataset" else f"{row.namespace}/{row.name}"
    return {"kind": kind, "namespace": row.namespace, "name": row.name, "uri": full}
