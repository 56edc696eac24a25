"""Put `{key}` in the place of a value that was built into a file's name: `report_{patient}.csv`.

A value of the run's conf is known, and has a key. Data is not, so each word that nothing vouches for is `{value}`.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from contrail.model import name_patterns
from contrail.model.facets import WITHHELD
from contrail.privacy.decisions import Decisions
from contrail.privacy.given_names import is_cell_of, looks_like_value
from contrail.privacy.known_words import SMALL_NUMBER, KnownWords
from contrail.privacy.templates import Filling, Template, templates_in
from contrail.privacy.user_code import UserCode
from contrail.privacy.vocabulary import NAMING_WORDS
from contrail.privacy.words import last_word, tokens_of, words_of

UNKNOWN = "value"
"""The key of every unknown word, so that all tasks give a file one name."""
MAX_VALUE_CHARACTERS = 200
MAX_WORDS_APART = 3
"""A value of so few words may be someone's name, of which a path may take just one."""
SHORTEST_JOINED = 5
"""A shorter value counts only as a word of its own."""

_WHOLE_PATH = re.compile(
    r"(?i)/|\.(?:[ct]sv|txt|dat|json\w?|ndjson|xml|parquet|pq|orc|avro|arrow|feather|xlsx?|pkl|pdf|gz|zip|zst|\w*db|sqlite3?)$"
)
_DATE = re.compile(r"(?:19|20)\d\d(?:[-/]?\d\d){0,2}(?:[T ][\d:.+Z-]+)?")
_PART = re.compile(r"[^\W_]+")
_FOLDER_KEY = re.compile(r"(\w+)=[^/]*$")


class _Value(NamedTuple):
    key: str
    text: str
    parts: list[str]


class _Span(NamedTuple):
    start: int
    end: int
    key: str


class Place(NamedTuple):
    """A file, an object, or a bucket, whose namespace is only its scheme."""

    namespace: str
    path: str


class Paths:
    def __init__(self, code: UserCode | None, decisions: Decisions) -> None:
        self._code = code
        self._words = KnownWords(code) if code else None
        self._decisions = decisions
        self._values: dict[str, _Value] = {}
        self._whole_names: set[str] = set()
        self._tables: set[str] = set()
        self._judged: dict[Place, str] = {}
        self._renamed: dict[str, str] = {}

    def add_settings(self, settings: Any) -> None:
        """A run's conf, a task's params or a program's options, by key."""
        for keys, text in _leaves(settings, ()):
            if _DATE.fullmatch(text) or not 2 <= len(text) <= MAX_VALUE_CHARACTERS * 20:
                continue
            if _WHOLE_PATH.search(text) or names_a_dataset(keys[-1]):
                self._whole_names.add(text)
                self.add_names([text])
            elif len(text) <= MAX_VALUE_CHARACTERS and (parts := _PART.findall(text.lower())):
                self._values.setdefault(text, _Value(self._key_of(keys), text, parts))

    def add_tables(self, names: list[str]) -> None:
        """A file that is named after one of the run's tables keeps that name."""
        self._tables.update(name.casefold().rpartition(".")[2] for name in names)

    def add_names(self, names: Iterable[str]) -> None:
        """Their words may stand in a path."""
        if self._words:
            self._words.add(names)

    def judge_run(self, read: list[Place], written: list[Place], *, has_other_data: bool) -> None:
        """`has_other_data` tells that data came from elsewhere than the files that were read."""
        if self._words is None:
            for place in written:
                self.name(place)
            return
        self._words.highest_counter = max(SMALL_NUMBER, len(read), len(written))
        own = set(written)
        given = [place for place in read if place not in own]
        # Files that a library lists all have unknown names. One with a known name may have named the others.
        has_data = has_other_data or any(_is_file(place) and not self._unknown_spans(place.path) for place in given)
        for place in given:
            self._note(place, self._as_read(place, has_data))
        if written:
            self._words.add(self._judged[place] for place in given)
        for place in written:
            self._note(place, self._as_written(place, has_other_data or bool(read)))

    def leave_word(self, written: list[Place], *, was_seen: bool) -> None:
        """Tell later readers the names that `judge_run` gave. Only a task that `was_seen` vouches for a name."""
        unchanged = []
        for place in written:
            name = self.name(place)
            if name != place.path or WITHHELD in name:
                self._decisions.note_pattern(place.namespace, name)
            elif was_seen:
                unchanged.append(place)
        for place in unchanged:
            if any(name != place.path for name in self._by_patterns(place)):
                self._decisions.share("sent path", [_subject(place)])
            else:
                self._decisions.note("sent path", [_subject(place)])
        self._decisions.save()

    def name(self, place: Place) -> str:
        if place not in self._judged:
            self._note(place, self._recalled(place) or self._without_settings(place.path))
        return self._judged[place]

    def _note(self, place: Place, name: str) -> None:
        self._judged[place] = name
        if name != place.path:
            self._renamed[place.path] = name

    def _recalled(self, place: Place) -> str | None:
        """The name that its writer gave it."""
        foreign = self._words.foreign_words(place.path) if self._words else set(words_of(place.path))
        if not foreign:
            return None
        if self._decisions.knows("sent path", _subject(place)):
            return place.path
        # `{value}.csv` also fits a file that the code spells out, which is another one.
        hiding = [name for name in self._by_patterns(place) if _hides_any(name, foreign)]
        if hiding:
            return max(hiding, key=_length_spelled_out)
        if self._decisions.are_missing:
            return self._without_foreign(self._without_settings(place.path))
        return None

    def _by_patterns(self, place: Place) -> list[str]:
        names = (_by_pattern(place.path, pattern) for pattern in self._decisions.patterns(place.namespace))
        return [name for name in names if name]

    def _without_foreign(self, path: str) -> str:
        words = self._words or KnownWords(UserCode())
        return _replaced(path, [_Span(start, end, UNKNOWN) for start, end in words.unknown_spans(path)])

    def _as_written(self, place: Place, has_data: bool) -> str:
        name = self._without_settings(place.path)
        if has_data:
            return self._without_unknown(name, kept=("dataset",))
        if name == place.path and self._unknown_spans(name):  # it may be replacing the file of a task that had data
            return self._recalled(place) or name
        return name

    def _as_read(self, place: Place, has_data: bool) -> str:
        """A reader follows the writer. Without word from it, the reader applies the writer's rule as best it can."""
        if earlier := self._recalled(place):
            return earlier
        name = self._without_settings(place.path)
        if self._code is None or not self._unknown_spans(name):
            return name
        if self._code.has_listed(place.path) or self._code.lists_files:
            # A template such as `{name}.csv` fits any file that was listed.
            is_built = any(
                template.is_specific and "data" in template.fillings for template, _ in self._best_fits(name)
            )
        else:
            is_built = has_data
        if is_built:
            return self._without_unknown(name, kept=("dataset", "name"))
        values = [span for span in self._unknown_spans(name) if self._is_given_value(place, name, *span)]
        return _replaced(name, [_Span(start, end, UNKNOWN) for start, end in values])

    def _is_given_value(self, place: Place, name: str, start: int, end: int) -> bool:
        """For a file that came from outside, and so has no word from its writer."""
        if looks_like_value(name, start, end):
            return True
        return place.namespace == "file" and is_cell_of(place.path, name[start:end])

    def _without_settings(self, path: str) -> str:
        return _replaced(path, list(self._setting_spans(path))) if self._values else path

    def _without_unknown(self, path: str, kept: tuple[Filling, ...]) -> str:
        unknown = self._unknown_spans(path)
        if not unknown:
            return path
        fits = self._best_fits(path)
        spans = [_Span(start, end, UNKNOWN) for start, end in unknown if not _fills(start, end, fits, kept)]
        return _replaced(path, spans)

    def _unknown_spans(self, path: str) -> list[tuple[int, int]]:
        spans = self._words.unknown_spans(path) if self._words else []
        return [(start, end) for start, end in spans if not _is_in_naming_folder(path[:start])]

    def _best_fits(self, path: str) -> list[tuple[Template, re.Match[str]]]:
        """Of the templates that the path fits, those that spell out most."""
        tried = ((template, template.pattern.search(path)) for template in self._templates)
        fits = [(template, found) for template, found in tried if found]
        most = max((template.length for template, _ in fits), default=0)
        return [(template, found) for template, found in fits if template.length == most]

    def in_text(self, text: str) -> str:
        """For a text that may repeat a path, or a part of one."""
        return self._without_settings(self.in_known_paths(text))

    def in_known_paths(self, text: str) -> str:
        if "/" not in text and "." not in text:
            return text
        for path, name in self._renamed.items():
            text = text.replace(path, name)
            if "." in os.path.basename(path):
                text = text.replace(os.path.basename(path), os.path.basename(name))
        return text

    def _key_of(self, keys: tuple[str, ...]) -> str:
        """Only the top-level keys are sent, and a deeper one may be data itself."""
        if len(keys) > 1 and self._code and self._code.spells(keys[-1]):
            return keys[-1]
        return keys[0]

    def _setting_spans(self, path: str) -> Iterator[_Span]:
        folded = path.lower()
        for value in self._values.values():
            for parts in _spellings(value.parts):
                if parts[0] not in folded:
                    continue
                pattern = r"(?:%20|[^\w/]|_){0,3}".join(map(re.escape, parts))
                for found in re.finditer(pattern, path, re.IGNORECASE):
                    if self._is_value(found) and not self._is_known(value.text):
                        yield _Span(*found.span(), value.key)

    def _is_value(self, found: re.Match[str]) -> bool:
        path, (start, end) = found.string, found.span()
        around = next(part for part in _PART.finditer(path) if part.end() > start)
        is_joined = around.start() < start or path[end : end + 1].isalnum()
        if path[end - 1 : end + 1].isdigit() and end < len(path):  # only the start of a longer number
            return False
        if is_joined and (len(found[0]) < SHORTEST_JOINED or self._is_known(around[0])):
            return False
        is_extension = path[start - 1 : start] == "." and end == len(path)
        return not (is_extension or self._is_known(found[0]) or self._is_in_whole_name(path, start, end))

    def _is_known(self, text: str) -> bool:
        return text.casefold() in self._tables or bool(self._code and self._code.spells(text))

    def _is_in_whole_name(self, path: str, start: int, end: int) -> bool:
        segment = path[:start].rpartition("/")[2] + path[start:end] + path[end:].partition("/")[0]
        if end <= self._own_folder_end(path) or self._is_known(segment):
            return True
        for name in self._whole_names:
            if f"://{path}/" in f"{name}/":  # its bucket
                return True
            given = re.sub(r"^\w+://[^/]*|^(?:\.+/)+", "", name).strip("/")
            if given and given in path[max(end - len(given), 0) : start + len(given)]:
                return True
        return False

    def _own_folder_end(self, path: str) -> int:
        """How much of a path is a folder of this machine's set-up, which no run chose."""
        return max((len(folder) for folder in self._own_folders if path.startswith(f"{folder}/")), default=0)

    @cached_property
    def _own_folders(self) -> set[str]:
        named = [value for value in os.environ.values() if value.startswith("/") and ":" not in value]
        return {folder.rstrip("/") for folder in (*named, tempfile.gettempdir())}

    @cached_property
    def _templates(self) -> list[Template]:
        sources = self._code.sources.values() if self._code else ()
        return [template for source in sources for template in templates_in(source)]


def names_a_dataset(key: str) -> bool:
    """As `table`, `output_dir` and `sourceTableName` do, and `patient` does not."""
    return last_word(key) in NAMING_WORDS


def _is_file(place: Place) -> bool:
    return place.namespace == "file" or "://" in place.namespace


def _subject(place: Place) -> str:
    return "/".join(place)


def _by_pattern(path: str, pattern: str) -> str | None:
    """The path as a pattern has it. One may be a folder that holds the other.

    >>> _by_pattern("/out/Ann/part-0.csv", "/out/{value}"), _by_pattern("/in/Ann.csv", "/out/{value}.csv")
    ('/out/{value}/part-0.csv', None)
    """
    start = pattern.partition("{")[0].partition(WITHHELD)[0]
    if not path.startswith(start):
        return None
    segments, patterns = path.split("/"), pattern.split("/")
    for segment, wanted in zip(segments, patterns, strict=False):
        if segment != wanted and not name_patterns.fits(segment, wanted.replace(WITHHELD, "{_}")):
            return None
    return "/".join(patterns[: len(segments)] + segments[len(patterns) :])


def _hides_any(name: str, words: set[str]) -> bool:
    return not words <= set(words_of(" ".join(name_patterns.literals(name))))


def _length_spelled_out(name: str) -> int:
    return sum(map(len, name_patterns.literals(name)))


def _is_in_naming_folder(before: str) -> bool:
    """As the value of `region=eu` is."""
    folder = _FOLDER_KEY.search(before)
    return bool(folder and names_a_dataset(folder[1]))


def _fills(start: int, end: int, fits: list[tuple[Template, re.Match[str]]], kept: tuple[Filling, ...]) -> bool:
    """Whether each template has a hole of those kinds there."""
    for template, found in fits:
        holes = [found.span(group) for group, filling in enumerate(template.fillings, start=1) if filling in kept]
        # Holes that touch may hold one word between them, as `{row}{column}` does.
        is_inside = all(any(first <= at < last for first, last in holes) for at in range(start, end))
        # A template such as `{table}.csv` fits any file, and says nothing of a part of its name.
        if not (is_inside if template.is_specific else (start, end) in holes):
            return False
    return bool(fits)


def options_of(arguments: list[str]) -> dict[str, list[str]]:
    """A program's arguments by their option's name.

    >>> options_of(["--patient", "Ann", "--day=3", "x"])
    {'patient': ['Ann'], 'day': ['3'], 'argument': ['x']}
    """
    options: dict[str, list[str]] = {}
    key = "argument"
    for argument in arguments:
        value = argument
        if argument.startswith("-"):
            key, _, value = argument.lstrip("-").partition("=")
        if value:
            options.setdefault(key, []).append(value)
            key = "argument"
    return options


def _leaves(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if keys and tokens_of(str(key)):
                yield keys[:1], str(key)
            yield from _leaves(item, (*keys, str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, keys)
    elif keys and value is not None and not isinstance(value, bool):
        yield keys, str(value)


def _spellings(parts: list[str]) -> list[list[str]]:
    if not 1 < len(parts) <= MAX_WORDS_APART:
        return [parts]
    return [parts, *([part] for part in parts if len(part) >= 3)]


def _replaced(text: str, spans: list[_Span]) -> str:
    """Of spans that overlap, the one that starts first and is longest gives the key."""
    result, position = "", 0
    for start, end, key in sorted(spans, key=lambda span: (span.start, -span.end)):
        if start >= position:
            result += f"{text[position:start]}{{{key}}}"
        position = max(position, end)
    return result + text[position:]
