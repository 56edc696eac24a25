"""Objects as files on a local or mounted disk."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import BinaryIO

from contrail.storage import Entry, Readable, Store, Write
from contrail.storage.errors import StorageError
from contrail.storage.paths import BasePath


class LocalStore(Store):
    def __init__(self, base: BasePath) -> None:
        super().__init__(base)
        self._root = os.path.join(os.path.realpath(base.root or "/"), "")

    def write(self, name: str, data: bytes) -> None:
        """As in a bucket, the object appears whole or not at all."""
        unfinished = f"{name}.{uuid.uuid4().hex[:8]}.tmp"
        super().write(unfinished, data)
        with self._reporting("write", name):
            os.replace(self._path(unfinished), self._path(name))

    def make_durable(self, name: str) -> None:
        with self._reporting("write", name):
            for path in (self._path(name), *self._folders(name), self._root):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        file = _create_file(self._path(name))
        try:
            with file:
                yield file.write
        except BaseException:
            self._delete(name)
            raise

    def _open(self, name: str, expected_size: int) -> contextlib.AbstractContextManager[Readable]:
        return open(self._path(name), "rb")

    def _read(self, name: str) -> bytes:
        return Path(self._path(name)).read_bytes()

    def _delete(self, name: str) -> None:
        self._path(name)
        os.unlink(self._root + name)
        with contextlib.suppress(OSError):  # the first folder that is not empty ends this
            for folder in self._folders(name):
                os.rmdir(folder)

    def _entries(self, recursive: bool) -> Iterator[Entry]:
        pending = [self._root]
        while pending:
            # Tasks remove files and folders meanwhile.
            with contextlib.suppress(FileNotFoundError), os.scandir(pending.pop()) as children:
                for child in children:
                    if recursive and child.is_dir(follow_symlinks=False):
                        pending.append(child.path)
                    elif child.is_file(follow_symlinks=False):
                        with contextlib.suppress(FileNotFoundError):
                            status = child.stat()
                            modified = datetime.fromtimestamp(status.st_mtime, timezone.utc)
                            yield Entry(child.path[len(self._root) :], status.st_size, modified)

    def _path(self, name: str) -> str:
        path = os.path.realpath(self._root + name)
        if not path.startswith(self._root):
            raise StorageError(f"{self.base.url(name)} leads outside the base path through a symbolic link")
        return path

    def _folders(self, name: str) -> list[str]:
        """The folders between the object and the base path, innermost first."""
        return [self._root + str(folder) for folder in Path(name).parents][:-1]


def _create_file(path: str) -> BinaryIO:
    # Another task's delete may remove the folder, while it is empty, between these two steps.
    for _ in range(5):
        with contextlib.suppress(FileNotFoundError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            return open(path, "wb")
    return open(path, "wb")
