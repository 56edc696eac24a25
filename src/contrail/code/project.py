"""The files around a DAG: the modules that it imports and the templates that it names."""

import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Final

from contrail.code.module import Definition, Module, UnreadableFileError
from contrail.support.text_files import NotTextError, decode

MAX_FILE_BYTES: Final = 20_000_000
SQL_SUFFIXES: Final = (".sql", ".hql")
_LEVELS_UP: Final = 6
_IMPORT_ROOTS: Final = ("", "dags", "plugins", "src")
_LIBRARIES: Final = sys.stdlib_module_names | {"airflow", "contrail", "openlineage"}

Reader = Callable[[Path], bytes | None]
"""The content at an absolute path, or None where there is no file."""


def is_sql_file(path: Path) -> bool:
    return path.suffix.lower() in SQL_SUFFIXES


def read_from_disk(path: Path) -> bytes | None:
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UnreadableFileError(f"it cannot be opened ({error.strerror})") from None


class Project:
    """One state of the files, such as the disk's or a commit's."""

    def __init__(self, read: Reader = read_from_disk) -> None:
        self._read = read
        self.unreadable_imports: dict[str, UnreadableFileError] = {}
        self._imported = functools.cache(self._import)
        self._roots = functools.cache(self._find_roots)

    def content(self, path: Path) -> bytes | None:
        data = self._read(path)
        if data and len(data) > MAX_FILE_BYTES:
            raise UnreadableFileError(f"it is larger than {MAX_FILE_BYTES // 1_000_000} MB")
        return data

    def text(self, path: Path) -> str | None:
        """With every kind of line ending as a line feed."""
        data = self.content(path)
        if data is None:
            return None
        try:
            return decode(data)
        except NotTextError as error:
            raise UnreadableFileError(str(error)) from None

    def text_if_readable(self, path: Path) -> str | None:
        try:
            return self.text(path)
        except UnreadableFileError:
            return None

    def module(self, path: Path) -> Module | None:
        data = self.content(path)
        return None if data is None else Module(path, data, self)

    def definition(self, dotted: str, importer: Path) -> Definition | str:
        """What an imported name stands for, where one of the project's files says. Otherwise the name itself."""
        dots = "." * (len(dotted) - len(dotted.lstrip(".")))
        package, _, name = dotted.lstrip(".").rpartition(".")
        module = self.imported(dots + package, importer)
        return (module and module.member(name)) or dotted

    def imported(self, dotted: str, importer: Path) -> Module | None:
        """The project's own module of this name, which begins with dots in a relative import."""
        relative = dotted.lstrip(".")
        packages = tuple(relative.split(".")) if relative else ()
        level = len(dotted) - len(relative)
        roots = []
        if level:
            roots = list(importer.parents)[level - 1 : level]
        elif packages and packages[0] not in _LIBRARIES:
            roots = self._roots(importer.parent)
        for root in roots:
            found = self._imported(root, packages)
            if isinstance(found, Module):
                return found
            if found:
                self.unreadable_imports[dotted] = found
        return None

    def _find_roots(self, folder: Path) -> list[Path]:
        return [parent / name for parent in (folder, *folder.parents)[:_LEVELS_UP] for name in _IMPORT_ROOTS]

    def _import(self, root: Path, packages: tuple[str, ...]) -> Module | UnreadableFileError | None:
        folder = root.joinpath(*packages)
        try:
            module = self.module(folder / "__init__.py")
            if module is None and packages:
                module = self.module(Path(f"{folder}.py"))
            return module
        except UnreadableFileError as error:
            return error
