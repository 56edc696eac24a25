"""Any store that fsspec reaches: Google Cloud Storage, Azure, and whatever else a provider registers.

Airflow's providers make the file system, with time limits of their choosing or none. So ours are kept from outside.
"""

import weakref
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from functools import partial
from typing import Any

from contrail.storage import Entry
from contrail.storage.errors import StoreUnavailable
from contrail.storage.paths import BasePath
from contrail.storage.remote import PART_SIZE
from contrail.storage.retries import Limits
from contrail.storage.watched import PROBE_NAME, T, WatchedStore
from contrail.support.time_limit import within


class FilesystemStore(WatchedStore):
    def __init__(self, base: BasePath, limits: Limits, filesystem: Any) -> None:
        super().__init__(base, limits)
        self._filesystem = filesystem

    def _watch(self, request: Callable[[], T]) -> T:
        try:
            return super()._watch(request)
        except StoreUnavailable:
            # At exit adlfs closes its connections, and would wait for the one whose upload stands still.
            for finalizer in list(weakref.finalize._registry):  # type: ignore[attr-defined]
                details = finalizer.peek()
                if details and details[0] is self._filesystem:
                    finalizer.atexit = False
            raise

    def _probe(self) -> object:
        return self._filesystem.cat_file(self._path(PROBE_NAME))

    def _put_small(self, name: str, data: bytes) -> None:
        self._short_request(partial(self._put, name, data))

    def _put(self, name: str, data: bytes) -> object:
        return self._filesystem.pipe_file(self._path(name), data)

    def _open_stream(self, name: str) -> Any:
        return self._filesystem.open(self._path(name), "wb", block_size=2 * PART_SIZE)

    def _forget_stream(self, stream: Any) -> None:
        stream.closed = True

    def _read(self, name: str) -> bytes:
        return bytes(self._transfer(partial(self._filesystem.cat_file, self._path(name))))

    def _size(self, name: str) -> int:
        self._filesystem.invalidate_cache()
        return int(self._short_request(partial(self._filesystem.size, self._path(name))))

    def _read_range(self, name: str, start: int, end: int) -> Any:
        return self._transfer(partial(self._filesystem.cat_file, self._path(name), start=start, end=end))

    def _delete(self, name: str) -> None:
        self._short_request(partial(self._filesystem.rm_file, self._path(name)))

    def _entries(self, recursive: bool) -> Iterator[Entry]:
        self._filesystem.invalidate_cache()
        prefix = self._path("")
        for path, details in self._transfer(partial(self._filesystem.find, prefix, detail=True)).items():
            path = path.lstrip("/")
            name = path[len(prefix) :]
            if details["type"] != "file" or not path.startswith(prefix) or ("/" in name and not recursive):
                continue
            modified = details.get("last_modified") or details.get("mtime")
            if not isinstance(modified, datetime):
                modified = self._short_request(partial(self._filesystem.modified, path))
            yield Entry(name, int(details["size"]), modified.astimezone(timezone.utc))

    def _short_request(self, request: Callable[[], Any]) -> Any:
        return self._retries.repeat(partial(within, self._retries.limits.silence, request))

    def _path(self, name: str) -> str:
        return f"{self.base.root}/{name}"
