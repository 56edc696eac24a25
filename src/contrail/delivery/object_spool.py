"""A spool in an object store, which outlives the workers that fill it.

Run as a program, this moves the machine's own spool there. That takes a process of its own, because obstore hangs in
a fork of a process that has used it, and events are sent from a fork of the task.
"""

import contextlib
import functools
from collections.abc import Iterator

from contrail.delivery.spool import Spool
from contrail.storage import Store, open_store
from contrail.storage.errors import NoSuchObject, StorageError
from contrail.storage.paths import BasePath
from contrail.storage.retries import Limits
from contrail.support import settings
from contrail.support.errors import ContrailError

# Shorter than for an XCom: no event is lost by giving up, and somebody may be waiting for `flush` or `doctor`.
LIMITS = Limits(silence=10, outage=20)


class ObjectFolder:
    def __init__(self, url: str) -> None:
        try:
            self._base = BasePath.parse(url)
        except StorageError:
            # The URL is not repeated, since it may hold a password.
            raise ContrailError(
                "[contrail] spool must be a folder, or a URL with no password or port, such as s3://bucket/spool"
            ) from None

    @functools.cached_property
    def _store(self) -> Store:
        return open_store(self._base, limits=LIMITS)

    def sizes(self) -> dict[str, int]:
        return {entry.name: entry.size for entry in self._store.entries(recursive=False)}

    def has(self, name: str) -> bool:
        try:
            self._store.read(name)
        except NoSuchObject:
            return False
        return True

    def read(self, name: str) -> bytes:
        try:
            return self._store.read(name)
        except NoSuchObject:
            raise FileNotFoundError(name) from None

    def write(self, name: str, content: bytes) -> None:
        self._store.write(name, content)

    def remove(self, name: str) -> None:
        self._store.delete(name)

    @contextlib.contextmanager
    def locked(self, wait: float) -> Iterator[bool]:
        yield True  # two readers may deliver an event twice, which changes nothing


def remote_spool() -> Spool | None:
    url = settings.remote_spool_url()
    return Spool.from_settings(ObjectFolder(url)) if url else None


if __name__ == "__main__":
    destination = remote_spool()
    if destination:
        Spool.from_settings().move_to(destination)
