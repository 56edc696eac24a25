"""Decide whether a base path is this deployment's alone.

Every object's name carries its writer's mark, `<deployment>-<site>`: a random id kept in Airflow's database, and a
hash of Airflow's URL, which tells a copy of that database from the original. The first deletion also leaves a claim
file, which ties the path to the database's address.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone

import msgspec

from contrail.storage import Entry, Store
from contrail.storage.errors import NoSuchObject
from contrail.xcom.errors import XComError
from contrail.xcom.locations import TASK_DEPTH, ObjectName
from contrail.xcom.rows import Identity

CLAIM_FILE = ".contrail/claim.json"

UNMARKED = "unmarked"
"""Among a claim's owners, it stands for the objects that this backend had written by then without a mark."""

_VERSION = 1
_ADVICE = "If no other Airflow uses it, run `contrail xcom claim`."


class Claim(msgspec.Struct, frozen=True):
    version: int
    database: str | None
    owners: frozenset[str]
    made: datetime


def read_claim(store: Store) -> Claim | None:
    try:
        claim = msgspec.json.decode(store.read(CLAIM_FILE), type=Claim)
    except NoSuchObject:
        return None
    except msgspec.DecodeError as error:
        raise XComError(f"{store.base.url(CLAIM_FILE)} is damaged ({error}). {_ADVICE}") from None
    if claim.version != _VERSION:
        raise XComError(f"{store.base.url(CLAIM_FILE)} was written by a later release of Contrail")
    return claim


def write_claim(store: Store, identity: Identity, other_owners: Iterable[str] = ()) -> None:
    owners = frozenset(filter(None, (identity.owner, *other_owners)))
    claim = Claim(_VERSION, identity.database, owners, datetime.now(timezone.utc))
    store.write(CLAIM_FILE, msgspec.json.encode(claim))


def marks_in(entries: Iterable[Entry]) -> dict[str, datetime]:
    """Who has written to the path, and when each last did."""
    latest: dict[str, datetime] = {}
    for entry in entries:
        name = ObjectName.parse(entry.name)
        if name and name.owner and name.depth == TASK_DEPTH:
            latest[name.owner] = max(entry.modified, latest.get(name.owner, entry.modified))
    return latest


@dataclass(frozen=True)
class OwnershipEvidence:
    """The evidence about one base path."""

    identity: Identity
    claim: Claim | None
    marks: dict[str, datetime]

    def objection(self, *, is_referred_to: bool, is_behind: bool = False) -> str | None:
        """Why nothing may be deleted there, if anything speaks against it."""
        if self.claim and not self._holds(self.claim):
            return f"it is claimed by another Airflow, or this is not the database that claimed it. {_ADVICE}"
        strangers = sorted(mark for mark, latest in self.marks.items() if not self._is_ours(mark, latest))
        if strangers:
            named = ", ".join(strangers[:5])
            if len(strangers) > 5:
                named += " and others"
            return (
                f"it holds another Airflow's objects, or this is the wrong database ({named} "
                f"wrote them, and this is {self.identity.owner or 'a database that has written none'}). {_ADVICE}"
            )
        if not (self.claim or self.marks or is_referred_to):
            return f"nothing in this database refers to it, so this may be the wrong database. {_ADVICE}"
        if is_behind and not (self.claim and self.claim.database):
            return f"it holds objects newer than anything in this database, which may be an old copy. {_ADVICE}"
        return None

    def covers_unmarked(self, entry: Entry) -> bool:
        """Whether a person has claimed this object, which a task wrote that could not read the mark."""
        if not self.claim or UNMARKED not in self.claim.owners:
            return False
        return entry.name.endswith(".xcom") and entry.modified <= self.claim.made

    def _holds(self, claim: Claim) -> bool:
        if claim.database and self.identity.database:
            return claim.database == self.identity.database
        return self.identity.owner in claim.owners

    def _is_ours(self, mark: str, latest: datetime) -> bool:
        if mark == self.identity.owner:
            return True
        if not self.claim or mark not in self.claim.owners:
            return False
        if _deployment_of(mark) == _deployment_of(self.identity.owner or ""):
            return True
        # A deployment that was taken over, and has written since, is alive after all.
        return latest <= self.claim.made


def _deployment_of(mark: str) -> str:
    return mark.partition("-")[0]
