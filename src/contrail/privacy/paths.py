"""Put `{key}` in the place of a value that was built into a file's name: `report_{patient}.csv`."""

import os
import re
import tempfile
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from contrail.privacy.decisions import AS_IT_IS, Decisions
from contrail.privacy.templates import Template, templates_in
from contrail.privacy.user_code import UserCode
from contrail.privacy.vocabulary import NAMING_WORDS
from contrail.privacy.words import tokens_of, words_of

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


class _Value(NamedTuple):
    key: str
    text: str
    parts: list[str]


class _Span(NamedTuple):
    start: int
    end: int
    key: str


class Paths:
    def __init__(self, code: UserCode | None = None) -> None:
        self._code = code
        self._decisions = Decisions()
        self._values: dict[str, _Value] = {}
        self._whole_names: set[str] = set()
        self._tables: set[str] = set()
        self._judged: dict[tuple[str, str], str] = {}
        self._renamed: dict[str, str] = {}

    def add_settings(self, settings: Any) -> None:
        """A run's conf, a task's params or a program's options, by key."""
        for keys, text in _leaves(settings, ()):
            if _DATE.fullmatch(text) or not 2 <= len(text) <= MAX_VALUE_CHARACTERS * 20:
                continue
            if _WHOLE_PATH.search(text) or names_a_dataset(keys[-1]):
                self._whole_names.add(text)
            elif len(text) <= MAX_VALUE_CHARACTERS and (parts := _PART.findall(text.lower())):
                self._values.setdefault(text, _Value(self._key_of(keys), text, parts))

    def add_tables(self, names: list[str]) -> None:
        """A file that is named after one of the run's tables keeps that name."""
        self._tables.update(name.casefold().rpartition(".")[2] for name in names)

    def name(self, namespace: str, path: str, *, written: bool = False) -> str:
        if (namespace, path) not in self._judged:
            name = self._judged[namespace, path] = self._decide(namespace, path, written)
            if name != path:
                self._renamed[path] = name
        return self._judged[namespace, path]

    def _decide(self, namespace: str, path: str, written: bool) -> str:
        """A reader follows the writer, and a writer leaves word for its readers."""
        subject = f"{namespace}/{os.path.dirname(path)}"
        earlier = self._decisions.recall(subject, path)
        if earlier is not None and not written:
            return earlier or path
        name = _replaced(path, [*self._setting_spans(path), *self._data_spans(path, written)])
        if name == path and earlier:
            name = earlier
        if self._code and written:
            self._decisions.remember(subject, {path: AS_IT_IS if name == path else name})
        return name

    def in_text(self, text: str) -> str:
        """For a text that may repeat a path, or a part of one."""
        text = self.in_known_paths(text)
        return _replaced(text, list(self._setting_spans(text)))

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

    def _data_spans(self, path: str, written: bool) -> Iterator[_Span]:
        if self._code is None or all(map(self._is_known, _PART.findall(path[self._own_folder_end(path) :]))):
            return
        matches = [(template, found) for template in self._templates if (found := template.pattern.search(path))]
        specific = [(template, found) for template, found in matches if template.is_specific]
        # A template such as `{name}.csv` fits any file that the task was given.
        for template, found in matches if written and not specific else specific:
            for group, key in enumerate(template.keys, start=1):
                if not names_a_dataset(key) and self._is_data(found, group):
                    yield _Span(*found.span(group), key)

    def _is_data(self, found: re.Match[str], group: int) -> bool:
        text = found[group]
        if not _PART.search(text) or "=" in text or self._is_known(text):  # what has a `*` or a `=` is folded already
            return False
        return not self._is_in_whole_name(found.string, *found.span(group))

    def _is_known(self, text: str) -> bool:
        return text.casefold() in self._tables or bool(self._code and self._code.spells(text))

    def _is_in_whole_name(self, path: str, start: int, end: int) -> bool:
        segment = path[:start].rpartition("/")[2] + path[start:end] + path[end:].partition("/")[0]
        if end <= self._own_folder_end(path) or self._is_known(segment):
            return True
        for name in self._whole_names:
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
    words = [word for word in words_of(key) if word not in ("name", "names") and not word.isdigit()]
    return bool(words) and words[-1] in NAMING_WORDS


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
