"""Choose the files to lint."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from pathspec import GitIgnoreSpec

from contrail.code.project import SQL_SUFFIXES
from contrail.support.errors import ContrailError
from contrail.support.folders import files_below

_SUFFIXES: Final = (".py", *SQL_SUFFIXES)


class Patterns:
    """Patterns as in .gitignore, from the folder of the file that gave them."""

    def __init__(self, patterns: Iterable[str], root: Path) -> None:
        try:
            self._spec, self._root = GitIgnoreSpec.from_lines(patterns), root
        except ValueError as error:
            raise ContrailError(f"[tool.contrail.lint] has a pattern that is not valid: {error}") from None

    def match(self, path: Path) -> bool:
        return path.is_relative_to(self._root) and self._spec.match_file(path.relative_to(self._root))


def is_lintable(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def find_files(paths: Iterable[Path], excluded: Patterns) -> list[Path]:
    """Each once, by its absolute path."""
    found: list[Path] = []
    for path in paths:
        if not os.path.exists(path):
            raise ContrailError(f"{path} does not exist.")
        if not path.is_dir() and not is_lintable(path):
            raise ContrailError(f"{path} is neither a folder nor a {', '.join(_SUFFIXES)} file.")
        absolute = Path(os.path.abspath(path))
        found += filter(is_lintable, files_below(absolute)) if path.is_dir() else [absolute]
    return [path for path in dict.fromkeys(found) if not excluded.match(path)]
