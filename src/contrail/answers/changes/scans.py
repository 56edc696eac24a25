"""Take in what `contrail scan` has found, and tell which sources were scanned."""

from typing import Annotated, TypedDict

from msgspec import Meta

from contrail.model.facets import Json
from contrail.model.times import format_time, now, parse_time
from contrail.store.database import ids
from contrail.store.database.db import Db
from contrail.store.read import scans as read_scans
from contrail.store.read.find import NotFoundError
from contrail.store.read.scans import LookedFor, Record
from contrail.store.stated import scans
from contrail.store.stated.statements import Key

Origin = Annotated[str, Meta(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


class AddScannedReply(TypedDict):
    """The `ids` of the batch's subjects, for `end_scan`, and how many of them were new or had changed."""

    ids: list[str]
    new: int
    changed: int


class WithdrawnReply(TypedDict):
    withdrawn: list[str]


class ListedScan(TypedDict):
    origin: str
    at: str
    looked_for: list[str]
    problems: list[str]


class ScansReply(TypedDict):
    scans: list[ListedScan]


def add_scanned(db: Db, *, origin: Origin, events: list[Json], dry_run: bool = False) -> AddScannedReply:
    """Store one batch of a scan: job and dataset events without a time. It withdraws no job and no dataset."""
    added = scans.add(db, origin, events, dry_run=dry_run)
    return {"ids": [ids.public(key) for key in added.subject_ids], "new": added.new, "changed": added.changed}


def end_scan(
    db: Db,
    *,
    origin: Origin,
    found: list[Key],
    looked_for: list[LookedFor],
    problems: list[str],
    dry_run: bool = False,
) -> WithdrawnReply:
    """Withdraw what the origin said before, but for the ids that it has `found` again. `problems` withdraw nothing."""
    for each in looked_for:
        if each.since:
            parse_time(each.since)
    withdrawn = []
    if not problems:
        withdrawn = scans.withdraw(db, origin, {int(key, 16) for key in found}, dry_run=dry_run)
    if not dry_run:
        scans.note_end(db, origin, looked_for, problems)
    return {"withdrawn": withdrawn}


def forget_scan(db: Db, *, origin: Origin) -> WithdrawnReply:
    """Withdraw all that the scans of one origin have found."""
    withdrawn = scans.withdraw(db, origin, (), dry_run=False)
    if not withdrawn and origin not in _current(db):
        raise NotFoundError(f"no scan has the origin {origin!r}: `contrail scan list` shows them")
    scans.keep_later(db, {origin: Record(now(), is_forgotten=True)})
    return {"withdrawn": withdrawn}


def list_scans(db: Db) -> ScansReply:
    """The last scan of each source: when it ended, which readers it looked for, and why it was cut short."""
    db.require_every_dag()
    listed: list[ListedScan] = [
        {
            "origin": origin,
            "at": format_time(record.at),
            "looked_for": [each.readers for each in record.looked_for],
            "problems": record.problems,
        }
        for origin, record in _current(db).items()
    ]
    return {"scans": listed}


def _current(db: Db) -> dict[str, Record]:
    return {origin: record for origin, record in read_scans.records(db).items() if not record.is_forgotten}
