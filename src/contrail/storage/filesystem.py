"""Any store that fsspec reaches: Google Cloud Storage, Azure, and whatever else a provider registers."""

import contextlib
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any

from contrail.storage import Entry, Write
from contrail.storage.remote import PART_SIZE, RemoteStore
from contrail.xcom.locations import BasePath


class FilesystemStore(RemoteStore):
    def __init__(self, base: BasePath, filesystem: Any) -> None:
        super().__init__(base)
        self._filesystem = filesystem

    @contextlib.contextmanager
    def _create(self, name: str) -> Iterator[Write]:
        path, held, file = self._path(name), bytearray(), None

        def write(data: Any) -> None:
            nonlocal file
            if file is not None:
                file.write(bytes(data))
                return
            held.extend(data)
            if len(held) >= PART_SIZE:
                file = self._filesystem.open(path, "wb", block_size=2 * PART_SIZE)
                file.write(bytes(held))

        try:
            yield write
        except BaseException:
            if file is not None:
                # Not every file system can abandon an upload.
                with contextlib.suppress(Exception):
                    file.close()
                    self._delete(name)
            raise
        if file is None:
            self._filesystem.pipe_file(path, bytes(held))  # one request, where a stream takes three
        else:
            file.close()

    def _read(self, name: str) -> bytes:
        return bytes(self._filesystem.cat_file(self._path(name)))

    def _size(self, name: str) -> int:
        self._filesystem.invalidate_cache()
        return int(self._filesystem.size(self._path(name)))

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._filesystem.cat_file(self._path(name), start=start, end=end)

    def _delete(self, name: str) -> None:
        self._filesystem.rm_file(self._path(name))

    def _entries(self) -> Iterator[Entry]:
        self._filesystem.invalidate_cache()
        prefix = self._path("")
        for path, details in self._filesystem.find(prefix, detail=True).items():
            path = path.lstrip("/")
            if details["type"] == "file" and path.startswith(prefix):
                modified = details.get("last_modified") or details.get("mtime")
                if not isinstance(modified, datetime):
                    modified = self._filesystem.modified(path)
                yield Entry(path[len(prefix) :], int(details["size"]), modified.astimezone(timezone.utc))

    def _path(self, name: str) -> str:
        return f"{self.base.root}/{name}"
