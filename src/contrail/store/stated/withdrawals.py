"""Count how often each statement of a user was withdrawn, so that loading an older export does not bring it back.

A statement's key is a hash of what it says. A label's is the id of its row.
"""

from collections.abc import Collection

from sqlalchemy import select

from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among

_TIMES = select(t.withdrawals.c.id, t.withdrawals.c.times).where(among(t.withdrawals.c.id))


def record(db: Db, keys: Collection[int]) -> None:
    times = dict(map(tuple, db.lookup(_TIMES, keys)))
    db.insert(t.withdrawals, [(key, times.get(key, 0) + 1, False) for key in set(keys)], replace=True)


def alias_key(name_id: int, target_id: int) -> int:
    return ids.key("alias", name_id, target_id)


def split_key(name_id: int) -> int:
    return ids.key("split", name_id)


def hidden_key(subject_id: int, until_seen: bool) -> int:
    return ids.key("hidden", subject_id, until_seen)
