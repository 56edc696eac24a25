"""Find the files that name a table. A walk asks this for each table that it reaches, so each file is read only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from contrail.code.dbt.project import WORD


class WordIndex:
    def __init__(self, paths: Iterable[Path], text_of: Callable[[Path], str]) -> None:
        """Neither is used before the first question."""
        self._paths = paths
        self._text_of = text_of

    def files_with(self, name: str) -> set[Path]:
        """Those that have each word of a name, in any letter case."""
        found = [self._files.get(word, set()) for word in WORD.findall(name.lower())]
        return set.intersection(*found) if found else set()

    @cached_property
    def _files(self) -> dict[str, set[Path]]:
        files = defaultdict(set)
        for path in self._paths:
            for word in set(WORD.findall(self._text_of(path).lower())):
                files[word].add(path)
        return files
