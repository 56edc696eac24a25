"""Which sources have been scanned, and for which readers each scan has looked."""

import msgspec
from msgspec import Struct
from sqlalchemy import select

from contrail.store.database import tables as t
from contrail.store.database.db import Db


class LookedFor(Struct, frozen=True, omit_defaults=True):
    """A kind of reader that a scan would have found."""

    readers: str
    """As it stands after "looked for", such as `dashboards in Superset`."""
    namespace: str | None = None
    """For a query history: the database whose readers it has."""
    prefix: str = ""
    """How the names of the tables begin that the history covers."""
    since: str | None = None
    """The time from which that history is whole."""


class Record(Struct, omit_defaults=True):
    """The last scan of one origin."""

    at: int
    looked_for: list[LookedFor] = []
    problems: list[str] = []
    """Why it was cut short."""
    is_forgotten: bool = False


def records(db: Db) -> dict[str, Record]:
    """By origin. An origin names hosts and folders, so only a reader of every DAG may be shown one."""
    rows = db.rows(select(t.scans).order_by(t.scans.c.origin))
    return {row.origin: msgspec.json.decode(row.body, type=Record) for row in rows}
