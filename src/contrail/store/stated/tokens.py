"""The tokens of a server, each known by its hash."""

from typing import Literal, NamedTuple

from sqlalchemy import select

from contrail.model.times import now
from contrail.store.database import tables as t
from contrail.store.database.db import Db

Scope = Literal["ingest", "read", "admin"]


class Token(NamedTuple):
    name: str
    scope: Scope
    created_at: int
    revoked_at: int | None


_TOKENS = select(*(t.tokens.c[name] for name in Token._fields))
_IS_LIVE = t.tokens.c.revoked_at.is_(None)


def add(db: Db, token_hash: str, name: str, scope: Scope) -> bool:
    """Return False, and add nothing, if a token that is in use has the name."""
    if db.first(_TOKENS.where(t.tokens.c.name == name, _IS_LIVE)):
        return False
    db.insert(t.tokens, [(token_hash, name, scope, now(), None)])
    return True


def revoke(db: Db, name: str) -> bool:
    """Return whether a token that was in use had the name."""
    return db.execute(t.tokens.update().where(t.tokens.c.name == name, _IS_LIVE).values(revoked_at=now())) > 0


def in_use(db: Db, token_hash: str) -> Token | None:
    row = db.first(_TOKENS.where(t.tokens.c.hash == token_hash, _IS_LIVE))
    return Token(*row) if row else None


def every_token(db: Db) -> list[Token]:
    """Revoked ones too, oldest first."""
    return [Token(*row) for row in db.rows(_TOKENS.order_by(t.tokens.c.created_at))]
