"""A zip file of DAGs, read as if it were a folder."""

import zipfile
import zlib
from pathlib import Path

from contrail.code.module import UnreadableFileError
from contrail.code.project import MAX_FILE_BYTES, read_from_disk


class Archive:
    def __init__(self, path: Path, opened: zipfile.ZipFile) -> None:
        self._path = path
        self._opened = opened
        self._names = set(opened.namelist())

    def modules(self) -> list[Path]:
        """Airflow looks for DAGs only at the top of it."""
        return [self._path / name for name in sorted(self._names) if "/" not in name and name.endswith(".py")]

    def has_compiled_modules(self) -> bool:
        return any("/" not in name and name.endswith(".pyc") and name[:-1] not in self._names for name in self._names)

    def read(self, path: Path) -> bytes | None:
        """A file inside it, or any other on the disk."""
        if not path.is_relative_to(self._path):
            return read_from_disk(path)
        name = path.relative_to(self._path).as_posix()
        if name not in self._names:
            return None
        try:
            with self._opened.open(name) as member:
                return member.read(MAX_FILE_BYTES + 1)
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
            raise UnreadableFileError("it is damaged or encrypted") from None
