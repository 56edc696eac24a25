"""Find the objects that no row refers to, or that have expired, and delete them if told to.

Objects are listed first and rows afterwards. So the row of every listed object is seen, unless its task was still
running, and those objects are spared.
"""

import enum
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from contrail.storage import Entry, Store
from contrail.xcom.config import PATH_SETTING, XComConfig
from contrail.xcom.errors import XComError
from contrail.xcom.locations import TASK_DEPTH, ObjectName, escape, is_object_name, object_ids
from contrail.xcom.ownership import CLAIM_FILE, OwnershipEvidence, marks_in, read_claim, write_claim
from contrail.xcom.reference import Reference
from contrail.xcom.rows import Row, RowSnapshot, RowSource, Run
from contrail.xcom.values import XComs

DEFAULT_MIN_AGE = timedelta(days=1)

_DELETES_UNDER_WAY = 8
_CLOCK_SLACK = timedelta(seconds=2)


class Verdict(enum.Enum):
    ORPHANED = "no row refers to it"
    EXPIRED = "older than its DAG's expiry"
    LIVE = "a row refers to it"
    RECENT = "too recent"
    RUNNING = "its run has not ended"
    UNOWNED = "carries no owner, so needs --adopt"
    UNSEEN = "its rows cannot be listed through the API"
    ELSEWHERE = "belongs to another base path"
    NOT_XCOM = "not an XCom"
    DISPUTED = "the path is not this deployment's alone"


@dataclass
class CollectedPath:
    path: str
    objection: str | None = None
    entries: dict[Verdict, list[Entry]] = field(default_factory=dict)
    deleted: int = 0

    @property
    def garbage(self) -> list[Entry]:
        return [*self.entries.get(Verdict.ORPHANED, ()), *self.entries.get(Verdict.EXPIRED, ())]


def collect(
    xcoms: XComs, source: RowSource, *, delete: bool = False, adopt: bool = False, min_age: timedelta = DEFAULT_MIN_AGE
) -> list[CollectedPath]:
    """One result for the base path and for each earlier one."""
    if not xcoms.config.paths:
        raise XComError(f"There is nothing to collect: {PATH_SETTING} is not set")
    now = datetime.now(timezone.utc)
    stores = [xcoms.store(base) for base in xcoms.config.paths]
    listings = [_list_objects(store) for store in stores]
    entries = [entry for listing in listings for entry in listing]

    identity = source.identity()
    snapshot = source.snapshot(_runs_of(entries))
    classifier = _Classifier(xcoms.config, snapshot, now, min_age, adopt)
    is_referred_to = any(map(classifier.row_time, entries))

    results = []
    for store, listing in zip(stores, listings, strict=True):
        result = CollectedPath(str(store.base))
        evidence = OwnershipEvidence(identity, read_claim(store), marks_in(listing))
        has_xcoms = any(is_object_name(entry.name) for entry in listing)
        if has_xcoms:
            is_behind = any(map(classifier.is_ahead, listing))
            result.objection = evidence.objection(is_referred_to=is_referred_to, is_behind=is_behind)
        for entry in listing:
            verdict = classifier.verdict(entry, is_disputed=bool(result.objection))
            if verdict is Verdict.UNOWNED and evidence.covers_unmarked(entry):
                verdict = Verdict.ORPHANED
            result.entries.setdefault(verdict, []).append(entry)
        if delete and has_xcoms and not result.objection:
            if not evidence.claim:
                write_claim(store, identity)
            result.deleted = _delete(store, result.garbage)
        results.append(result)
    return results


def _list_objects(store: Store) -> list[Entry]:
    return [entry for entry in store.entries() if entry.name != CLAIM_FILE]


def _runs_of(entries: list[Entry]) -> set[Run]:
    names = (ObjectName.parse(entry.name) for entry in entries)
    return {name.origin.run for name in names if name and name.origin}


class _Classifier:
    def __init__(
        self, config: XComConfig, snapshot: RowSnapshot, now: datetime, min_age: timedelta, adopt: bool
    ) -> None:
        self._config = config
        self._snapshot = snapshot
        self._now = now
        self._min_age = min_age
        self._adopt = adopt
        # A run's folder has its ids as they are with the stock backend, and escaped with this one.
        self._active = snapshot.active | {(escape(dag_id), escape(run_id)) for dag_id, run_id in snapshot.active}
        self._referred = _referred_objects(snapshot.rows)

    def row_time(self, entry: Entry) -> datetime | None:
        """When the row that refers to the object was written, if there is one."""
        ids = object_ids(entry.name)
        return self._referred.get(ids[-1]) if ids else None

    def is_ahead(self, entry: Entry) -> bool:
        """Whether the object has no row, and is newer than all that the database has recorded."""
        last_activity = self._snapshot.last_activity
        if not last_activity or entry.modified <= last_activity + _CLOCK_SLACK:
            return False
        return self.verdict(entry, is_disputed=False) in (Verdict.ORPHANED, Verdict.RECENT, Verdict.UNOWNED)

    def verdict(self, entry: Entry, *, is_disputed: bool) -> Verdict:
        name = ObjectName.parse(entry.name)
        if not name:
            return Verdict.NOT_XCOM
        written = self.row_time(entry)
        if written and not self._has_expired(name, min(written, entry.modified)):
            return Verdict.LIVE
        if name.depth != TASK_DEPTH:
            return Verdict.ELSEWHERE
        if is_disputed:
            return Verdict.DISPUTED
        if tuple(entry.name.split("/")[:2]) in self._active:
            return Verdict.RUNNING
        if written:
            return Verdict.EXPIRED
        return self._verdict_on_orphan(entry, name)

    def _verdict_on_orphan(self, entry: Entry, name: ObjectName) -> Verdict:
        covered = self._snapshot.covered
        if covered is not None and not (name.origin and name.origin.run in covered):
            return Verdict.UNSEEN
        if self._min_age and self._now - entry.modified < self._min_age:
            return Verdict.RECENT
        return Verdict.ORPHANED if name.owner or self._adopt else Verdict.UNOWNED

    def _has_expired(self, name: ObjectName, written: datetime) -> bool:
        lifetime = self._config.lifetime(name.origin.dag_id) if name.origin else None
        return lifetime is not None and self._now - written > lifetime


def _referred_objects(rows: Iterable[Row]) -> dict[str, datetime]:
    """By id and not by URL, since a mount or an alias can spell one path in several ways."""
    referred: dict[str, datetime] = {}
    for row in rows:
        reference = Reference.from_stored(row.stored)
        text = reference.url if reference else row.stored
        if isinstance(text, str) and "://" in text:
            ids = object_ids(text)
            if ids:
                referred[ids[-1]] = max(row.written, referred.get(ids[-1], row.written))
    return referred


def _delete(store: Store, entries: list[Entry]) -> int:
    with ThreadPoolExecutor(_DELETES_UNDER_WAY) as pool:
        return len(list(pool.map(store.delete, [entry.name for entry in entries])))
