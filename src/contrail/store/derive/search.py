"""Indexes on how names end and on how their words begin, so that finding one never scans the store."""

import re
from collections.abc import Mapping
from typing import Any

from sqlalchemy import func, select

from contrail.store.database import tables as t
from contrail.store.database.db import Db, storable
from contrail.store.database.terms import Kind, comparable, term

_ENDING_BYTES = 96
_MOST_WORDS = 24
_WORD_START = re.compile(r"(?<![^\W_])[^\W_]|(?<=[a-z])[A-Z]")


def ending(text: str) -> bytes:
    return comparable(text)[::-1][:_ENDING_BYTES]


def ends_like(column: Any, text: str) -> Any:
    """True for at least the rows whose `ending` column was made from a text that ends so, in any letter case."""
    return _begins(column, ending(text))


def index(db: Db, kind: Kind, texts: Mapping[int, str]) -> None:
    rows = {
        (kind, term(text[word.start() :]), key)
        for key, text in texts.items()
        for word in list(_WORD_START.finditer(text))[-_MOST_WORDS:]
    }
    db.insert(t.terms, sorted(rows))


def starting(kind: Kind, text: str) -> Any:
    """A query for `subject_id`, wherever a word of a name begins like the text, in the order of those words.

    `terms.Kind` tells what that id is. Join it, filter it and limit it. An id may come more than once, and only the
    first 32 bytes of the text are compared.
    """
    first_word = _WORD_START.search(text)
    prefix = term(text[first_word.start() :] if first_word else text)
    matches = select(t.terms.c.subject_id).where(t.terms.c.kind == kind, _begins(t.terms.c.term, prefix))
    return matches.order_by(t.terms.c.term)


def holds(db: Db, column: Any, text: str) -> Any:
    """A condition that no index serves: the text is in the column, in any letter case. `%` and `_` are as in LIKE."""
    pattern = "%" + storable(text).replace("/", "//") + "%"
    if not db.is_sqlite or pattern.isascii():
        return column.ilike(pattern, escape="/")
    # SQLite itself knows the case of ASCII letters only.
    db.connection.connection.create_function("casefold", 1, str.casefold)
    return func.casefold(column).like(pattern.casefold(), escape="/")


def _begins(column: Any, prefix: bytes) -> Any:
    return (column >= prefix) & (column < prefix + b"\xff")  # no byte of UTF-8 is as high
