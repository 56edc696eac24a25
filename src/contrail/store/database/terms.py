"""The rows of `tables.terms`, by which a search finds what has a word that begins like a text."""

import re
from collections.abc import Iterable
from typing import Literal

from contrail.store.database import tables as t
from contrail.store.database.db import Db

SearchedLabel = Literal["tag", "owner", "description"]
Kind = Literal["dataset", "job", "column", "column_description"] | SearchedLabel
"""What a term's `subject_id` is depends on this.

It is a name's id, a job's id, the `name_key` of columns, a dataset's id, or a label's `value_key`.
A term stays when its column or label goes, so a search checks what it finds.
"""

_TERM_BYTES = 32
_MOST_WORDS = 2000
_WORD = re.compile(r"[^\W_]+")


def comparable(text: str) -> bytes:
    return text.casefold().encode(errors="replace")


def term(text: str) -> bytes:
    return comparable(text)[:_TERM_BYTES]


def words_of(text: str) -> list[str]:
    """Each once. A text without letters or digits is one word."""
    return list(dict.fromkeys(_WORD.findall(text)))[:_MOST_WORDS] or [text]


def index_words(db: Db, texts: Iterable[tuple[Kind, int, str]]) -> None:
    """For prose and labels. Names have an index of their own, which also knows what follows each word."""
    rows = {(kind, term(word), key) for kind, key, text in set(texts) for word in words_of(text)}
    db.insert(t.terms, sorted(rows))
