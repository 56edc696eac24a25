"""Which sources have been scanned, and for which readers each scan has looked."""

from typing import NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db


class LookedFor(Struct, frozen=True, omit_defaults=True):
    """A kind of reader that a scan would have found."""

    readers: str
    """As it stands after "looked for", such as `dashboards in Superset`."""
    namespace: str | None = None
    """For a query history: the database whose readers it has."""
    since: str | None = None
    """When that history begins."""
    is_whole: bool = False
    """Whether it has every use since then of the tables that the same scan has found."""
    maybe_used: tuple[str, ...] = ()
    """The names of the tables that its statements may have used, beyond those that its readers and jobs name."""


class Record(Struct, omit_defaults=True):
    """The last scan of one origin."""

    at: int
    looked_for: list[LookedFor] = []
    problems: list[str] = []
    """Why it was cut short."""
    is_forgotten: bool = False
    looked_at: int = 0
    """When the last whole scan ended, which `looked_for` is from."""


class Search(NamedTuple):
    origin_id: int
    at: int
    looked_for: LookedFor


def searches(db: Db) -> list[Search]:
    """A reader of only some DAGs does not learn where a scan has looked."""
    found = []
    for origin, record in records(db).items():
        for looked_for in record.looked_for:
            if db.dags is not None:
                looked_for = replace(
                    looked_for, readers=f"the readers in a scanned source ({origin.partition(':')[0]})"
                )
            found.append(Search(ids.origin_id(origin), record.looked_at, looked_for))
    return found


def records(db: Db) -> dict[str, Record]:
    """By origin. An origin names hosts and folders, so only a reader of every DAG may be shown one."""
    rows = db.rows(select(t.scans).order_by(t.scans.c.origin))
    return {row.origin: msgspec.json.decode(row.body, type=Record) for row in rows}
