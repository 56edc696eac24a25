"""Find the words of a path that nothing vouches for. Any of them may have come from data."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from contrail.privacy.user_code import UserCode
from contrail.privacy.vocabulary import COUNTED_WORDS, FILE_WORDS, NAMING_WORDS
from contrail.privacy.words import words_of

SMALL_NUMBER = 100
SHORT_WORD = 3
"""Such a word between two unknown ones belongs to them, as the `van` of a surname does."""
SECONDS_FROM_NOW = 366 * 86_400

_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_PART = re.compile(
    rf"""(?x)
    (?P<plain> \{{[^{{}}/]+\}} | %[0-9A-F]{{2}} | (?<![^/.])tmp[a-z0-9_]{{8}}(?![a-z0-9]) )  # key, escape, tempfile
    | (?P<uuid> {_UUID} )
    | [^\W_]+
    """
)
_RANDOM_ID = re.compile(rf"{_UUID}|(?<![^\W_])\d*(?:[^\W\d_]+\d+){{3}}[^\W_]*")
_TIME = re.compile(r"(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])(?:[0-3]\d(?:\d\d){0,3})?)?")
_COMMON_WORDS = FILE_WORDS | COUNTED_WORDS | NAMING_WORDS
_MAKES_UUIDS = ("uuid1", "uuid4", "uuid7")


class KnownWords:
    """The cheap sources come first, so that the user's code is read only for a word that they leave in doubt."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._added: set[str] = set()
        self._unread: list[str] = []
        self._verdicts: dict[str, bool] = {}
        self._known_folders: set[str] = set()
        self.highest_counter = SMALL_NUMBER

    def add(self, texts: Iterable[str]) -> None:
        self._unread += texts

    def unknown_spans(self, path: str) -> list[tuple[int, int]]:
        """Unknown words that follow one another are one span, so that `Ann Lee` and `Bo` leave the same name."""
        spans: list[tuple[int, int]] = []
        previous = ""
        folder = path[: path.rfind("/") + 1]
        for part in _PART.finditer(path, len(folder) if folder in self._known_folders else 0):
            if not self._is_known_part(part, previous):
                start = part.start()
                if spans and _is_filler(path[spans[-1][1] : start]):
                    start, _ = spans.pop()
                spans.append((start, part.end()))
            previous = part[0]
        if not spans:
            self._known_folders.add(folder)
        return spans

    def _is_known_part(self, part: re.Match[str], previous: str) -> bool:
        text = part[0]
        if part["plain"] or self._is_known(text.casefold()):
            return True
        if part["uuid"] and any(map(self._code.python.spells, _MAKES_UUIDS)):
            return True
        words = words_of(text)
        for before, word in zip([previous.casefold(), *words], words, strict=False):
            is_counted = word.isdecimal() and before in COUNTED_WORDS
            if not (is_counted or self._is_known(word)):
                return False
        return True

    def _is_known(self, word: str) -> bool:
        if self._verdicts.get(word) or word in _COMMON_WORDS or (len(word) == 1 and word.isascii()):
            return True
        if word.isdecimal() and self._is_counter_or_time(word):
            return True
        if self._unread:
            self._added |= _words_in(self._unread)
            self._unread = []
        if word in self._added:
            return True
        return self._is_in_code(word)

    def foreign_words(self, path: str) -> set[str]:
        """Those that neither the code nor the set-up has."""
        return {word for word in words_of(path) if word not in _COMMON_WORDS and not self._is_in_code(word)}

    def _is_in_code(self, word: str) -> bool:
        if word not in self._verdicts:
            self._verdicts[word] = word in self._set_up or self._code.has_word(word) or word in self._loaded
        return self._verdicts[word]

    def _is_counter_or_time(self, digits: str) -> bool:
        number = int(digits[:20])
        if number <= self.highest_counter or _TIME.fullmatch(digits):
            return True
        return any(abs(number / unit - time.time()) < SECONDS_FROM_NOW for unit in (1, 1e3, 1e6, 1e9))

    @cached_property
    def _set_up(self) -> set[str]:
        """What this machine and the run were given."""
        variables = list(self._code.environment().values())
        ids = {found.casefold() for value in variables for found in _RANDOM_ID.findall(value)}
        # A random id holds many small numbers by chance, so it vouches only for itself.
        rest = [_RANDOM_ID.sub(" ", value) for value in variables]
        return ids | _words_in([*rest, *_own_folders(), *self._code.given_names()])

    @cached_property
    def _loaded(self) -> set[str]:
        return _words_in(self._code.locations())


def _own_folders() -> Iterator[str]:
    yield tempfile.tempdir or "tmp"
    yield os.path.expanduser("~")
    yield os.uname().nodename
    with suppress(OSError):  # the task may have removed it
        yield os.getcwd()


def _words_in(texts: Iterable[str]) -> set[str]:
    text = " ".join(texts)
    return {*words_of(text), *words_of(text.lower())}


def _is_filler(between: str) -> bool:
    return not re.search(r"[/{]", between) and all(len(word) <= SHORT_WORD for word in words_of(between))
