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


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
