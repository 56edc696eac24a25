"""Make, list, revoke and recognise tokens. The store keeps only their hashes."""

import hashlib
import re
import secrets
import time
from typing import Literal, NamedTuple

from sqlalchemy import select

from contrail.model.facets import Json
from contrail.model.times import format_time, now
from contrail.store import Store
from contrail.store.database import tables as t
from contrail.store.database.db import Row
from contrail.store.read.find import NotFoundError
from contrail.support.errors import ContrailError

Scope = Literal["ingest", "read", "admin"]

TRUSTED_SECONDS = 1.0
"""How long a server goes on taking a token before it asks the store again."""

_TOKEN = re.compile(r"contrail_[0-9a-f]{64}")
_NAME = re.compile(r"\w[\w.@-]{0,99}")
_LIVE = t.tokens.c.revoked_at.is_(None)


class Holder(NamedTuple):
    name: str
    scope: Scope


class Tokens:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._trusted: dict[str, tuple[Holder, float]] = {}

    def create_token(self, name: str, scope: Scope) -> Json:
        """The only answer that ever holds the token itself."""
        check_name(name)
        token = f"contrail_{secrets.token_hex(32)}"
        with self._store.write() as db:
            if db.first(select(t.tokens).where(t.tokens.c.name == name, _LIVE)):
                raise ContrailError(f"there is a token named {name!r} already: revoke it, or choose another name")
            db.insert(t.tokens, [(_hash(token), name, scope, now(), None)])
        return {"name": name, "scope": scope, "token": token}

    def revoke_token(self, name: str) -> Json:
        """Once this returns, no replica takes the token."""
        check_name(name)
        with self._store.write() as db:
            if not db.execute(t.tokens.update().where(t.tokens.c.name == name, _LIVE).values(revoked_at=now())):
                raise NotFoundError(f"no token in use is named {name!r}")
        time.sleep(TRUSTED_SECONDS)
        return {"name": name}

    def list_tokens(self) -> Json:
        with self._store.read() as db:
            return {"tokens": list(map(_describe, db.rows(select(t.tokens).order_by(t.tokens.c.created_at))))}

    def recent_holder(self, token: str) -> Holder | None:
        """The holder, where that can be told without I/O."""
        holder, until = self._trusted.get(_hash(token), (None, 0))
        return holder if time.monotonic() < until else None

    def holder(self, token: str) -> Holder | None:
        if not _TOKEN.fullmatch(token):
            return None
        until = time.monotonic() + TRUSTED_SECONDS
        with self._store.read() as db:
            row = db.first(select(t.tokens).where(t.tokens.c.hash == _hash(token), _LIVE))
        if row is None:
            return None
        self._trusted[row.hash] = (holder := Holder(row.name, row.scope), until)
        return holder


def _hash(token: str) -> str:
    """A token is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ContrailError("a token's name is up to 100 letters, digits and the signs _ . @ -")


def _describe(row: Row) -> Json:
    times = {"created": format_time(row.created_at), "revoked": format_time(row.revoked_at)}
    return {"name": row.name, "scope": row.scope, **times}
