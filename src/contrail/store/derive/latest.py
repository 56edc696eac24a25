"""Which event holds the latest value of each facet of a job or a dataset. The values themselves stay in the log."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from contrail.model import facet_types as f
from contrail.model.events import Facets, open_event
from contrail.store.database import ids
from contrail.store.database.db import Db
from contrail.store.log import event_log
from contrail.store.parse import entries, naming
from contrail.store.parse.entries import Entry, Stamp

Pointer = tuple[int, int, int, int]
"""The stamp of an event; and, for a facet that is copied into tables, a hash of its value."""
Latest = dict[str, Pointer]
Holders = dict[str, tuple[Pointer, int]]
"""For each facet, where its latest value is, and the id of the job or name that it was sent for."""

COPIED = frozenset(
    facet.name
    for facet in (
        *(f.SCHEMA, f.LIFECYCLE, f.DATA_SOURCE, f.DATASET_TYPE, f.TAGS, f.OWNERSHIP, f.DOCUMENTATION, f.JOB_TYPE),
        *(entries.PARENT_JOB, entries.AIRFLOW_IDS, entries.COVERAGE, entries.NEIGHBOURS, f.AIRFLOW_DAG),
    )
)

_UNDATED_SHIFT = 1 << 61

encode = msgspec.msgpack.Encoder(order="deterministic").encode
decode = msgspec.msgpack.Decoder(Latest).decode


def absorb(latest: Latest, stamp: Stamp, facets: Facets) -> bool:
    """Note an event's facets, and return whether one that is copied into tables has a new value."""
    changed = False
    for name, value in facets.items():
        known = latest.get(name)
        if known is None or known < stamp:
            value_hash = ids.digest(value) if name in COPIED else 0
            latest[name] = (*stamp, value_hash)
            changed = changed or value_hash != (known[3] if known else 0)
    return changed


def holders(subjects: Iterable[tuple[int, bytes]], wanted: frozenset[str] | None = None) -> Holders:
    """The latest of each facet over some `(id, facets)` rows, such as the names of one dataset."""
    found: Holders = {}
    for subject_id, encoded in subjects:
        for name, pointer in decode(encoded).items():
            if (wanted is None or name in wanted) and (name not in found or (pointer, subject_id) > found[name]):
                found[name] = (pointer, subject_id)
    return found


def before_all(stamp: Stamp) -> Stamp:
    """A stamp for an undated event, which that of any dated one outranks. `position` still finds the event."""
    at, rank, digest = stamp
    return at - _UNDATED_SHIFT, rank, digest


def position(pointer: Pointer) -> event_log.Position:
    at, _, digest, _ = pointer
    if at < -_UNDATED_SHIFT // 2:
        at += _UNDATED_SHIFT
    return at, digest


def values(db: Db, wanted: Mapping[int, Holders], batch: Iterable[Entry] = ()) -> dict[int, Facets]:
    """Read the facets from their events, leaving out those whose latest value deletes them or cannot be decoded."""
    if not wanted:
        return {}
    events = {entry.position: entry for entry in batch}
    if missing := _positions(wanted).difference(events):
        names = naming.of_store(db)
        events |= {key: entries.read_entry(body, names) for key, body in event_log.at_positions(db, missing).items()}
    return _in_force(wanted, lambda at, subject_id: events[at].facets_of(subject_id))


def sent_for_jobs(db: Db, wanted: Mapping[int, Holders]) -> dict[int, Facets]:
    """`values` for facets of jobs that a producer sent, which spares reading the events' datasets."""
    jobs = {at: open_event(body).job for at, body in event_log.at_positions(db, _positions(wanted)).items()}
    facets = {at: job.facets or {} for at, job in jobs.items() if job}
    return _in_force(wanted, lambda at, _: facets[at])


def _positions(wanted: Mapping[int, Holders]) -> set[event_log.Position]:
    return {position(pointer) for each in wanted.values() for pointer, _ in each.values()}


def _in_force(
    wanted: Mapping[int, Holders], facets_at: Callable[[event_log.Position, int], Facets]
) -> dict[int, Facets]:
    found: dict[int, Facets] = {}
    for key, each in wanted.items():
        sent = {name: facets_at(position(at), subject_id)[name] for name, (at, subject_id) in each.items()}
        found[key] = {name: value for name, value in sent.items() if _is_in_force(name, value)}
    return found


def _is_in_force(name: str, facet: msgspec.Raw) -> bool:
    # Those that are copied are read by their types, which pass over what does not fit.
    return not is_deleted(facet) and (name in COPIED or content_of(facet) is not None)


def is_deleted(facet: msgspec.Raw) -> bool:
    content = content_of(facet) if b"_deleted" in bytes(facet) else None
    return isinstance(content, dict) and content.get("_deleted") is True


def content_of(facet: msgspec.Raw) -> Any:
    """None for a facet with a number that no float holds, such as 1e999. The log keeps it as it was sent."""
    try:
        return msgspec.json.decode(facet)
    except msgspec.ValidationError:
        return None
