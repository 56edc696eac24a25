"""Split a name into words, so that `CustomerID`, `customer_id` and `Customer Id` compare equal."""

import re
import unicodedata

TOKEN = re.compile(r"\w+")

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CASE_CHANGE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_ACCENT = re.compile("[\u0300-\u036f]")


def words_of(text: str) -> list[str]:
    """
    >>> words_of("HTTPStatus_2 Région")
    ['http', 'status', '2', 'region']
    """
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(_CASE_CHANGE.sub(" ", text).casefold())


def tokens_of(text: str) -> set[str]:
    """The identifiers in a text, in lower case."""
    return set(TOKEN.findall(text.casefold()))


def last_word(name: str) -> str:
    """What a key or a variable is the name of.

    >>> last_word("sourceTableName2")
    'table'
    """
    words = [word for word in words_of(name) if word not in ("name", "names") and not word.isdigit()]
    return words[-1] if words else ""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
