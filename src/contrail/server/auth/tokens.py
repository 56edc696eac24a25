"""Make, list, revoke and recognise tokens. The store keeps only their hashes."""

import hashlib
import re
import secrets
import time
from typing import NamedTuple

from contrail.model.facets import Json
from contrail.model.times import format_time
from contrail.store import Store
from contrail.store.read.find import NotFoundError
from contrail.store.stated import tokens
from contrail.store.stated.tokens import Scope, Token
from contrail.support.errors import ContrailError

__all__ = ["TRUSTED_SECONDS", "Holder", "Scope", "Tokens", "check_name"]

TRUSTED_SECONDS = 1.0
"""How long a server goes on taking a token before it asks the store again."""

_TOKEN = re.compile(r"contrail_[0-9a-f]{64}")
_NAME = re.compile(r"\w[\w.@-]{0,99}")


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
            if not tokens.add(db, _hash(token), name, scope):
                raise ContrailError(f"there is a token named {name!r} already: revoke it, or choose another name")
        return {"name": name, "scope": scope, "token": token}

    def revoke_token(self, name: str) -> Json:
        """Once this returns, no replica takes the token."""
        check_name(name)
        with self._store.write() as db:
            if not tokens.revoke(db, name):
                raise NotFoundError(f"no token in use is named {name!r}")
        time.sleep(TRUSTED_SECONDS)
        return {"name": name}

    def list_tokens(self) -> Json:
        with self._store.read() as db:
            return {"tokens": list(map(_describe, tokens.every_token(db)))}

    def recent_holder(self, token: str) -> Holder | None:
        """The holder, where that can be told without I/O."""
        holder, until = self._trusted.get(_hash(token), (None, 0))
        return holder if time.monotonic() < until else None

    def holder(self, token: str) -> Holder | None:
        if not _TOKEN.fullmatch(token):
            return None
        until = time.monotonic() + TRUSTED_SECONDS
        with self._store.read() as db:
            row = tokens.in_use(db, _hash(token))
        if row is None:
            return None
        holder = Holder(row.name, row.scope)
        self._trusted[_hash(token)] = (holder, until)
        return holder


def _hash(token: str) -> str:
    """A token is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ContrailError("a token's name is up to 100 letters, digits and the signs _ . @ -")


def _describe(row: Token) -> Json:
    times = {"created": format_time(row.created_at), "revoked": format_time(row.revoked_at)}
    return {"name": row.name, "scope": row.scope, **times}
