"""Take in a scan: log an event for each subject that it has found, changed or lost since the last of its origin.

A scan comes in batches, so that it never holds the store for long. Only its end withdraws anything.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import msgspec
from sqlalchemy import func, select

from contrail.model import definitions, facet_types, facets
from contrail.model.events import InvalidEventError, canonical_json
from contrail.model.facets import Json
from contrail.model.names import uri
from contrail.model.times import format_time, now
from contrail.store.database import changed as changes
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, Row, among, storable
from contrail.store.derive import scanned
from contrail.store.parse import entries, naming
from contrail.store.read import scans
from contrail.store.read.scans import LookedFor, Record
from contrail.store.stated import own_events

_DATASET_EVENT = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/DatasetEvent"

_row = t.scanned.c
_OF_ORIGIN = select(_row.subject_id, _row.is_job, _row.at, _row.digest)
_LAST_SAID = select(_row.subject_id, _row.body).where(among(_row.subject_id)).order_by(_row.at)
_JOBS = select(t.jobs.c.id, t.jobs.c.namespace, t.jobs.c.name, t.jobs.c.last_at).where(among(t.jobs.c.id))
_NAMES = select(t.names.c.id, t.names.c.namespace, t.names.c.name).where(among(t.names.c.id))
_DESCRIBED = (
    select(t.names.c.id, t.datasets.c.lifecycle, t.datasets.c.type, t.documents.c.body)
    .join_from(t.names, t.datasets, t.datasets.c.id == t.names.c.dataset_id)
    .outerjoin(t.documents, t.documents.c.id == t.datasets.c.schema_id)
    .where(among(t.names.c.id))
)


class _Named(msgspec.Struct):
    namespace: str
    name: str
    facets: dict[str, Json] = {}


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    job: _Named | None = None
    dataset: _Named | None = None
    inputs: object = None
    outputs: object = None


class _Found(NamedTuple):
    event: Json
    place: str
    """`job` or `dataset`."""
    digest: str | None
    lost_columns: dict[str, int] | None = None

    @property
    def said(self) -> Json:
        """The content of its scan facet."""
        content: Json = self.event[self.place].get("facets", {}).get(facets.SCAN, {})
        return content


class Added(NamedTuple):
    subject_ids: list[int]
    new: int
    changed: int


def add(db: Db, origin: str, events: Sequence[Json], *, dry_run: bool) -> Added:
    """The events have no time, and their scan facets no origin. Those that say nothing new are not logged."""
    names = naming.of_store(db)
    found = dict(_read(event, names) for event in events)
    of_origin = _OF_ORIGIN.where(_row.origin_id == ids.origin_id(origin), among(_row.subject_id))
    known = {row.subject_id: row for row in db.lookup(of_origin, found) if row.digest}
    new = found.keys() - known.keys()
    changed = {key for key, row in known.items() if row.digest != found[key].digest}
    if not dry_run:
        same = {key: row for key, row in known.items() if key not in changed}
        to_log = new | changed | _contradicted(db, found, same)
        _log(db, origin, _with_lost_columns(db, {key: found[key] for key in sorted(to_log)}))
        if to_log:
            changes.note_suspects(db)  # a new dashboard may read a column that has gone
    return Added(list(found), len(new), len(changed))


def withdraw(db: Db, origin: str, kept: Collection[int], *, dry_run: bool) -> list[str]:
    """Withdraw all that the origin has said of other subjects than these, and return their names."""
    rows = db.rows(_OF_ORIGIN.where(_row.origin_id == ids.origin_id(origin), _row.digest.is_not(None)))
    lost = {row.subject_id for row in rows}.difference(kept)
    withdrawals = {}
    names = []
    for place, query in (("job", _JOBS), ("dataset", _NAMES)):
        for row in db.lookup(query, lost):
            withdrawals[row.id] = _Found({place: {"namespace": row.namespace, "name": row.name}}, place, None)
            names.append(uri(row.namespace, row.name))
    if not dry_run:
        _log(db, origin, withdrawals)
    return sorted(names)


def note_end(db: Db, origin: str, looked_for: list[LookedFor], problems: list[str]) -> None:
    """A scan that was cut short has not looked for all readers. What the one before it has looked for still holds."""
    record = Record(now(), looked_for, problems, looked_at=now())
    if problems:
        before = scans.records(db).get(origin, Record(0))
        record.looked_for = before.looked_for
        record.looked_at = before.looked_at
    keep_later(db, {origin: record})


def forget_names(db: Db, name_ids: Collection[int]) -> None:
    """Erase these datasets from what the records say that query histories may have used."""
    records = scans.records(db)
    for record in records.values():
        for position, each in enumerate(record.looked_for):
            kept = (name for name in each.maybe_used if ids.name_id(each.namespace or "", name) not in name_ids)
            record.looked_for[position] = msgspec.structs.replace(each, maybe_used=tuple(kept))
    keep_later(db, records)


def keep_later(db: Db, records: Mapping[str, Record]) -> None:
    known = scans.records(db)
    later = {origin: each for origin, each in records.items() if origin not in known or each.at >= known[origin].at}
    rows = [(storable(origin), record.at, msgspec.json.encode(record)) for origin, record in later.items()]
    db.insert(t.scans, rows, replace=True)


def _read(event: Json, names: naming.Naming) -> tuple[int, _Found]:
    try:
        envelope = msgspec.convert(event, _Envelope)
    except msgspec.ValidationError as error:
        raise InvalidEventError(f"not an event of a scan: {error}") from None
    digest = ids.public(ids.digest(canonical_json(event)))
    if envelope.job and not envelope.dataset:
        return ids.job_id(envelope.job.namespace, envelope.job.name), _Found(event, "job", digest)
    if envelope.dataset and not envelope.job:
        return names.resolve(envelope.dataset.namespace, envelope.dataset.name).id, _Found(event, "dataset", digest)
    raise InvalidEventError("an event of a scan has either a `job` or a `dataset`")


def _contradicted(db: Db, found: Mapping[int, _Found], same: Mapping[int, Row]) -> set[int]:
    """Those that a run may have seen otherwise since. A database's catalog is then worth saying again."""
    live = [key for key in same if found[key].said.get("isLive")]
    contradicted = {job.id for job in db.lookup(_JOBS, live) if job.last_at > same[job.id].at}
    for key, lifecycle, dataset_type, schema in db.lookup(_DESCRIBED, live):
        said = found[key].said
        columns = [column["name"] for column in said.get("columns") or ()]
        has_other_columns = columns and columns != [column[0] for column in msgspec.json.decode(schema or b"[]")]
        has_other_type = dataset_type != scanned.DATASET_TYPES.get(said.get("kind"), dataset_type)
        if lifecycle == "DROP" or has_other_columns or has_other_type:
            contradicted.add(key)
    return contradicted


def _with_lost_columns(db: Db, found: Mapping[int, _Found]) -> dict[int, _Found]:
    """Only a subject's last scan is kept at hand, so that one must tell what has gone since the earlier ones."""
    live = [key for key, each in found.items() if each.said.get("isLive") and each.said.get("columns")]
    at = now()
    known: dict[int, dict[str, int]] = {}
    for key, _, _, schema in db.lookup(_DESCRIBED, live):
        known[key] = {column[0]: at for column in msgspec.json.decode(schema or b"[]")}
    for key, body in db.lookup(_LAST_SAID, known):
        before = facet_types.SCAN.parse(body)
        if before and before.is_live:
            known[key] |= {column.name: at for column in before.columns or ()}
            known[key] |= before.lost_columns or {}

    result = dict(found)
    for key, columns in known.items():
        scan = facet_types.SCAN.parse(msgspec.json.encode(found[key].said | {"origin": "any"}))
        if scan is None:
            continue  # it is refused when it is logged
        present = {column.name.casefold() for column in scan.columns or ()}
        lost = {name: since for name, since in columns.items() if _is_lost(name, present)}
        if lost:
            result[key] = found[key]._replace(lost_columns=lost)
    return result


def _is_lost(name: str, present: set[str]) -> bool:
    """A catalog may list a nested column without its fields."""
    outermost = name.partition(".")[0]
    return name != facets.WITHHELD and present.isdisjoint({name.casefold(), outermost.casefold()})


def _log(db: Db, origin: str, found: Mapping[int, _Found]) -> None:
    if not found:
        return
    # A later scan replaces an earlier one, even if another machine's clock made that.
    last_at = db.values(select(func.max(_row.at)).where(among(_row.subject_id, found)))[0]
    time = format_time(max(now(), (last_at or 0) + 1000))
    names = naming.of_store(db)
    checked = [entries.read_entry(_event(origin, each, time), names) for each in found.values()]
    if not all(entry.scanned for entry in checked):
        raise InvalidEventError(f"a `{facets.SCAN}` facet does not fit its schema")
    own_events.log(db, checked)


def _event(origin: str, found: _Found, time: str) -> Json:
    subject = found.event[found.place]
    facet = facets.facet(facets.SCAN) | found.said | {"origin": origin, "digest": found.digest}
    if found.lost_columns:
        facet["lostColumns"] = found.lost_columns
    return found.event | {
        "eventTime": time,
        "producer": facets.PRODUCER,
        "schemaURL": definitions.JOB_EVENT if found.place == "job" else _DATASET_EVENT,
        found.place: subject | {"facets": subject.get("facets", {}) | {facets.SCAN: facet}},
    }
