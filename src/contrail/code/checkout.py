"""Find the files that a DAG names by where they are deployed, such as /opt/airflow/include/sql, in its checkout."""

import os
from pathlib import Path
from typing import Any, Final

from contrail.code import unknowns
from contrail.code.module import Module, UnreadableFileError

_LEVELS_UP: Final = 4


def template(dag_file: Module, search_path: Any, name: str) -> tuple[Path, str] | None:
    """A template file, from the DAG's folder or its `template_searchpath`."""
    for folder in _template_folders(dag_file, search_path):
        path = Path(os.path.normpath(folder / name.lstrip("/")))
        text = dag_file.project.text_if_readable(path)
        if text is not None:
            return path, text
    return None


def candidates(dag_file: Module, path: Path) -> list[Path]:
    """A deployed path, such as /opt/airflow/dags/run.sh, ends as the checkout's does, in a folder and a name."""
    found = [path] if path.is_absolute() else []
    parts = path.parts[1:] if path.is_absolute() else path.parts
    for start in range(len(parts) - 1):
        found += [folder.joinpath(*parts[start:]) for folder in _nearby_folders(dag_file)]
    return found


class ScriptsInCheckout:
    """Finds the scripts that a shell task names. Those of an image or another machine are out of reach."""

    def __init__(self, dag_file: Module, *, is_local: bool = True) -> None:
        self._dag_file = dag_file
        self._is_local = is_local

    def read(self, path: str, most_bytes: int) -> bytes | None:
        if not self._is_local:
            return None
        for candidate in candidates(self._dag_file, Path(path)):
            try:
                content = self._dag_file.project.content(candidate)
            except UnreadableFileError:
                return None
            if content is not None:
                return content[:most_bytes]
        return None

    def find_program(self, name: str) -> str | None:
        return None  # This machine's PATH says nothing of a worker's.


def _nearby_folders(dag_file: Module) -> list[Path]:
    """The DAG's folder, and a few above it."""
    return list(dag_file.path.parents)[:_LEVELS_UP]


def _template_folders(dag_file: Module, search_path: Any) -> list[Path]:
    nearby = _nearby_folders(dag_file)
    folders = [nearby[0]]
    for entry in unknowns.texts(search_path):
        folders.append(nearby[0] / entry)
        known_end = unknowns.UNKNOWN_PART.split(entry)[-1]
        parts = Path(known_end.lstrip("/")).parts
        for start in range(len(parts)):
            folders += [folder.joinpath(*parts[start:]) for folder in nearby]
    return list(dict.fromkeys([*folders, *nearby]))
