"""What the user's code and settings spell out. No file is read until there is a text to judge."""

import linecache
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from glob import escape, glob
from pathlib import PurePath
from types import ModuleType
from typing import Any

from contrail.privacy.running_code import Definition, RunningCode
from contrail.privacy.vocabulary import NAMING_WORDS
from contrail.privacy.words import last_word, tokens_of, words_of
from contrail.support.text_files import decode_in_task

MAX_FILES = 1_000
MAX_LISTED_FOLDERS = 60_000
MAX_JSON_FILES = 20
MAX_FILE_BYTES = 1_000_000
MAX_NAMES = 60_000
MAX_OWN_MODULES = 100
"""An installed package that has loaded more is taken for a public library, and not for the user's own."""

_PLACE_WORDS = NAMING_WORDS | {"host"}
_OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_OWN_DAGS = os.path.join(_OWN_FOLDER, "demo", "dags")
_LIBRARY = re.compile(r"/lib(?:64)?/python3|-packages/|^<frozen")
_SETTINGS = re.compile(
    r"""(?ix) \.(?:ya?ml|toml|ini|cfg|conf|properties|sql|hql|sh|j2|jinja2?|avsc)$
    | (?:config|settings|schema|columns|fields|mapping|rename|headers)[^/]*\.(?:json|txt)$"""
)
_BYTECODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*pyc$")
_FILE_NAME = re.compile(r"""["']([\w./-]{1,300}\.\w{2,10})["']""")
_STRING_OR_COMMENT = re.compile(
    r'''(""".*?"""|\'\'\'.*?\'\'\'|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|#[^\n]*''', re.S
)
_IMPORT = re.compile(r"^\s*(?:from|import) (\w+)", re.MULTILINE)
_PATH_IN_CODE = re.compile(r"""["']([\w{}:=*-]*[./][\w{}:=*./-]+)["']""")
_LISTS_FILES = re.compile(
    r"\b(?:listdir|scandir|iterdir|r?i?glob|walk|ls|nlst|mlsd|listdir_\w+|readdir"
    r"|list_(?:objects|blobs|keys|dir|files|prefixes|collection|topics)\w*"
    r"|get_file_info|wildcard\w*|\w+List\w*Operator)\b|hook\w*(?:\(.*\))?\.list\(",
    re.IGNORECASE,
)
_JSON_ENTRY = re.compile(r'"([^"]{1,200})"\s*:\s*"([^"]{1,200})"')
_ESCAPE = re.compile(r"\\[nrt]")
_WRITTEN_SECRET = re.compile(
    r"""(?ix) (passw(?:or)?d|pwd|secret|token|api_?key) ["']?\ ?[=:]\ ?["']? [^\s"',)]+ | ://[^\s/@:]*:[^\s/@]*@"""
)


def is_library(file: str) -> bool:
    is_contrail = file.startswith(_OWN_FOLDER) and not file.startswith(_OWN_DAGS)
    return is_contrail or bool(_LIBRARY.search(file))


def is_settings(file: str) -> bool:
    return bool(_SETTINGS.search(file))


def users_file(opened: str) -> str | None:
    """The file of the user's code or settings that a path stands for, which for bytecode is its source."""
    if is_library(opened):
        return None
    path = _BYTECODE.sub(r"\1.py", opened)
    return os.path.abspath(path) if path.endswith((".py", ".json")) or is_settings(path) else None


def without_secrets(text: str) -> str:
    return _WRITTEN_SECRET.sub(r"\1 ", text)


class Spelling:
    """The identifiers in some texts, and the words that those are made of."""

    def __init__(self, texts: Iterable[str]) -> None:
        text = without_secrets(_ESCAPE.sub(" ", "\n".join(texts)))
        self._text = text
        self.tokens = tokens_of(text)

    @cached_property
    def words(self) -> set[str]:
        distinct = " ".join(set(re.findall(r"\w+", self._text)))
        return self.tokens.union(words_of(distinct))

    def spells(self, text: str) -> bool:
        """Whether the text stands there as a whole."""
        tokens = tokens_of(text)
        if not tokens or not tokens <= self.tokens:
            return False
        return text.casefold() in self.tokens or text.casefold() in self._folded

    @cached_property
    def _folded(self) -> str:
        return self._text.casefold()


class UserCode:
    """The modules of this process that are no library's, with the files and texts that were added."""

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._json_files: set[str] = set()
        self._settings: list[object] = []
        self._names: list[object] = []
        self._listed: set[str] = set()
        self._entries: list[Definition] = []
        self._first_environment = dict(os.environ)
        self._is_data: Callable[[str, bool], bool] = lambda path, was_opened: False

    def leave_out(self, is_data: Callable[[str, bool], bool]) -> None:
        """A data file vouches for nothing, whatever its suffix. `is_data` gets a path, and whether it was opened."""
        self._is_data = is_data

    def _without_data(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path.endswith(".py") or not self._is_data(path, path in self._files)]

    def add_entry(self, file: str, name: str) -> None:
        """A function or a class that the task begins with."""
        self._entries.append((file, name))

    def add_listed(self, folder: str) -> None:
        if len(self._listed) < MAX_LISTED_FOLDERS:
            self._listed.add(folder)

    def has_listed(self, path: str) -> bool:
        """Whether a local file's folder was listed, also where a library such as dbt did that."""
        return os.path.dirname(path) in self._listed

    def add_file(self, path: str) -> None:
        """A module or a file of settings, which a child process may have loaded."""
        if path.endswith(".json") and len(self._json_files) < MAX_JSON_FILES:
            self._json_files.add(path)
        if len(self._files) < MAX_FILES and (path.endswith(".py") or is_settings(path)):
            self._files.add(path)

    def add_settings(self, settings: object) -> None:
        """Texts, in any nesting of lists and dicts, such as an operator's arguments."""
        if len(self._settings) < MAX_FILES:
            self._settings.append(settings)

    def add_names(self, names: object) -> None:
        """Texts that vouch for the words of a path, but not for a label or an error's wording."""
        if len(self._names) < MAX_NAMES:
            self._names.append(names)

    def given_names(self) -> Iterator[str]:
        return _texts_in(self._names)

    def environment(self) -> dict[str, str]:
        """A variable that the task has set itself may hold data, unless it is named after a place."""
        return {
            name: value
            for name, value in os.environ.items()
            if self._first_environment.get(name) == value or last_word(name) in _PLACE_WORDS
        }

    def locations(self) -> Iterator[str]:
        """Where the code lies, and the paths that its constants and the user's installed packages hold."""
        yield from self._without_data(self._files)
        imported = {name for source in self.sources.values() for name in _IMPORT.findall(source)}
        installed: dict[str, list[str]] = {name: [] for name in imported - sys.stdlib_module_names}
        for file, namespace in _modules():
            package = str(namespace.get("__name__")).partition(".")[0]
            if not is_library(file):
                yield file
                yield from _constant_locations(namespace)
            elif package in installed:
                installed[package].append(file)
        for files in installed.values():
            if len(files) <= MAX_OWN_MODULES:
                yield from (path for file in files for path in _PATH_IN_CODE.findall(read_text(file)))

    @cached_property
    def lists_files(self) -> bool:
        return any(map(_LISTS_FILES.search, self.sources.values()))

    @cached_property
    def sources(self) -> dict[str, str]:
        """Each Python file's text."""
        found = {path: read_text(path) for path in self._files if path.endswith(".py")}
        for file, namespace in _modules():
            if not is_library(file) and len(found) < MAX_FILES:
                # A module in a zip file has only its loader.
                found[file] = read_text(file) or "".join(linecache.getlines(file, namespace))
        return found

    @cached_property
    def running(self) -> RunningCode:
        """A DAG's file also holds other tasks, which have no part in this one."""
        loaded_here = {file for file, _ in _modules()}
        return RunningCode(self.sources, self._entries, sorted(self.sources.keys() - loaded_here))

    @cached_property
    def python(self) -> Spelling:
        return Spelling(_STRING_OR_COMMENT.sub(r"\1", source) for source in self.sources.values())

    @cached_property
    def settings(self) -> Spelling:
        files = self._without_data(filter(is_settings, self._files | self._named_files))
        texts = [read_text(path) for path in sorted(files)[:MAX_FILES]]
        return Spelling([*texts, *_texts_in(self._settings)])

    def spells(self, text: str) -> bool:
        return self.python.spells(text) or self.settings.spells(text)

    def has_word(self, word: str) -> bool:
        return word in self.python.words or word in self.settings.words

    def maps(self, old: str, new: str) -> bool:
        """Whether a JSON file has this entry. Such a file may be data, so its other words count for nothing."""
        return (old, new) in self._json_entries

    @cached_property
    def _json_entries(self) -> set[tuple[str, str]]:
        named = [path for path in sorted(self._named_files) if path.endswith(".json") and os.path.isfile(path)]
        files = self._json_files.union(named[:MAX_JSON_FILES])
        return {entry for path in files for entry in _JSON_ENTRY.findall(read_text(path))}

    @cached_property
    def _named_files(self) -> set[str]:
        """Those that a DAG file loads as it is imported were opened before the recording began."""
        return {file for path, source in self.sources.items() for file in _named_in(source, os.path.dirname(path))}


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    for module in list(sys.modules.values()):
        namespace = vars(module) if type(module) is ModuleType else {}
        file = namespace.get("__file__")
        if isinstance(file, str) and file.endswith(".py"):
            yield file, namespace


def _constant_locations(namespace: dict[str, Any]) -> Iterator[str]:
    """Such as `BUCKET = Variable.get("bucket")`, which ran before the recording began."""
    for name, value in list(namespace.items()):
        if name.isupper():
            is_naming = last_word(name) in NAMING_WORDS
            yield from (text for text in _texts_in(value) if is_naming or "/" in text)


def _named_in(source: str, folder: str) -> list[str]:
    found = []
    for name in set(_FILE_NAME.findall(source)):
        if not (is_settings(name) or name.endswith(".json")):
            continue
        found.append(os.path.join(folder, name))
        found.append(os.path.join(os.path.dirname(folder), name))
        found += glob(os.path.join(escape(folder), "*", os.path.basename(name)))
    return [os.path.normpath(path) for path in found]


def _texts_in(value: object, depth: int = 10) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, PurePath):
        yield str(value)
    elif isinstance(value, dict | list | tuple) and depth:
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts_in(item, depth - 1)


def read_text(path: str) -> str:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return decode_in_task(file.read(MAX_FILE_BYTES))
    return ""
