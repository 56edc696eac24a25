"""Datasets that may be the same file, as `report_{value}.csv` and `report_Ann.csv` may. They are never merged.

A folder that is a dataset and each file in it are counterparts too, since whatever uses the folder may use the file.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import bindparam, or_, select

from contrail.model.lineage import DatasetId
from contrail.model.name_patterns import has_key, literals, may_be_same
from contrail.model.names import holds_files, uri
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db, among
from contrail.store.derive import search
from contrail.store.read import datasets

_ENDINGS_AT_ONCE = 32
_MOST_ENDINGS = 2000
"""To look up more costs as much as one pass over the names of a large store."""
_LAST_WORDS = re.compile(r"(?<=[\W_])[^\W_]+(?:[\W_]+[^\W_]+){0,2}[\W_]*$")
_LONGEST_WORDS = 32
"""The index of words holds no more of them."""
_LONGEST_ENDING = 16

_name = t.names.c
_NAMES = select(_name.dataset_id, _name.namespace, _name.name)
_OF_DATASETS = _NAMES.where(among(_name.dataset_id))
_BY_IDS = _NAMES.where(among(_name.id))
_WITH_BRACES = _NAMES.where(_name.name.contains("}") | _name.namespace.contains("}"))
_BY_ENDINGS = _NAMES.where(
    or_(*(_name.ending.between(bindparam(f"from_{n}"), bindparam(f"to_{n}")) for n in range(_ENDINGS_AT_ONCE)))
)


class _File(NamedTuple):
    dataset_id: int
    name: DatasetId


class Counterparts:
    """Finds them for one answer, and each dataset's only once."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._known: dict[int, set[int]] = {}
        self.in_folders: set[tuple[int, int]] = set()
        """Those of the pairs found so far that are a file and its folder."""
        self._endings: set[bytes] = set()
        self._has_all_patterns = False
        self._patterns: dict[int, dict[str, set[_File]]] = defaultdict(lambda: defaultdict(set))
        """The names with keys that were met, by the length of the text before the first key, and by that text."""

    def of(self, dataset_ids: Collection[int]) -> dict[int, list[int]]:
        """For each of the datasets that has any, those that the reader may see."""
        found = self.with_unseen(dataset_ids)
        visible = datasets.by_id(self._db, {other for others in found.values() for other in others})
        return {key: sorted(others & visible.keys()) for key, others in found.items() if others & visible.keys()}

    def with_unseen(self, dataset_ids: Collection[int]) -> dict[int, set[int]]:
        """With hidden ones and those of other DAGs, whose reads count. No reply may name them."""
        new = set(dataset_ids).difference(self._known)
        self._known.update((key, set()) for key in new)
        files = list(_files(self._db.lookup(_OF_DATASETS, new)))
        self._load_patterns(files)
        for file in files:
            for other in self._candidates(file.name):
                if other.dataset_id != file.dataset_id and may_be_same(file.name, other.name):
                    self._known[file.dataset_id].add(other.dataset_id)
        self._add_folders(files)
        self._add_contents([file for file in files if "." not in file.name.name.rpartition("/")[2]])
        return {key: self._known[key] for key in dataset_ids if self._known[key]}

    def _add_folders(self, files: Iterable[_File]) -> None:
        contents: dict[DatasetId, set[int]] = defaultdict(set)
        for file in files:
            for folder in _folders_above(file.name):
                contents[folder].add(file.dataset_id)
        name_ids = {ids.name_id(*folder) for folder in contents}
        for found in _files(self._db.lookup(_BY_IDS, name_ids)):
            for key in contents[found.name] - {found.dataset_id}:
                self._known[key].add(found.dataset_id)
                self.in_folders.add((key, found.dataset_id))

    def _add_contents(self, folders: list[_File]) -> None:
        """This reads the names of the folders' namespaces, so it is asked only for names that have no suffix."""
        by_name = defaultdict(set)
        for folder in folders:
            by_name[folder.name].add(folder.dataset_id)
        for found in _files(self._db.rows(_names_below(by_name))) if by_name else ():
            for folder_name in _folders_above(found.name):
                for key in by_name.get(folder_name, set()) - {found.dataset_id}:
                    self._known[key].add(found.dataset_id)
                    self.in_folders.add((found.dataset_id, key))

    def _candidates(self, name: DatasetId) -> Iterator[_File]:
        for length, by_beginning in self._patterns.items():
            yield from by_beginning.get(name.name[:length], ())
        if has_key(name):
            yield from _files(self._db.rows(_names_like(name.name)))

    def _load_patterns(self, files: Iterable[_File]) -> None:
        """A name with keys that a file fits ends in `}` and some ending of that file's name."""
        if self._has_all_patterns:
            return
        endings: set[bytes] = set()
        for file in files:
            text = uri(*file.name)
            endings |= {search.ending("}" + text[start:]) for start in range(1, len(text) + 1)} - self._endings
            if len(endings) + len(self._endings) > _MOST_ENDINGS:
                self._has_all_patterns = True
                self._keep_patterns(self._db.rows(_WITH_BRACES))
                return
        self._endings |= endings
        ordered = sorted(endings)
        for start in range(0, len(ordered), _ENDINGS_AT_ONCE):
            self._keep_patterns(self._db.rows(_BY_ENDINGS, **_ranges(ordered[start : start + _ENDINGS_AT_ONCE])))

    def _keep_patterns(self, rows: Iterable[Any]) -> None:
        for file in _files(rows):
            if has_key(file.name):
                beginning = literals(file.name.name)[0]
                self._patterns[len(beginning)][beginning].add(file)


def _files(rows: Iterable[Any]) -> Iterator[_File]:
    return (_File(key, DatasetId(namespace, name)) for key, namespace, name in rows if holds_files(namespace))


def _folders_above(file: DatasetId) -> Iterator[DatasetId]:
    path = file.name
    while path := path.rpartition("/")[0]:
        yield DatasetId(file.namespace, path)
    yield DatasetId(file.namespace, "/")


def _names_below(folders: Collection[DatasetId]) -> Any:
    """A query for the names that may lie in these folders."""
    shared = posixpath.commonpath([folder.name.strip("/") for folder in folders])
    dataset = t.datasets.c
    in_namespaces = dataset.namespace_id.in_({ids.namespace_id(folder.namespace) for folder in folders})
    found = select(dataset.id, dataset.namespace, dataset.name)
    return found.where(in_namespaces, dataset.name.contains(shared, autoescape=True))


def _ranges(endings: list[bytes]) -> dict[str, bytes]:
    """The parameters of `_BY_ENDINGS`. Those that are left over get a range that holds nothing."""
    parameters = {}
    for n in range(_ENDINGS_AT_ONCE):
        ending = endings[n] if n < len(endings) else b"\xff"
        parameters[f"from_{n}"] = ending
        parameters[f"to_{n}"] = ending + b"\xff"
    return parameters


def _names_like(pattern: str) -> Any:
    """A query for the names that may fit a pattern, by the index that narrows them down more."""
    parts = literals(pattern)
    escaped = (re.sub(r"[!%_]", r"!\g<0>", part) for part in parts)
    is_like = _name.name.like("%".join(escaped), escape="!")
    words = _words_before_last_keys(parts)
    if words:
        starting = search.starting("dataset", words).order_by(None)
        return _NAMES.where(_name.id.in_(starting), is_like)
    return _NAMES.where(search.ends_like(_name.ending, parts[-1]), is_like)


def _words_before_last_keys(parts: list[str]) -> str:
    """For a pattern with a short ending such as `.csv`, which most files share.

    Only a name's last words are indexed, so these are taken from close to its end.
    """
    after = parts[-1]
    for literal in reversed(parts[:-1]):
        if "/" in after or len(after) > _LONGEST_ENDING:
            break
        found = _LAST_WORDS.search(literal[-_LONGEST_WORDS:])
        if found:
            return found[0]
        after = literal + after
    return ""
